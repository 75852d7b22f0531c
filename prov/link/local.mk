noinst_LTLIBRARIES += liblink.la
liblink_la_SOURCES = \
	prov/link/adapter.h \
	prov/link/bulk.h \
	prov/link/inline.h \
	prov/link/link.h \
	prov/link/lobby.c prov/link/lobby.h \
	prov/link/remote_memory.h \
	prov/link/types.c
liblink_la_LIBADD = $(VERBS_LIBS)

include prov/link/shm/local.mk
include prov/link/tcp/local.mk
include prov/link/verbs/local.mk
