if HAVE_CRITERION
check_PROGRAMS += test/unit/memory
test_unit_memory_CFLAGS = $(AM_CFLAGS) $(CRITERION_CFLAGS)
test_unit_memory_LDADD = libproto.la libcore.la liblink.la libmemory.la libtrace.la libbase.la \
	 $(CRITERION_LIBS)
test_unit_memory_SOURCES = test/criterion_arena.c test/memory/range.c test/memory/rkeys.c \
	test/memory/watch.c
endif
