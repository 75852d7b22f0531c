# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Prints the Markdown table of one part of contrib/compare. It needs records.awk, and "part".

function digits(number) {
	return sprintf(number >= 100 ? "%.0f" : number >= 10 ? "%.1f" : number >= 1 ? "%.2f" : "%.3f",
		number)
}

function duration(microseconds) {
	return microseconds >= 1000 ? digits(microseconds / 1000) " ms" : digits(microseconds) " µs"
}

function figure(contender, work,    field, typical) {
	split(work, field, "/")
	typical = median(contender, work)
	if (field[3] == "packets" || field[3] == "instructions")
		return digits(typical)
	if (field[1] == "rate")
		return typical > 1 ? digits(1000 / typical) " k/s" : digits(1 / typical) " M/s"
	if (field[1] == "bandwidth")
		return digits(field[2] / typical / 1000) " GB/s"
	return duration(typical)
}

# Records hold times, so a ratio of rates is the inverse.
function is_rate(work) {
	return part !~ /^fabric/ && work ~ /^(rate|bandwidth)/ && work !~ /packets$/
}

function versus(subject, peer, work, fraction) {
	return is_rate(work) ? ratio(peer, subject, work, fraction) : ratio(subject, peer, work, fraction)
}

function ratio_text(subject, peer, work, fraction,    quotient) {
	quotient = versus(subject, peer, work, fraction)
	return sprintf(quotient < 0.05 ? "%.3f" : quotient < 100 ? "%.2f" : "%.0f", quotient)
}

function spread(subject, peer, work) {
	if (rounds[subject, work] == 1)
		return ratio_text(subject, peer, work, 0.5)
	return sprintf("%s (%s–%s)", ratio_text(subject, peer, work, 0.5),
		ratio_text(subject, peer, work, 0.25), ratio_text(subject, peer, work, 0.75))
}

# A goal bounds the ratio, but for packets, where it bounds the count.
function row(label, work, subject, peers, goal,    peer, reached, verdict) {
	peer = best_peer(subject, peers, work)
	if (!rounds[subject, work] || peer == "") {
		printf "| %s | not measured | | | | |\n", label
		return
	}
	reached = work ~ /packets$/ ? median(subject, work) : versus(subject, peer, work, 0.5)
	verdict = (is_rate(work) ? reached >= goal : reached <= goal) ? "met" : "**missed**"
	printf "| %s | %s | %s, %s | %s | %s | %s |\n", label, figure(subject, work), name_of(peer),
		figure(peer, work), spread(subject, peer, work),
		goal ? (is_rate(work) ? "≥ " : "≤ ") goal (work ~ /packets$/ ? " packets" : "") : "",
		goal ? verdict : ""
}

function heading() {
	print "| Work | weft | Best peer | Ratio (quartiles) | Goal | |\n|---|---|---|---|---|---|"
}

function host_table() {
	heading()
	row("8 B latency", "latency/8/reused", "weft", PEERS, 0.9)
	row("8 B latency, against the limit", "latency/8/reused", "weft", "line")
	row("8 B message rate", "rate/8/reused", "weft", PEERS, 2)
	row("1 KiB latency", "latency/1024/reused", "weft", PEERS, 0.9)
	row("16 KiB latency", "latency/16384/reused", "weft", PEERS, 0.4)
	row("1 MiB latency", "latency/1048576/reused", "weft", PEERS, 0.7)
	row("1 MiB bandwidth", "bandwidth/1048576/reused", "weft", PEERS, 1.4)
	row("8 B write, delivery-complete", "write/8/basic", "weft", "shm", 0.5)
	row("8 B read", "read/8/basic", "weft", "shm")
	row("8 B fetch-add", "fetch-add/8/basic", "weft", "shm", 0.5)
	row("8 B latency, 256 idle peers", "latency/8/reused", "weft-crowded", "weft-alone", 1.1)
}

function verbs_table() {
	heading()
	row("packets for each message, 8 B ping-pong", "latency/8/packets", "weft", "rxm", 2.05)
	row("packets for each message, 8 B windows", "rate/8/packets", "weft", "rxm", 0.35)
	row("8 B latency", "latency/8/reused", "weft", "rxm")
	row("8 B message rate", "rate/8/reused", "weft", "rxm", 4)
	row("first round trip with a new peer", "new-peer/0/reused", "weft", "rxm", 0.5)
	row("the same, between new endpoints", "first-message/0/reused", "weft", "rxm", 0.5)
	row("1 MiB bandwidth, reused buffers", "bandwidth/1048576/reused", "weft", "rxm", 1)
	row("the same, against the device", "bandwidth/1048576/reused", "weft", "perftest", 0.9)
	row("1 MiB bandwidth, fresh buffers", "bandwidth/1048576/fresh", "weft", "rxm", 1)
	one_sided_table()
}

function packets_cell(work) {
	return rounds["weft", work] ? sprintf("%.1f, %.1f, %.1f", median("weft", work),
		median("weft-scalable", work), median("rxm", work)) : ""
}

# Each cell is weft's time divided by rxm's, which has only basic regions.
function one_sided_table(    i, field, work) {
	print "\n| Access | Size | weft | With descriptors | Without | Without, in a scalable region |" \
		" Packets: basic, scalable, rxm |"
	print "|---|---|---|---|---|---|---|"
	for (i = 1; i <= work_count; i++)
		if (split(works[i], field, "/") && field[3] == "always") {
			work = field[1] "/" field[2] "/never"
			printf "| %s | %s | %s | %s | %s | %s | %s |\n", field[1], size_text(field[2]),
				figure("weft", works[i]), spread("weft", "rxm", works[i]),
				spread("weft", "rxm", work), spread("weft-scalable", "rxm", work),
				packets_cell(field[1] "/" field[2] "/packets")
		}
}

function instructions_table() {
	heading()
	row("instructions to send and receive 8 B, verbs", "latency/8/instructions", "weft", "rxm", 0.5)
	row("the same, shared memory", "latency/8/instructions", "weft-shm", "shm")
	row("instructions to write 8 B under FI_MORE, verbs", "write-rate/8/instructions", "weft", "rxm", 0.5)
}

# A ratio on the wrong side of 1 is bold.
function sweep_cell(work,    peer, mark) {
	if (!rounds["weft", work])
		return ""
	peer = best_peer("weft", PEERS, work)
	mark = ratio("weft", peer, work, 0.5) > 1 ? "**" : ""
	return mark spread("weft", peer, work) mark " " name_of(peer)
}

function sweep_table(    i, field) {
	print "| Size | weft's latency | Latency ratio | With touched buffers | Bandwidth ratio |"
	print "|---|---|---|---|---|"
	for (i = 1; i <= work_count; i++)
		if (split(works[i], field, "/") && field[1] == "latency" && field[3] == "reused")
			printf "| %s | %s | %s | %s | %s |\n", size_text(field[2]),
				figure("weft", works[i]), sweep_cell(works[i]),
				sweep_cell("latency/" field[2] "/touched"),
				sweep_cell("bandwidth/" field[2] "/reused")
}

function tcp_table() {
	PEERS = "tcp ucx"
	heading()
	row("8 B latency", "latency/8/reused", "weft", PEERS, 1)
	row("8 B message rate", "rate/8/reused", "weft", PEERS, 3)
	row("1 MiB bandwidth", "bandwidth/1048576/reused", "weft", PEERS, 1)
	print ""
	sweep_table()
}

# A ratio of times, bold above the limit. It counts towards the means of its column.
function counted_cell(column, subject, peer, work, limit,    quotient, mark) {
	quotient = ratio(subject, peer, work, 0.5)
	logs["all", column] += log(quotient)
	counts["all", column]++
	if (work !~ /(crowded|threaded)$/) {
		logs["plain", column] += log(quotient)
		counts["plain", column]++
	}
	mark = quotient > limit ? "**" : ""
	return mark spread(subject, peer, work) mark
}

function mean(rows, column) {
	return counts[rows, column] ? sprintf("%.2f", exp(logs[rows, column] / counts[rows, column])) : ""
}

function mpi_means(label, rows,    column) {
	printf "| %s |", label
	for (column = 1; column <= MPI_COLUMNS; column++)
		printf " | %s |", mean(rows, column)
	print ""
}

function mpi_table(    i, column, subject, peer) {
	print "| Work | Open MPI | Ratio | MPICH | Ratio |" (MPI_COLUMNS > 2 ? " With `--all-traffic` | Ratio |" : "")
	print "|---|---|---|---|---|" (MPI_COLUMNS > 2 ? "---|---|" : "")
	for (i = 1; i <= work_count; i++) {
		printf "| %s |", work_text(works[i])
		for (column = 1; column <= MPI_COLUMNS; column++) {
			subject = mpi_subject[column]
			peer = mpi_peer(column, works[i])
			if (rounds[subject, works[i]] && peer != "")
				printf " %s | %s |", figure(subject, works[i]),
					counted_cell(column, subject, peer, works[i], 1.05)
			else
				printf " not measured | |"
		}
		print ""
	}
	if (counts["all", 1] != counts["plain", 1])
		mpi_means("geometric mean, of all rows", "all")
	mpi_means("geometric mean, without threads and on two ranks", "plain")
}

function time_text(contender, work) {
	return duration(median(contender, work))
}

function works_table(peers,    i, peer) {
	print "| Work | weft | Best peer | Ratio of times (quartiles) |\n|---|---|---|---|"
	for (i = 1; i <= work_count; i++) {
		peer = best_peer("weft", peers, works[i])
		printf "| %s | %s | %s, %s | %s |\n", work_text(works[i]), time_text("weft", works[i]),
			name_of(peer), time_text(peer, works[i]), counted_cell(1, "weft", peer, works[i], 1)
	}
	printf "| geometric mean | | | %s |\n", mean("all", 1)
}

END {
	PEERS = "ucx shm openmpi"
	if (part ~ /^mpi/)
		mpi_table()
	else if (part ~ /^fabric/)
		works_table("ucx shm tcp rxm")
	else if (part == "shmem")
		works_table("oshmem")
	else if (part == "host")
		host_table()
	else if (part == "sweep")
		sweep_table()
	else if (part == "tcp")
		tcp_table()
	else if (part == "verbs")
		verbs_table()
	else
		instructions_table()
}
