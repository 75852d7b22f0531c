# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# What every command shares: help, mistakes, output and completion.
# shellcheck shell=bash disable=SC2154

attempt "$weft" --version
tap_match "--version names the version" '^0 weft [0-9]+\.[0-9]+\.[0-9]+$' "$status $out"
tap_equal "a command has the same version" "$out" "$("$weft" stat --version)"
refused "no command shows the help as a mistake" 2 'Usage: weft' "$weft"
refused "a misspelt command gets a suggestion" 2 "did you mean 'doctor'" "$weft" docter
refused "a misspelt option gets a suggestion" 2 "did you mean '--json'" "$weft" doctor -jsno
refused "a missing value is named" 2 '--pid needs a value' "$weft" stat -p
refused "a bad number is named" 2 "--pid needs a whole number, not '12x'" "$weft" stat -p12x
refused "a number out of range is named" 2 'at most 65535' "$weft" doctor --port=65536
refused "a bad time is named" 2 "--interval needs a time .* not '1,5'" "$weft" stat -ai 1,5
refused "a bad choice lists the good ones" 2 'one of shm.verbs' "$weft" run --link udp true
refused "a flag takes no value" 2 'takes no value' "$weft" run --print=no
refused "control characters in a mistake stay text" 2 '\\x1b\[2J' "$weft" $'\e[2J'
tap_match "output that cannot be written is a failure" 'No space left.* 1$' \
	"$({ "$weft" --help 2>&1 >/dev/full; echo $?; } | xargs)"

# on_terminal VARIABLE=VALUE...: counts the lines that have colour.
on_terminal() {
	env -u NO_COLOR TERM=xterm SHELL=/bin/sh WEFT="$weft" "$@" \
		script -qec "\"\$WEFT\" stat --list" /dev/null </dev/null | grep -c $'\e\\['
}
if script -qec true /dev/null </dev/null; then
	tap_match "a terminal gets colour" '^[1-9]' "$(on_terminal)"
	tap_equal "NO_COLOR turns it off" 0 "$(on_terminal NO_COLOR=1)"
else
	tap_skip "a terminal gets colour" "there is no pseudo-terminal"
fi
tap_equal "a pipe gets no colour" 0 "$(TERM=xterm "$weft" stat --list | grep -c $'\e')"

# completes EXPECTED WORD...
completes() {
	tap_equal "bash completes 'weft ${*:2}'" "$1" "$(
		# shellcheck disable=SC1091
		. "$root/contrib/completion/weft"
		# shellcheck disable=SC2317
		compopt() { echo "$2"; }
		COMP_WORDS=("$weft" "${@:2}") COMP_CWORD=$(($# - 1))
		_weft
		printf '%s\n' "${COMPREPLY[@]}" | sort -u | xargs
	)"
}
completes doctor doc
completes '' comp
completes '--per-thread --period' stat -a --per
completes 'shm tcp verbs' run --link =
completes verbs run --link v
completes dirnames run --trace ''
completes default stat -o ''
completes shellcheck run --link shm -- shellchec
completes default run cat --pr
tap_check "shellcheck finds nothing in the completion" shellcheck "$root/contrib/completion/weft"
