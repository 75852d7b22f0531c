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
	test/api/transfer.c \
	test/api/transfer.h

# Messages, one-sided operations, counters and progress.
test_api_api_SOURCES += \
	test/api/atomic.c \
	test/api/atomic_table.c \
	test/api/backlog.c \
	test/api/completion_level.c \
	test/api/counter.c \
	test/api/five_domains.c \
	test/api/link.c \
	test/api/matching.c \
	test/api/matching_random.c \
	test/api/message.c \
	test/api/multi_receive.c \
	test/api/order.c \
	test/api/page_replacement.c \
	test/api/progress.c \
	test/api/region.c \
	test/api/remote_fault.c \
	test/api/rma.c \
	test/api/rma_random.c

# Objects and further endpoint types.
test_api_api_SOURCES += \
	test/api/addresses.c \
	test/api/connections.c \
	test/api/contexts.c \
	test/api/getinfo.c \
	test/api/objects.c \
	test/api/parts.c test/api/parts.h \
	test/api/triggers.c \
	test/api/waiting.c

# Failures.
test_api_api_SOURCES += \
	test/api/confinement.c \
	test/api/crossing.c \
	test/api/flood.c \
	test/api/forking.c \
	test/api/killed_peer.c \
	test/api/restart.c \
	test/api/shortage.c \
	test/api/stopped_peer.c \
	test/api/strangers.c \
	test/api/trouble.c \
	test/api/trouble.h \
	test/api/trouble_divert.c \
	test/api/trouble_server.c

endif
