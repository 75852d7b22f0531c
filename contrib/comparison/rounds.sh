# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Runs contenders in turn, and prints a record for each figure:
#
#	CONTENDER ROUND WORK VALUE
#
# WORK is TEST/BYTES/KIND. The kind is the use of the buffers or the region mode, with a value in
# microseconds; or "packets" or "instructions", with a count for each message.
# shellcheck shell=bash disable=SC2154 # $rounds is the caller's.

# records CONTENDER ROUND BUFFERS: from the lines of "weft bench --json".
records() {
	awk -F '[{}":,]+' -v prefix="$1 $2" -v buffers="$3" '
		!/^\{/ { print >"/dev/stderr"; next }
		{
			split("", row)
			for (i = 2; i < NF; i += 2)
				row[$i] = $(i + 1)
			work = row["test"] "/" row["bytes"] "/"
			if ("microseconds" in row)
				print prefix, work (row["regions"] == "null" ? buffers : row["regions"]),
					row["microseconds"]
			if ("packets" in row)
				print prefix, work "packets", row["packets"]
		}'
}

# interleave FUNCTION BUFFERS CONTENDER...: calls "FUNCTION CONTENDER BUFFERS" for each contender in
# each round. Every round starts with another one.
interleave() {
	local function=$1 buffers=$2 contenders=("${@:3}") round turn contender
	for ((round = 0; round < rounds; round++)); do
		for turn in "${!contenders[@]}"; do
			contender=${contenders[(turn + round) % ${#contenders[@]}]}
			"$function" "$contender" "$buffers" </dev/null |
				records "$contender" "$round" "$buffers" ||
				{ echo "$0: $contender failed at $function" >&2 && exit 1; }
		done
	done
}
