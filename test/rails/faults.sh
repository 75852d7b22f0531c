# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Cuts, silences, removes and restores rails under checked traffic, in an order that a seed decides.
# shellcheck shell=bash disable=SC2154 # For test/rails/jobs.

# A wire that is set down stops taking packets from the emulator. The other guest's then never leave
# its interface, and Soft-RoCE waits for them when it destroys their queue pair.
unplug="ip link set wireN nomaster"
plug="ip link set wireN master roceN"

# The commands that harm rail N of a guest, and that heal it.
declare -A harms=(
	[cut]=$unplug
	# Not on roceN: a change of its qdisc during dials seems to end the kernel's QP1.
	[silence]="tc qdisc add dev wireN root netem loss 100%"
	# The list of devices that rdma reads first can skip one while another is being removed.
	[remove]="while [[ \$(timeout $patience rdma link delete rxeN 2>&1) == 'Wrong device name'* &&
		-e /sys/class/infiniband/rxeN ]]; do :; done && [[ ! -e /sys/class/infiniband/rxeN ]]"
	[flap]="$unplug && for pause in 0.2 1 0.5; do
		sleep \$pause && $plug && sleep \$pause && $unplug; done"
)
declare -A cures=(
	[cut]=$plug
	[silence]="tc qdisc delete dev wireN root"
	[remove]="rdma link add rxeN type rxe netdev roceN"
	[flap]=$plug
)

# draw COUNT: sets $drawn to a number below that. $RANDOM differs between versions of the shell.
draw() {
	((seed = (seed * 1103515245 + 12345) % 2 ** 31, drawn = (seed >> 16) % $1, 1))
}

declare -A shells

# open_shell HOST: one of root's that stays, since starting one takes longer than a fail-over.
open_shell() {
	local descriptor
	as_root "$1" "tc -V && /run/busybox nc -l -p 515 -e /bin/bash" >/dev/null &
	until { exec {descriptor}<>"/dev/tcp/$1/515"; } 2>/dev/null; do
		kill -0 $! && sleep 0.3 || return
	done
	shells[$1]=$descriptor
}

# on_rails HOST COMMAND RAIL...: on all of them at once.
on_rails() {
	local rail line
	for rail in "${@:3}"; do
		echo "{ ${2//N/$rail}; } 2>&1 </dev/null || echo 'it has failed' &"
	done >&"${shells[$1]}"
	echo 'wait; echo end' >&"${shells[$1]}"
	read -r line <&"${shells[$1]}" && [[ $line == end ]] && return
	echo "on $1, '$2' says: $line"
	while read -r line <&"${shells[$1]}" && [[ $line != end ]]; do :; done
	return 1
}

# await_use RAIL...: far more packets than dials and probes make.
await_use() {
	local rail goals=()
	for rail; do
		goals[rail]=$(($(packets "$rail") + 150))
	done
	for rail; do
		reach packets "$rail" "${goals[rail]}" || return
	done
}

# fault KIND HOST RAIL...: traffic must go on before the cure, and so on another rail or on TCP.
fault() {
	local since times time longest=0
	since=$(rounds)
	echo -n "at $SECONDS s, $1 rxe${3}${4:+ and rxe$4} of $2: " >>faults.log
	on_rails "$2" "${harms[$1]}" "${@:3}" && await_traffic 2 &&
		{ (($# == 4)) || await_use $((1 - $3)); } && on_rails "$2" "${cures[$1]}" "${@:3}" || return
	mapfile -t -s "$since" times <rounds
	for time in "${times[@]}"; do
		longest=$((time > longest ? time : longest))
	done
	echo "the longest round took $longest ms" >>faults.log
}

# A fault strikes only where traffic is. After one on a single rail, the next mostly strikes the
# other at once, so that the healed one must take over; or else both must come into use unforced.
run_faults() {
	local lasting=(cut silence remove) hosts=("$first" "$second") kinds=() kind number rails=0
	for ((number = 1; number <= $1; number++)); do
		((${#kinds[@]})) || kinds=("${lasting[@]}" flap all)
		draw ${#kinds[@]}
		kind=${kinds[drawn]}
		kinds=("${kinds[@]:0:drawn}" "${kinds[@]:drawn+1}")
		if [[ $kind == all ]]; then
			draw ${#lasting[@]}
			kind=${lasting[drawn]} rails="0 1"
		fi
		draw 2
		# shellcheck disable=SC2086 # One rail, or two.
		fault "$kind" "${hosts[drawn]}" $rails || return
		draw 10
		if [[ $rails == "0 1" ]] || ((!drawn || number == $1)); then
			await_use 0 1 && draw 2 && rails=$drawn || return
		else
			rails=$((1 - rails))
		fi
	done
}

mixed_stream() {
	launch openmpi 2 --host "$first,$second" "${humbly[@]}" "$programs/openmpi" mixed-stream
}

# faults COUNT SEED: the accesses need the secret, which weft run would give them, for TCP.
faults() {
	local seed=$2 drawn kind status=0
	export FI_WEFT_SECRET=rails FI_WEFT_TRACE=$PWD/trace
	: >faults.log
	open_shell "$first" && open_shell "$second" || return
	{
		traffic_start mixed_stream && await_use 0 1 && run_faults "$1" &&
			"$build/weft" top --peers --once >top.log || status=$?
		# Each process is waited for, so none may be left without a path.
		((status == 0)) || for kind in "${!cures[@]}"; do
			on_rails "$first" "${cures[$kind]}" 0 1
			on_rails "$second" "${cures[$kind]}" 0 1
		done >/dev/null
		traffic_stop "$status"
	} >job.log 2>&1
	status=$?
	cat job.log
	((status == 0)) && grep -qx 'mixed-stream: correct on 2 ranks' job.log &&
		grep -q 'link carried .* and [1-9][0-9]* one-sided' job.log
}
