# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# weft stat on threads that are already running, and on whole CPUs.
# shellcheck shell=bash disable=SC2154,SC2016

stat=("$weft" stat -e task-clock)
if ! "${stat[@]}" true >/dev/null 2>&1; then
	tap_skip "weft stat attaches" "perf_event_open is not permitted"
	return
fi

# shows FILE FILTER: whether the latest report is complete and passes the filter.
shows() { [[ $(tail -n 1 "$1" 2>&1 | jq "$2" 2>&1) == true ]]; }
lines() { [[ -e $1 ]] && (($(wc -l <"$1") >= $2)); }
workers='[.rows[] | select(.thread != .process and .events[0].count > 0).name] | unique'
both="($workers) as \$names | [\"plain\", \"a) \\\"\\u001b[2J\"] - \$names == []"

: >lease
sh -c '"$0" threads lease; :' "$build/test/cli/workload" >ids &
parent=$!
tap_wait "$patience" lines ids 2
thread=$(head -n 1 ids)
process=$(awk '/^Tgid/ { print $2 }' "/proc/$thread/status")

# watch NAME FILTER OPTION...: reports until one passes the filter, and then interrupts.
watch() {
	"${stat[@]}" --json -i 50ms -o "$1" "${@:3}" &
	local watcher=$! seen=0
	tap_wait "$patience" shows "$1" "$2" || seen=1
	kill -INT "$watcher"
	wait "$watcher"
	status=$?
	echo "status $status, seen $seen" && tail -n 2 "$1"
	((status == 0 && seen == 0)) && shows "$1" .final
}

tap_check "-p counts each thread until it is interrupted" watch each "$both" -p "$process" --per-thread
holds "a thread that stays on one CPU has one row" "$(tail -n 1 each)" \
	'[.rows[] | select(.thread == $thread)] | length == 1' --argjson thread "$thread"
tap_check "-t counts a thread" watch one '.total.events[0].count > 5e6' -p "$process" -t "$thread" --per-thread
holds "and no other" "$(tail -n 1 one)" '[.rows[].thread | values] == [$thread]' --argjson thread "$thread"
if [[ -e /proc/$$/task/$$/children ]]; then
	tap_check "--children finds running children" watch family "$both" -p "$parent" --children --per-thread
else
	tap_skip "--children finds running children" "the kernel lacks CONFIG_PROC_CHILDREN"
fi
tap_check "samples come from running threads" \
	watch sampled 'any(.sampling.rows[]; .seen > 3)' -p "$process" --sample task-clock --period 100000
tap_check "a command's new threads get rows, and the interrupt is passed on" eval '
	"${stat[@]}" --json -i 50ms -o new --per-thread "$build/test/cli/workload" threads lease &
	tap_wait "$patience" shows new "$both"; seen=$?
	kill -TERM $!; wait $!; (($? == 143 && seen == 0))'

"${stat[@]}" -i 50ms -o text -p "$process" --per-thread 2>/dev/null &
watcher=$!
tap_check "a thread's name stays text" tap_wait "$patience" grep -qsF 'a) "\x1b[2J' text
refused "a thread is not a process" 1 "is a thread of process $process" "${stat[@]}" -p "$thread"
refused "a thread of another process is refused" 1 'is a thread of' "${stat[@]}" -p "$parent" -t "$thread"
rm lease
wait "$watcher"
tap_equal "a run ends when its target does" "0 1" "$? $(grep -c '^In all' text)"
wait "$parent"
refused "a missing process is named" 1 'there is no process 2147483647' "${stat[@]}" -p 2147483647

if ((EUID == 0 || $(</proc/sys/kernel/perf_event_paranoid) <= 0)); then
	attempt "$weft" stat -a -e cpu-clock --pin --json -i 20ms -n 3
	holds "-a counts every CPU, in each of -n reports" "$out" \
		'map(.final) == [false, false, true] and all(.[].rows[].events[0]; .delta > 0)' --slurp
else
	tap_skip "-a counts every CPU" "that needs perf_event_paranoid 0, or root"
fi
