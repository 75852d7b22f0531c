# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# weft stat on a command that it starts. Every bound is in CPU time that the command received.
# shellcheck shell=bash disable=SC2154,SC2016

workload=$build/test/cli/workload
refused "stat needs a target" 2 'name a command' "$weft" stat
refused "a period needs an event" 2 '--period needs --sample' "$weft" stat --period 5 true
refused "a clock's period has a floor" 2 'at least 10000' "$weft" stat --sample cpu-clock --period 5 true
refused "an unknown event is named, with a remedy" 1 "unknown event 'cyclse'.*--list" \
	"$weft" stat -e cyclse echo ran

# calls LIST EVENT...: the status, and how often the kernel was asked for a counter.
calls() {
	FI_WEFT_PMU_ALLOW=$1 strace -f -qq -o calls -e trace=perf_event_open "$weft" stat "${@:2}" true \
		>/dev/null 2>said
	echo "$? $(grep -c 'perf_event_open(' calls)"
}
if strace -o /dev/null true 2>/dev/null; then
	tap_equal "the allow-list refuses before the kernel is asked" "1 0" \
		"$(calls task-clock -e task-clock -e faults)"
	tap_match "and says so" "'faults' is refused .Operation not permitted.*FI_WEFT_PMU_ALLOW" "$(<said)"
	tap_equal "it covers the sampled event" "1 0" "$(calls faults -e faults --sample cpu-clock)"
	tap_match "it ignores modifiers, case and aliases" ' [1-9]' "$(calls ' Page-Faults:k,' -e faults:u)"
else
	tap_skip "the allow-list refuses before the kernel is asked" "strace cannot trace here"
fi

attempt "$weft" stat --list --json
holds "--list shows the events" "$out" 'any(.events[]; .name == "task-clock")'
state() { jq -r --arg name "$1" '.events[] | select(.name == $name).status' <<<"$out"; }
case $(state task-clock) in
available | user*) ;;
*) tap_skip "weft stat counts" "perf_event_open is not permitted" && return ;;
esac
if [[ $(state cycles) == "not on this machine" ]]; then
	holds "and that there are no counters" "$out" '.counters[0] | .general + .fixed == 0'
	refused "an event that the CPU lacks is named, with a remedy" 1 "no counter for 'cycles'.*task-clock" \
		"$weft" stat -e task-clock -e cycles echo ran
	attempt "$weft" stat true
	tap_match "the default falls back to the clocks" 'CPU +task-clock.*cpu-clock' "$out"
	tap_match "and says so" 'no hardware counters' "$err"
	tap_skip "cycles and instructions are counted" "there are no hardware counters"
else
	attempt "$weft" stat --json --pin "$workload" brief
	holds "cycles and instructions are counted" "$out" '[.total.events[].count > 0] == [true, true]'
fi

ordinary "$weft"
if (($(</proc/sys/kernel/perf_event_paranoid) == 2)); then
	refused "a missing permission is named, with a remedy, and the command never runs" 1 \
		'no permission.*perf_event_paranoid=0' "${ordinary[@]}" stat -a -e cpu-clock echo ran
	attempt "${ordinary[@]}" stat --json -e task-clock true
	holds "an ordinary user counts in user space" "$out" \
		'.total.events[0] | .name == "task-clock:u" and .count > 0'
else
	tap_skip "a missing permission is named" "perf_event_paranoid is not 2"
fi

stat=("$weft" stat --json -e task-clock)
attempt "${stat[@]}" sh -c 'exit 42'
holds "the status is the command's" "$out" '.final and $status == 42' --argjson status "$status"
attempt "${stat[@]}" sh -c 'kill -KILL $$'
tap_equal "a signal gives 128 and its number" 137 "$status"
refused "a missing command gives 127 and no report" 127 'cannot run' "${stat[@]}" ./absent
refused "a report that cannot be written stops the run" 1 'cannot write' "${stat[@]}" -o no/dir echo ran

# The clocks count time that the host or interrupts took from the task, and getrusage may not.
taken() { awk -v tick="$(getconf CLK_TCK)" '/^cpu / { printf "%.0f", ($7 + $8 + $9) * 1e9 / tick }' /proc/stat; }
before=$(taken)
attempt "${stat[@]}" -e cpu-clock,faults --sample cpu-clock --period 1000000 -i 100ms -o report \
	"$workload" migrate
facts=(--argjson task "${out:-null}" --argjson taken $(($(taken) - before)))
last=$(tail -n 1 report)
holds "a migrating command's rows add up to its CPU time within 5%, while sampling" "$last" '
	[.rows[].events[0].count] | add |
	. >= 0.95 * ($task.after - $task.before) and . <= 1.05 * $task.after + $taken' "${facts[@]}"
holds "there is a row for each CPU, and their sum is the total" "$last" '. as $report |
	(.rows | length) == $cpus and
	all(0, 1, 2; . as $i | ([$report.rows[].events[$i].count] | add) == $report.total.events[$i].count)' \
	--argjson cpus "$(getconf _NPROCESSORS_ONLN)"
holds "each CPU has its share, and none is scaled" "$last" 'all(.rows[]; .cpu as $cpu | .events[0] |
	.count >= 55e6 * ($task.cpus | map(select(. == $cpu)) | length) and
	.enabled_ns == .running_ns and (.scaled | not))' "${facts[@]}"
holds "each -e is a group" "$last" '[.total.events[].group] == [0, 1, 1]'
holds "each delta is the gain since the previous report" "$(<report)" '
	[{count: 0}, .[].total.events[0]] | . as $all |
	all(range(1; length); $all[.].delta == $all[.].count - $all[. - 1].count)' --slurp
holds "each CPU that it ran on has samples, and no more than expected" "$last" '
	[.sampling.rows[] | select(.cpu | IN($task.cpus[]))] | length > 0 and
	all(.seen > 0 and .seen <= .expected * 1.1 + 2 and .expected >= 50 and .per_second > 0 and
		(.map | test("^[.#]{40}$") and contains("#")))' "${facts[@]}"

attempt "${stat[@]}" --per-thread "$workload" brief
holds "threads too brief to be seen are still in the total" "$out" '.total.events[0].count >= 95e6'
attempt "${stat[@]}" --children sh -c '"$0" brief; :' "$workload"
holds "--children counts a child" "$out" '.total.events[0].count >= 95e6'
attempt "$weft" stat --json -e faults sh -c 'for i in 1 2 3 4 5 6 7 8; do "$0"; done' "$workload"
alone=$out
attempt "$weft" stat --json -e faults --children sh -c 'for i in 1 2 3 4 5 6 7 8; do "$0"; done' "$workload"
holds "and without it a child is left out" "$out" \
	'.total.events[0].count > 1.5 * $alone.total.events[0].count' --argjson alone "${alone:-null}"
