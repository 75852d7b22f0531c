# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Prints a page with new tables. Those in the file "tables" replace, in order, the first ones behind
# the line that begins with `contrib/compare PART`. It needs "part".

function print_next_table(    line) {
	while ((getline line <tables) > 0 && line != "")
		print line
	due = (getline held <tables) > 0
}

index($0, "`contrib/compare " part "`") == 1 {
	due = (getline held <tables) > 0
	found = 1
}

!/^\|/ {
	dropping = 0
}

/^\|/ && due && !dropping {
	print held
	print_next_table()
	dropping = 1
}

!dropping

END {
	exit !found || due
}
