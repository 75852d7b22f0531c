EXTRA_DIST += test/speed/count test/speed/run
check_PROGRAMS += test/speed/path
test_speed_path_SOURCES = test/speed/path.c prov/cli/output.c prov/cli/rendezvous.c \
	prov/cli/station.c
test_speed_path_LDADD = libbase.la $(FABRIC_LIBS)
