# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Checked traffic between two guests, for a script in the first that disturbs their networks.
# shellcheck shell=bash disable=SC2154 # $build, $root and $patience are the caller's.

# shellcheck source=../mpi/jobs.sh
. "$root/test/mpi/jobs.sh"
read -r first second <<<"${WEFT_RIG_HOSTS:?this is for the rig}"
read -ra addresses <<<"$WEFT_RIG_ADDRESSES"
cd "$WEFT_RIG_SHARED" || exit

# mpirun's own connections use the control network, which is never disturbed.
export OMPI_MCA_plm_rsh_agent=$WEFT_RIG_SHELL OMPI_MCA_oob_tcp_if_include=control0
# An outage lasts until the queue pairs give up, however long that takes here.
export FI_WEFT_TIMEOUT=${patience}s

accessors=()
# To wait on: starting sleep takes a tenth of a second here.
exec {nothing}<> <(:)
# Beside a process that spins, each remote shell would take many seconds.
humbly=(chrt --idle 0)

as_root() {
	"$WEFT_RIG_SHELL" --root "$@"
}

as_root_on_both() {
	as_root "$first" "$@" && as_root "$second" "$@"
}

# rounds [FILE]: of the MPI job's messages, or of one side's accesses.
rounds() {
	local lines
	mapfile lines <"${1-rounds}"
	echo "${#lines[@]}"
}

# Whether the job, and any accesses beside it, still run.
all_run() {
	local process
	for process in "$job" "${accessors[@]}"; do
		kill -0 "$process" 2>/dev/null || return
	done
}

# reach FUNCTION [ARGUMENT] GOAL: waits until it prints that number or more, while the job runs.
reach() {
	local deadline=$((SECONDS + patience))
	until (($("${@:1:$#-1}") >= ${!#})); do
		all_run || { echo "the job ended while waiting for: $*" && return 1; }
		((SECONDS < deadline)) || { echo "no end of waiting for: $*" && return 1; }
		read -rt 0.2 -u "$nothing" || :
	done
}

# await FUNCTION [ARGUMENT] MORE: until the number that it prints has grown so.
await() {
	reach "${@:1:$#-1}" $(($("${@:1:$#-1}") + ${!#}))
}

# stream_start COMMAND...: one that runs a stream of the checked program. Returns when it flows.
stream_start() {
	rm -f stop
	: >rounds
	"$@" &
	job=$!
	await rounds 1
}

# traffic_start COMMAND...: that stream, and beside it writes, reads and atomics in both directions.
traffic_start() {
	local name program=(env -C "$PWD")
	for name in "${!FI_WEFT_@}"; do
		program+=("$name=${!name}")
	done
	program+=(timeout "$patience" "${humbly[@]}" "$build/test/two-hosts/accesses")
	rm -f stop {ordered,unordered,end}.[01]
	tee accesses.{0,1} </dev/null
	"${program[@]}" 0 "${addresses[0]}" &
	accessors=($!)
	"$WEFT_RIG_SHELL" "$second" "${program[@]}" 1 "${addresses[1]}" &
	accessors+=($!)
	stream_start "$@" && await_traffic 1
}

# await_traffic ROUNDS
await_traffic() {
	local goals=($(($(rounds accesses.0) + 2)) $(($(rounds accesses.1) + 2)))
	await rounds "$1" && reach rounds accesses.0 "${goals[0]}" &&
		reach rounds accesses.1 "${goals[1]}"
}

# traffic_stop STATUS: fails if that status or any process's is a failure.
traffic_stop() {
	local process status=$1
	: >stop
	for process in "$job" "${accessors[@]}"; do
		wait "$process" || status=1
	done
	return "$status"
}
