noinst_LTLIBRARIES += libmemory.la
libmemory_la_SOURCES = \
	prov/memory/mapping.c prov/memory/mapping.h \
	prov/memory/probe.c prov/memory/probe.h \
	prov/memory/range.c prov/memory/range.h \
	prov/memory/watch.c prov/memory/watch.h \
	prov/memory/watch_reader.c prov/memory/watch_reader.h \
	prov/memory/watched.c prov/memory/watched.h

EXTRA_DIST += docs/memory.md
