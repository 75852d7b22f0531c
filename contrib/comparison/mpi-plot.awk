# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Draws each MPI work's ratio as SVG, on a logarithmic axis. It needs records.awk and svg.awk.

function x_of(quotient) {
	quotient = quotient < 1 / 16 ? 1 / 16 : quotient > 16 ? 16 : quotient
	return LEFT + (log(quotient) / log(2) + 4) / 8 * (RIGHT - LEFT)
}

function dot(x, y, column) {
	printf "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"4\" %s/>\n", x, y, STYLE[column]
}

END {
	LEFT = 300; RIGHT = 730; TOP = 70; STEP = 17
	bottom = TOP + STEP * work_count
	STYLE[1] = "fill=\"#0072b2\""
	STYLE[2] = "fill=\"#e69f00\""
	STYLE[3] = "fill=\"none\" stroke=\"#e69f00\""
	begin_picture(bottom + 35)
	text(380, 22, "middle", "Time under weft run, divided by the best of the MPI's default and UCX")
	for (power = -4; power <= 4; power++) {
		rule(x_of(2 ^ power), TOP - 10, x_of(2 ^ power), bottom, power ? GRID : "stroke=\"#333\"")
		text(x_of(2 ^ power), bottom + 18, "middle", power < 0 ? "1/" 2 ^ -power : 2 ^ power)
	}
	for (column = 1; column <= MPI_COLUMNS; column++) {
		dot(110 + 120 * column, 40, column)
		text(120 + 120 * column, 44, "start", name_of(mpi_subject[column]))
	}
	for (i = 1; i <= work_count; i++) {
		y = TOP + STEP * (i - 1)
		text(LEFT - 12, y + 4, "end", work_text(works[i]))
		for (column = 1; column <= MPI_COLUMNS; column++)
			dot(x_of(ratio(mpi_subject[column], mpi_peer(column, works[i]), works[i], 0.5)), y, column)
	}
	print "</svg>"
}
