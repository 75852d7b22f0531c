# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# What the plots are drawn with.

BEGIN {
	GRID = "stroke=\"#ddd\""
}

function begin_picture(height) {
	print "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 760 " height "\"" \
		" font-family=\"sans-serif\" font-size=\"13\">"
	print "<rect width=\"760\" height=\"" height "\" fill=\"white\"/>"
}

function text(x, y, anchor, words) {
	printf "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">%s</text>\n", x, y, anchor, words
}

function rule(x1, y1, x2, y2, style) {
	printf "<path d=\"M%.1f %.1fL%.1f %.1f\" %s/>\n", x1, y1, x2, y2, style
}
