if HAVE_CRITERION
check_PROGRAMS += test/api/api
test_api_api_CFLAGS = $(AM_CFLAGS) $(CRITERION_CFLAGS)
test_api_api_LDADD = $(CRITERION_LIBS) $(FABRIC_LIBS)
test_api_api_SOURCES = \
	test/criterion_arena.c \
	test/api/fixture.h \
	test/api/fixture_check.c \
	test/api/fixture_memory.c \
	test/api/fixture_node.c \
	test/api/fixture_process.c \
	test/api/fixture_wait.c

# Messages, one-sided operations, counters and progress.
test_api_api_SOURCES += \
	test/api/link.c

# Objects and further endpoint types.

# Failures.

endif
