noinst_LTLIBRARIES += libmemory.la
libmemory_la_SOURCES = \
	prov/memory/probe.c prov/memory/probe.h \
	prov/memory/watch.c prov/memory/watch.h \
	prov/memory/watch_mappings.c \
	prov/memory/watch_reader.c prov/memory/watch_reader.h
