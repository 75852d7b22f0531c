# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# What the script tests share: their arguments, a scratch directory and their TAP lines.
#
#	. "$(dirname "$0")/../tap.sh"
#	tap_start "$@"
#	tap_check "the command has a version" "$build/weft" --version
#	tap_done
#
# A result may be reported from a subshell. A script that ends before tap_done fails.
# shellcheck shell=sh disable=SC2034

# tap_start BUILD_DIR [--long], from test/NAME/run. Sets $build and $root (the build and source
# trees, as absolute paths), $long (true or false) and $scratch (a directory, removed at exit), and
# points libfabric at the provider that was built.
tap_start() {
	case $#:${2-} in
	1:) long=false ;;
	2:--long) long=true ;;
	*) echo "usage: $0 BUILD_DIR [--long]" >&2 && exit 2 ;;
	esac
	build=$(cd "$1" && pwd) || exit 2
	root=$(cd "$(dirname "$0")/../.." && pwd) || exit 2
	export FI_PROVIDER_PATH="$build/.libs"
	tap_open
}

# The part of tap_start for a script with other arguments: only $scratch.
tap_open() {
	tap_state=$(mktemp -d) || exit 2
	scratch=$tap_state/scratch
	mkdir "$scratch"
	chmod a+rx "$tap_state"
	# weft run keeps a secret there.
	export XDG_CONFIG_HOME="$tap_state/configuration"
	trap tap_exit EXIT
	trap 'exit 130' INT
	trap 'exit 143' HUP TERM
}

# A script that starts background processes redefines this to end them.
tap_cleanup() {
	:
}

tap_exit() {
	tap_status=$?
	tap_cleanup || :
	if [ ! -e "$tap_state/done" ]; then
		echo "not ok $0 ended early, with status $tap_status"
		tap_status=1
	fi
	rm -rf "$tap_state"
	exit "$tap_status"
}

# tap_ok WHAT
tap_ok() {
	printf 'ok %s\n' "$1"
}

# tap_fail WHAT [DETAIL...]
tap_fail() {
	printf 'not ok %s\n' "$1"
	: >"$tap_state/failed"
	shift
	[ $# -eq 0 ] || tap_note "$@"
}

# tap_skip WHAT WHY
tap_skip() {
	printf 'ok %s # SKIP %s\n' "$1" "$2"
}

# tap_note [LINE...]: details, from the arguments or else from standard input.
tap_note() {
	if [ $# -eq 0 ]; then cat; else printf '%s\n' "$@"; fi | awk '{ print "# " $0 }'
}

# tap_check WHAT COMMAND...: passes if the command or function does, and shows its output if not.
# A function runs in a subshell in which "set -e" has no effect: join its steps with &&.
tap_check() {
	tap_what=$1
	shift
	tap_output=$(mktemp "$tap_state/output.XXXXXX")
	if ("$@") >"$tap_output" 2>&1 </dev/null; then
		tap_ok "$tap_what"
	else
		tap_fail "$tap_what" "$(echo "status $? from: $*" | cut -c -300)"
		tail -n 60 "$tap_output" | tap_note
	fi
}

# tap_equal WHAT EXPECTED ACTUAL
tap_equal() {
	if [ "$2" = "$3" ]; then tap_ok "$1"; else tap_fail "$1" "expected: $2" "got: $3"; fi
}

# tap_match WHAT PATTERN TEXT: passes if a line of the text matches the extended regular expression.
tap_match() {
	if printf '%s\n' "$3" | grep -E -e "$2" >/dev/null; then
		tap_ok "$1"
	else
		tap_fail "$1" "expected a match for: $2" "got: $3"
	fi
}

# tap_relay WHAT COMMAND...: for a command that prints TAP lines itself, such as a test in the rig.
# WHAT names the failure if the command fails without saying so, or reports nothing.
tap_relay() {
	tap_what=$1
	shift
	tap_output=$(mktemp "$tap_state/output.XXXXXX")
	{ "$@" 2>&1 </dev/null || echo $? >"$tap_output.status"; } | tee "$tap_output"
	[ -z "$(tail -c 1 "$tap_output")" ] || echo
	if grep -aq '^not ok' "$tap_output"; then
		: >"$tap_state/failed"
	elif [ -e "$tap_output.status" ]; then
		tap_fail "$tap_what" "status $(cat "$tap_output.status") from: $*"
	elif ! grep -aq '^ok' "$tap_output"; then
		tap_fail "$tap_what" "no results from: $*"
	fi
}

# tap_wait SECONDS COMMAND...: repeats the command until it succeeds, or fails at the deadline.
tap_wait() {
	tap_deadline=$(($(date +%s) + $1))
	shift
	until "$@"; do
		[ "$(date +%s)" -lt "$tap_deadline" ] || return 1
		sleep 0.1
	done
}

# Ends the script, with a failing status if anything failed.
tap_done() {
	: >"$tap_state/done"
	[ ! -e "$tap_state/failed" ]
	exit
}
