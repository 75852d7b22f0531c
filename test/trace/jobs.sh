# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Traced jobs that run both on this machine and in the rig.
# shellcheck shell=bash disable=SC2154 # $build, $root, $long and $programs are the caller's.

# shellcheck source=../mpi/jobs.sh
. "$root/test/mpi/jobs.sh"
# shellcheck source=../trace-files/common.sh
. "$root/test/trace-files/common.sh"

# shellcheck disable=SC2034 # For the callers.
stress_tests=('matching/a_random_mix*' 'rma/a_random_mix*' 'threads/*')
! $long || stress_tests+=('backlog/*' 'atomic/*' 'multi_receive/*' 'remote_fault/*')

# compile_with MPI ARGUMENT...
compile_with() {
	OMPI_CC=gcc MPICH_CC=gcc "$(mpi_tool "$1" mpicc)" -Wall -Wextra -Werror \
		"-Wl,-rpath,${prefixes[$1]}/lib" "${@:2}"
}

# traced DIR RANKS [MPIRUN_OPTION...] PROGRAM [ARGUMENT...]
traced() {
	FI_WEFT_TRACE=$PWD/$1 launch openmpi "${@:2}"
}

# ring DIR RANKS [MPIRUN_OPTION...]: leaves what the ranks say they sent in DIR.sent.
ring() {
	traced "$@" "$programs/job" ring 25 >"$1.out" && sed -n 's/^sent //p' "$1.out" | sort >"$1.sent"
}

# judge_ring DIR RANKS LINKS: the links are those from each rank to the next.
judge_ring() {
	tap_equal "$1: the summary's counts are what each rank sent" "$(<"$1.sent")" \
		"$(summary "$1" '.traffic[] | select(.messages_sent > 0)
			| [.rank, .peer_rank, .messages_sent, .bytes_sent]')"
	tap_equal "$1: and what the next one received" "$(<"$1.sent")" \
		"$(summary "$1" '.traffic[] | select(.messages_received > 0)
			| [.peer_rank, .rank, .messages_received, .bytes_received]' | sort)"
	tap_equal "$1: the links are $3" "$3" \
		"$(summary "$1" '.traffic | map(select(.messages_sent > 0).link) | join(" ")')"
	tap_equal "$1: every rank left its mark, and nothing is missing" "[$2,[],[],[]]" \
		"$(summary "$1" '[(.marks | map(select(.text == "the ring starts")) | length),
			.unfinished, .unmatched, .warnings]')"
	tap_equal "$1: each message has an arrow that runs forwards" $((25 * $2)) "$(arrows "$1")"
	tap_match "$1: the check passes" "^0: ok: .* $((25 * $2)) messages seen" "$(outcome check "$1")"
}

# found_missing DIR TYPE: the check fails when the third such event of the first file is hidden.
found_missing() {
	local files
	rm -rf doctored && cp -r "$1" doctored && files=(doctored/*) &&
		"$forge" "${files[0]}" "$2" 3 <"$1/${files[0]#*/}" &&
		outcome check doctored | grep '^1: doctored/.*, byte '
}

# stress FILTER: those tests of test/api, and then the check of their trace.
stress() {
	local directory
	directory=$(mktemp -d "$PWD/stress.XXXXXX") &&
		FI_WEFT_TRACE=$directory "$build/test/api/api" --filter "$1" &&
		"$weft" trace check "$directory" >verdict
	cat verdict && grep -qE '^ok: .* [1-9][0-9]* completions' verdict && rm -r "$directory" verdict
}
