# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# The findings, on forged jobs whose every wait is known. A part of test/trace-files/run.
# shellcheck shell=bash disable=SC2154 # $weft is the caller's.

ms=000000

# rank N [HOST]: of four, under the MPI of $library. Rank R is each one's peer R + 1.
rank() {
	echo "process $1.trace $1 ${2-alpha}"
	echo "library ${library-0}"
	echo "endpoint 1 e$1"
	printf 'peer %d e%d\n' 1 0 2 1 3 2 4 3
}

# send MILLISECOND TO TAG [ORDINAL]
send() {
	echo "SENT $1$ms $(($2 + 1)) 1 $3 8 ${4-0}"
}

# receive FROM_MILLISECOND TO_MILLISECOND SOURCE: polls for the whole time.
receive() {
	echo "RECEIVE_POST $1$ms $(($3 + 1)) 9 5 8 1"
	echo "IDLE $2$ms 0 0 0 $(($2 - $1))$ms"
	echo "RECEIVED $2$ms $(($3 + 1)) 9 5 8 0"
}

# holds SOURCE TAG [ORDINAL]
holds() {
	printf '%s 1%s %d 0 %s 8 %d\n' MESSAGE_IN $ms $(($1 + 1)) "$2" "${3-0}" UNEXPECTED $ms $(($1 + 1)) "$2" "${3-0}"
}

# stuck SOURCE TAG: for a second. The source -1 is anyone.
stuck() {
	echo "RECEIVE_POST 2$ms $(($1 + 1)) 9 $2 8 1"
	echo "IDLE 1002$ms 0 0 0 1000$ms 1"
	echo killed
}

first() {
	summary found '.findings[0] // {kind: "none"} | "\(.kind) \(.rank): \(.text)"'
}

# ---- Waits ----

# chain [EVENT]: rank 3 works for 400 ms; 2 waits for it, 1 for 2, and 0 for 1.
chain() {
	{
		rank 0 && receive 1 404 1
		rank 1 && receive 1 403 2 && send 403 0 5
		rank 2 && receive 1 402 3 && send 402 1 5
		rank 3 && echo "${1-}" && send 401 2 5
	} | forged found
}

chain
tap_match "a chain of waits is followed to its root" \
	'^late 3: rank 3 kept the other 3 processes waiting for 400 ms on average, 99% of the run' "$(first)"
tap_equal "each wait is laid to the peer that ended it" '[[0,1,402],[1,2,401],[2,3,400]] [0,0,0,1200]' \
	"$(summary found '"\(.waits | map([.rank, .peer_rank, (.waited_ns / 1e6 | round)])) \(
		.processes | map(.caused_ns / 1e6 | round))"')"
tap_match "and shown in a table" '^  rank 1 +- +- +401 ms +- +401 ms +- +[-0-9]' "$("$weft" trace summary found)"
tap_match "the summary begins with the finding" '^\* rank 3 kept' "$("$weft" trace summary found | head -n 1)"
tap_match "and so does the report" "^<div class='finding'><strong>rank 3</strong> kept" \
	"$("$weft" trace report found | grep -A 1 '<h1>')"
chain "PREEMPTED 401$ms 0 0 400$ms 390$ms"
tap_equal "a rank that lacked a processor is not blamed" \
	"No problem found: no hang, no late process and no slow path. The processes were short of CPUs." \
	"$("$weft" trace summary found | head -n 1)"
{ rank 0 && receive 1 401 1 | grep -v IDLE; rank 1 && send 400 0 5; } | forged found
tap_equal "a receive that was posted ahead of work is no wait" '[[],[]]' "$(summary found '[.findings, .waits]')"
{ rank 0 && receive 1 401 1 && send 801 1 5; rank 1 && send 400 0 5 && receive 401 802 0; } | forged found
tap_equal "two ranks that take turns are not late" '[[],2]' "$(summary found '[.findings, (.waits | length)]')"

# launched MILLISECOND: rank 0 is let go after 500 ms, and rank 1 then.
launched() {
	local first="REGISTER 1$ms 0 0 0 8"
	{
		rank 0 && echo "$first" && receive 500 $(($1 + 1)) 1
		rank 1 && echo "$first" && send "$1" 0 5
	} | forged found
}

launched 800
tap_equal "a rank that a slow launcher lets go last is not late" '[[],1]' \
	"$(summary found '[.findings, (.waits | length)]')"
launched 1200
tap_match "unless its delay is longer than the launch" '^late 1: .* 700 ms,' "$(first)"
forged found <<-END
	$(rank 0)
	SEND_POST 1$ms 2 7 5 1000000 1
	MESSAGE_OUT 1$ms 2 7 5 1000000 0
	IDLE 302$ms 0 0 0 301$ms
	COMPLETE 302$ms 2 7
	$(rank 1 && holds 0 5)
	RECEIVE_POST 301$ms 1 9 5 1000000 1
	MATCH 301$ms 1 9 5 1000000 0
	COMPLETE 302$ms 1 9
END
tap_match "a receiver that holds up a rendezvous is late" '^late 1: .* other process waiting for 300 ms,' "$(first)"
{
	rank 0 && receive 1 501 1
	rank 1
	for ((i = 0; i < 500; i++)); do
		receive $((i + 1)) $((i + 2)) 2 | sed "3s/0\$/$i/"
	done
	send 501 0 5
	rank 2
	for ((i = 0; i < 500; i++)); do send $((i + 2)) 1 5 $i; done
} | forged found
tap_equal "many short waits pass their blame on too" '[0,0,100]' \
	"$(summary found '.processes | map(.caused_ns / 1e7 | round)')"

# ---- Hangs ----

library=1 barrier=0xfffffff0

# astray COMMAND: rank 2 does that, and the others wait in a barrier, 0 for 1 and 1 for 2.
astray() {
	{
		rank 0 && stuck 1 $barrier
		rank 1 && stuck 2 $barrier
		rank 2 && eval "$1"
		rank 3 && stuck 0 $barrier
	} | forged found
}

astray 'holds 3 24; stuck 3 42'
tap_equal "a wrong tag is found behind a barrier" "hang 2: rank 2 is at the root of a hang of 4 processes. \
It has waited 1 s for its receive from rank 3, tag 42, MPI_COMM_WORLD, 8 B. It holds an unmatched message \
from rank 3, tag 24, MPI_COMM_WORLD, 8 B: only the tag differs." "$(first)"
tap_equal "JSON has the receive and the message" '["0x2a",{"communicator":0,"tag":42,"collective":null},24]' \
	"$(summary found '.findings[0] | [.operation.tag, .operation.mpi, .message.mpi.tag]')"
astray 'holds 0 42; stuck 3 42'
tap_match "and a wrong source" '^hang 2: .*message from rank 0, .*only the source differs' "$(first)"
astray 'holds 3 0xc0000002a; stuck 3 42'
tap_match "and a wrong communicator" '^hang 2: .*tag 42, communicator 3, .*only the communicator' "$(first)"
astray 'stuck 3 42'
tap_match "and a tag that is never sent" '^hang 2: .*tag 42.* not joined the collective barrier' "$(first)"
astray 'stuck 3 0xfffffff4'
tap_match "and another collective" '^hang 2: .*collective allreduce.* not joined the collective barrier' "$(first)"
astray "echo close 5$ms"
tap_match "and a rank that has finished" '^hang 2: .* of 3 processes. It has closed its endpoint' "$(first)"
astray "echo RECEIVE_POST 1 4 9 42 8 1; echo mark 9000$ms alive; echo killed"
tap_match "and one that posted a receive and never polled" '^hang 2: .* It waits for no message' "$(first)"
{
	rank 0 && stuck 1 7
	rank 1 && stuck 2 7
	rank 2 && stuck 3 7
	rank 3 && stuck 1 7
} | forged found
tap_match "a cycle is given, without those behind it" '^cycle 1: .*, rank 1 > rank 2 > rank 3 > rank 1\.' "$(first)"
{
	rank 0 && stuck -1 8
	rank 1 && stuck 0 $barrier
	rank 2 && holds 0 42 && stuck 1 42
} | forged found
tap_match "a receive from anyone does not hide the root" '^hang 2: .*only the source differs' "$(first)"
{ rank 0 && stuck 1 7 | grep -v IDLE; rank 1 && stuck 0 7 | grep -v IDLE; } | forged found
tap_match "a job that was cut off in full flight has no hang" '^0: .*No problem found up to where the trace stops' \
	"$(outcome summary found)"
{ rank 0 && holds 1 42 && echo "close 2$ms"; rank 1; } | forged found
tap_match "a message that was left behind is reported" '^unmatched 0: .*message from rank 1, tag 42' "$(first)"

# ---- Tags and standing receives ----

# decoded LIBRARY TAG...
decoded() {
	local library=$1 tag id=0
	{
		rank 0
		for tag in "${@:2}"; do echo "RECEIVE_POST $((++id)) 2 $id $tag 8 1"; done
		echo "ANY_TAG 99 2 1 0xffff"
	} | forged found
	"$weft" trace summary found | sed -n 's/^  rank 0 .* receive from e1, \(.*\), 8 B$/\1/p' | paste -sd '|'
}

tap_equal "Open MPI's tags" "any tag, MPI_COMM_WORLD|tag 42, MPI_COMM_SELF|tag 2147483647, communicator 5|\
collective bcast, MPI_COMM_WORLD|collective, MPI_COMM_WORLD|MPI's own tag 0x20000002a" \
	"$(decoded 1 0 0x50000002a 0x147fffffff 0xffffffef 0xffffff00 0x20000002a)"
tap_equal "MPICH's tags" "any tag, MPI_COMM_WORLD|tag 42, communicator 3|collective allreduce, MPI_COMM_WORLD|\
MPI's own tag 0x800000000002a" "$(decoded 2 0 0x4000180000002a 0x8000000e 0x800000000002a)"
tap_equal "other programs' tags" "tag 0x0 with a mask|tag 0x2a" "$(decoded 0 0 42)"

for library in 0 2; do
	{ rank 0 && seq -f "RECEIVE_POST 1 0 1%g 0 4096 0" 8 && stuck 1 42; } | forged found
	tap_equal "standing receives are not unfinished (library $library)" '[["0x2a"],8,"0x2a"]' \
		"$(summary found '[(.unfinished | map(.tag)), (.standing | length), .findings[0].operation.tag]')"
done
library=0

# ---- Slower paths ----

# detour HOST LINK [EVENT...]: rank 0 sends to rank 1, which is on that host.
detour() {
	{ rank 0 && echo "link $2" && send 1 1 5 && printf '%s\n' "${@:3}" && rank 1 "$1"; } | forged found
	summary found '.findings | map("\(.kind) \(.rank): \(.text) \(.remedy)") | join("|")'
}

tap_equal "RDMA between hosts is no finding" '' "$(detour beta 2)"
tap_match "TCP is one" '^tcp 0: rank 0 moved 8 B over TCP.* with rank 1\. Run weft doctor' "$(detour beta 3)"
tap_match "and the network within a host" '^same_host 0: [^|]*FI_WEFT_LINKS[^|]*$' "$(detour alpha 3)"
tap_match "and copies in the place of RDMA" '^copies 0: rank 0 moved 64 MiB .*ulimit -l' \
	"$(detour beta 2 "RENDEZVOUS_STREAM 2$ms 2 1 0 0x4000000")"
tap_match "or of a single copy" '^copies 0: .*FI_WEFT_SINGLE_COPY' \
	"$(detour alpha 1 "RENDEZVOUS_STREAM 2$ms 2 1 0 0x4000000")"
tap_match "and repeated registration" '^registration 0: rank 0 registered memory 200 times.*FI_WEFT_PIN_CACHE' \
	"$(detour beta 2 "$(printf "REGISTER 2$ms 0 0 0 65536 1\nDEREGISTER 2$ms 0 0 0 65536 1\n%.0s" {1..200})")"
tap_equal "but not many buffers that are registered once" '' \
	"$(detour beta 2 "$(printf "%s 2$ms 0 0 0 65536 1\n" REGISTER{,,,}{,,,}{,,,}{,,,} DEREGISTER{,,,}{,,,}{,,,}{,,,})")"
tap_equal "nor the link's own buffers" '' \
	"$(detour beta 2 "$(printf "REGISTER 2$ms 0 0 0 65536 0\nDEREGISTER 2$ms 0 0 0 65536 0\n%.0s" {1..200})")"
tap_match "large accesses in frames are a finding, and each counts once" \
	'^copies 0: rank 0 moved 64 MiB of large writes and reads by copying.*ulimit -l' \
	"$(detour beta 2 "WRITE_POST 2$ms 2 9 0 0x4000000" "ACCESS_STREAM "{3,4}"$ms 2 9 0 0x4000000" \
		"COMPLETE 5$ms 2 9")"

# ---- Paths ----

# Rail 1, to the peer's rail 2 at 10.1.0.2.
listener=0x150000200010a
lanes=("PATH_OPEN 2$ms 2 7 0 0" "PATH_OPEN 2$ms 2 8 0x201 $listener")
tap_equal "a lane that merely ends is no finding" '' "$(detour beta 2 "${lanes[@]}" "PATH_END 3$ms 2 8 0x201 $listener")"
tap_match "a lost rail is one, with its first cause" \
	'^rail 0: rank 0 lost rail 1 to rank 1 at 10.1.0.2 after .*: a device failed.* 2 such losses.*weft doctor HOST[^|]*$' \
	"$(detour beta 2 "${lanes[@]}" "PATH_END 3$ms 2 8 0x201 $listener 19" "PATH_OPEN 4$ms 2 9 0x201 $listener" \
		"PATH_END 5$ms 2 9 0x201 $listener 110")"
tap_equal "JSON has each path" '[["verbs",0,0,null,1,0],["verbs",1,2,"10.1.0.2",2,2]]' \
	"$(summary found '.paths | map([.link, .interface, .peer_interface, .peer_address, .lanes, .losses])')"
tap_match "and so has a table" '^ +rank 0 +rank 1 +verbs +1 to 2 +10.1.0.2 +2 +2 +at .*: a device' \
	"$("$weft" trace summary found)"
tap_match "a move to TCP is a finding, also when the session has moved back" \
	'^tcp 0: rank 0 moved 4 KiB over TCP while it had no rail left, with rank 1[^|]*$' \
	"$(detour beta 2 "link 3" "CONNECTION_RESUME 2$ms 2" "WRITE_POST 3$ms 2 9 0 4096" "COMPLETE 4$ms 2 9" \
		"link 2" "CONNECTION_RESUME 5$ms 2" "link 3" "PATH_END 6$ms 2 8")"
tap_equal "and the peer is shown with the link of its last frames" '["verbs",1,4096]' \
	"$(summary found '.traffic[0] | [.link, .moves_to_tcp, .bytes_over_tcp]')"
