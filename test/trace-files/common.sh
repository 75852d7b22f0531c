# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Judges what the trace commands print.
# shellcheck shell=bash disable=SC2154 # $build and $scratch are the caller's.

weft=$build/weft
# shellcheck disable=SC2034 # For the callers.
forge=$build/test/trace-files/forge

# summary DIR FILTER: a part of its summary, as jq finds it.
summary() {
	"$weft" trace summary --json "$1" 2>/dev/null | jq -cr "$2"
}

# outcome ARGUMENT...: the status of "weft trace", and what it printed, on one line.
outcome() {
	local output status=0
	output=$("$weft" trace "$@" 2>&1) || status=$?
	echo "$status: ${output//$'\n'/ }"
}

# arrows DIR: how many arrows its export has, unless that breaks a rule of Perfetto's importer.
arrows() {
	"$weft" trace export "$1" 2>/dev/null | jq -r '.traceEvents as $all
		| def phase(p): $all | map(select(.ph == p));
		  def place: "\(.pid) \(.tid) \(.ts)";
		(phase("X") | map({key: place, value: true}) | from_entries) as $slices
		| (phase("s") | sort_by(.id)) as $tails | (phase("f") | sort_by(.id)) as $heads
		| if ($tails | map(.id)) != ($heads | map(.id) | unique) then "ids do not pair"
		  elif any($heads[]; .bp != "e") then "a head binds to the next slice"
		  elif any($tails[], $heads[]; $slices[place] | not) then "an end is in no slice"
		  elif any(range($tails | length); $tails[.].ts >= $heads[.].ts) then "backwards"
		  elif any(phase("b")[], phase("e")[]; .id2.local | not) then "an id is global"
		  else $tails | length end'
}
