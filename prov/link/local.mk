noinst_LTLIBRARIES += liblink.la
liblink_la_SOURCES = prov/link/types.h
liblink_la_LIBADD = $(VERBS_LIBS)

include prov/link/shm/local.mk
include prov/link/verbs/local.mk
