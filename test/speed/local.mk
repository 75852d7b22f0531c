EXTRA_DIST += test/speed/count test/speed/run

counted_sources = test/speed/counted.c test/speed/counted.h tools/weft/output.c tools/weft/oob.c \
	tools/weft/tester.c

check_PROGRAMS += test/speed/path
test_speed_path_SOURCES = test/speed/path.c $(counted_sources)
test_speed_path_LDADD = libbase.la $(FABRIC_LIBS)

check_PROGRAMS += test/speed/writes
test_speed_writes_SOURCES = test/speed/writes.c $(counted_sources)
test_speed_writes_LDFLAGS = -export-dynamic
test_speed_writes_LDADD = libbase.la $(FABRIC_LIBS)
