# The trace reader, which tests link too.
noinst_LTLIBRARIES += libreader.la
libreader_la_SOURCES = \
	tools/weft/trace/charts.c tools/weft/trace/charts.h \
	tools/weft/trace/check.c \
	tools/weft/trace/clocks.c tools/weft/trace/clocks.h \
	tools/weft/trace/cursor.c tools/weft/trace/cursor.h \
	tools/weft/trace/export.c \
	tools/weft/trace/findings.c tools/weft/trace/findings.h \
	tools/weft/trace/findings_hang.c tools/weft/trace/findings_paths.c \
	tools/weft/trace/hang.c tools/weft/trace/hang.h \
	tools/weft/trace/heap.c tools/weft/trace/heap.h \
	tools/weft/trace/histogram.c tools/weft/trace/histogram.h \
	tools/weft/trace/history.c tools/weft/trace/history.h \
	tools/weft/trace/html.c tools/weft/trace/html.h \
	tools/weft/trace/leftovers.c tools/weft/trace/leftovers.h \
	tools/weft/trace/load.c tools/weft/trace/load.h \
	tools/weft/trace/model.c tools/weft/trace/model.h \
	tools/weft/trace/open.c tools/weft/trace/open.h \
	tools/weft/trace/paths.c tools/weft/trace/paths.h \
	tools/weft/trace/progress.c tools/weft/trace/progress.h \
	tools/weft/trace/replay.c tools/weft/trace/replay.h \
	tools/weft/trace/report.c \
	tools/weft/trace/summary.c tools/weft/trace/summary.h \
	tools/weft/trace/summary_json.c \
	tools/weft/trace/tables.c tools/weft/trace/tables.h \
	tools/weft/trace/tag.c tools/weft/trace/tag.h \
	tools/weft/trace/track.c tools/weft/trace/track.h \
	tools/weft/trace/views.h \
	tools/weft/trace/waits.c tools/weft/trace/waits.h \
	tools/weft/collections.c tools/weft/collections.h \
	tools/weft/table.c tools/weft/table.h \
	tools/weft/units.c tools/weft/units.h
