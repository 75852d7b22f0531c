EXTRA_DIST += test/scale/run test/scale/on-link
check_PROGRAMS += test/scale/scale
test_scale_scale_LDADD = $(FABRIC_LIBS)
test_scale_scale_SOURCES = \
	test/scale/clients.c \
	test/scale/entries.c \
	test/scale/main.c \
	test/scale/peers.c \
	test/scale/scale.h \
	test/scale/site.c \
	test/scale/worker.c
