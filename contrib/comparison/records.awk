# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Reads the records of rounds.sh, and gives the tables and the plot their statistics.

BEGIN {
	names["ucx"] = "UCX"
	names["openmpi"] = "Open MPI"
	names["line"] = "a bare cache line"
	names["weft-alone"] = "weft with none"
	names["perftest"] = "ib_read_bw"
	names["openmpi-weft"] = "Open MPI"
	names["mpich-weft"] = "MPICH"
	names["mpich-all"] = "MPICH, --all-traffic"
	names["oshmem"] = "Open MPI"
	MPI_COLUMNS = split("openmpi-weft mpich-weft" (part ~ /^mpi-/ ? "" : " mpich-all"), mpi_subject, " ")
}

{
	value[$1, $3, $2] = $4
	if ($2 >= rounds[$1, $3])
		rounds[$1, $3] = $2 + 1
	if (!($3 in seen))
		works[++work_count] = $3
	seen[$3] = 1
}

function name_of(contender) {
	return contender in names ? names[contender] : contender
}

# Sorts list[0] to list[count - 1], and returns the value at that fraction of the way through.
function quantile(list, count, fraction,    i, j, held, place) {
	for (i = 1; i < count; i++) {
		held = list[i]
		for (j = i; j > 0 && list[j - 1] > held; j--)
			list[j] = list[j - 1]
		list[j] = held
	}
	place = fraction * (count - 1)
	i = int(place)
	return place == i ? list[i] : list[i] + (place - i) * (list[i + 1] - list[i])
}

function median(contender, work,    list, i) {
	for (i = 0; i < rounds[contender, work]; i++)
		list[i] = value[contender, work, i] + 0
	return quantile(list, i, 0.5)
}

# Of the ratios of the two figures in each round.
function ratio(above, below, work, fraction,    list, i) {
	for (i = 0; i < rounds[above, work]; i++)
		list[i] = value[above, work, i] / value[below, work, i]
	return quantile(list, i, fraction)
}

# The peer that the subject does worst against, of those between the spaces.
function best_peer(subject, peers, work,    list, i, best) {
	for (i = split(peers, list, " "); i; i--)
		if (rounds[list[i], work] && (best == "" ||
		    ratio(subject, list[i], work, 0.5) > ratio(subject, best, work, 0.5)))
			best = list[i]
	return best
}

function mpi_peer(column, work,    field) {
	split(mpi_subject[column], field, "-")
	return best_peer(mpi_subject[column], field[1] "-default " field[1] "-ucx", work)
}

function work_text(work,    field) {
	split(work, field, "/")
	if (sub(/^threads-/, "", field[1]))
		return "stream, " size_text(field[2]) ", " field[1] (field[1] == 1 ? " thread" : " threads")
	return field[1] (field[2] > 0 ? ", " size_text(field[2]) : "") \
		(field[3] == "crowded" ? ", 8 ranks" : "")
}

function size_text(bytes) {
	if (bytes >= 1000 && bytes % 1000 == 0 && bytes % 1024)
		return bytes % 1000000 ? bytes / 1000 " kB" : bytes / 1000000 " MB"
	if (bytes >= 1048576 && bytes % 1048576 == 0)
		return bytes / 1048576 " MiB"
	return bytes >= 1024 && bytes % 1024 == 0 ? bytes / 1024 " KiB" : bytes " B"
}
