# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Downloads that outlive a checkout: the rig's kernel, and other MPIs and libraries to test with.
# shellcheck shell=bash

cache=${WEFT_CACHE:-${XDG_CACHE_HOME:-${HOME:-/var}/.cache}/weft}

# cached NAME COMMAND...: prints the directory of that name, which "COMMAND... DIRECTORY" makes
# unless an earlier call has finished it. Several processes may ask at once.
cached() (
	set -e
	directory=$cache/$1
	shift
	if [[ ! -e $directory/.complete ]]; then
		mkdir -p "$cache"
		exec 9>"$directory.lock"
		flock 9
	fi
	if [[ ! -e $directory/.complete ]]; then
		rm -rf "$directory"
		"$@" "$directory" >&2 || exit
		: >"$directory/.complete"
	fi
	echo "$directory"
)

# private_apt DIRECTORY ARCHITECTURE PROGRAM ARGUMENT...: apt-get or apt-cache with package lists
# of its own, which needs no privilege and leaves the system as it is.
private_apt() {
	mkdir -p "$1/lists/partial" "$1/archives/partial"
	"$3" -qq -o Dir::State::Lists="$1/lists" -o Dir::Cache="$1" -o Dir::State::Status=/dev/null \
		-o APT::Architecture="$2" -o APT::Architectures="$2" -o Acquire::Retries=3 \
		-o APT::Sandbox::User="$(id -un)" "${@:4}"
}
