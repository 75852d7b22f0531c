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
	test/api/fixture_wait.c \
	test/api/parts.c test/api/parts.h \
	test/api/transfer.c \
	test/api/transfer.h

# Messages, counters and progress.
test_api_api_SOURCES += \
	test/api/backlog.c \
	test/api/cancel.c \
	test/api/completion_level.c \
	test/api/counter.c \
	test/api/long_messages.c \
	test/api/matching.c \
	test/api/matching_random.c \
	test/api/message.c \
	test/api/multi_receive.c \
	test/api/progress.c \
	test/api/sleepers.c

# Failures.
test_api_api_SOURCES += \
	test/api/flood.c \
	test/api/forking.c \
	test/api/instructions.c test/api/instructions.h \
	test/api/killed_peer.c \
	test/api/many_connections.c \
	test/api/ordered_trouble.c \
	test/api/reopening.c \
	test/api/restart.c \
	test/api/shortage.c \
	test/api/stopped_peer.c \
	test/api/timeout.c \
	test/api/trouble.c \
	test/api/trouble.h \
	test/api/trouble_divert.c \
	test/api/trouble_server.c \
	test/api/turns.c

include test/api/one_sided.mk
include test/api/objects.mk
include test/api/adapters.mk
include test/api/sessions.mk
endif
