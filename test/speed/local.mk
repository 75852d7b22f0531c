EXTRA_DIST += test/speed/count test/speed/run
check_PROGRAMS += test/speed/path
test_speed_path_SOURCES = test/speed/path.c tools/weft/output.c tools/weft/oob.c \
	tools/weft/tester.c
test_speed_path_LDADD = libbase.la $(FABRIC_LIBS)

check_PROGRAMS += test/speed/writes
test_speed_writes_SOURCES = test/speed/writes.c tools/weft/output.c tools/weft/oob.c \
	tools/weft/tester.c
test_speed_writes_LDADD = libbase.la $(FABRIC_LIBS)
