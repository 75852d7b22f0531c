# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Draws the sweep's median latencies as SVG, on logarithmic axes. It needs records.awk and svg.awk.

# Size 0 stands one step to the left of size 1.
function x_of(bytes) {
	return LEFT + (bytes > 0 ? log(bytes) / log(2) + 1 : 0) / 27 * (RIGHT - LEFT)
}

function y_of(microseconds) {
	return BOTTOM - (log(microseconds) / log(10) - lowest) / (highest - lowest) * (BOTTOM - TOP)
}

function axes(    power, bytes, time) {
	for (power = lowest; power <= highest; power++) {
		time = 10 ^ power
		rule(LEFT, y_of(time), RIGHT, y_of(time), GRID)
		text(LEFT - 8, y_of(time) + 4, "end", power < 3 ? time " µs" : time / 1000 " ms")
	}
	for (bytes = 0; bytes <= 2 ^ 26; bytes = bytes ? bytes * 16 : 4) {
		rule(x_of(bytes), TOP, x_of(bytes), BOTTOM, GRID)
		text(x_of(bytes), BOTTOM + 20, "middle", size_text(bytes))
	}
	text((LEFT + RIGHT) / 2, 24, "middle", "Half a round trip of tagged messages on one host")
}

function curve(contender, place, style,    i, field, points) {
	for (i = 1; i <= work_count; i++)
		if (split(works[i], field, "/") && works[i] ~ PLOTTED)
			points = points sprintf(" %.1f,%.1f", x_of(field[2]),
				y_of(median(contender, works[i])))
	printf "<polyline points=\"%s\" fill=\"none\" %s/>\n", substr(points, 2), style
	rule(LEFT + 20, TOP + 20 * place, LEFT + 55, TOP + 20 * place, style)
	text(LEFT + 63, TOP + 20 * place + 4, "start", name_of(contender))
}

function find_range(    key, field, power) {
	lowest = 99
	highest = -99
	for (key in rounds)
		if (split(key, field, SUBSEP) && field[2] ~ PLOTTED && rounds[key]) {
			power = int(log(median(field[1], field[2])) / log(10) + 100) - 100
			lowest = power < lowest ? power : lowest
			highest = power >= highest ? power + 1 : highest
		}
}

END {
	LEFT = 70; RIGHT = 730; TOP = 40; BOTTOM = 420
	PLOTTED = "^latency/.*/reused$"
	find_range()
	begin_picture(455)
	axes()
	curve("openmpi", 4, "stroke=\"#009e73\" stroke-width=\"1.5\" stroke-dasharray=\"2 3\"")
	curve("shm", 3, "stroke=\"#cc79a7\" stroke-width=\"1.5\" stroke-dasharray=\"7 3\"")
	curve("ucx", 2, "stroke=\"#e69f00\" stroke-width=\"1.5\"")
	curve("weft", 1, "stroke=\"#0072b2\" stroke-width=\"3\"")
	print "</svg>"
}
