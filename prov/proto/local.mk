noinst_LTLIBRARIES += libproto.la
libproto_la_SOURCES = prov/proto/proto.h
