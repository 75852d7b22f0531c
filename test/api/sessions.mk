# Connections, and who may make them.
test_api_api_SOURCES += \
	test/api/confinement.c \
	test/api/connections.c \
	test/api/crossing.c \
	test/api/ends.c test/api/ends.h \
	test/api/fallback.c \
	test/api/handshake.c \
	test/api/namespace.c test/api/namespace.h \
	test/api/remote_comm.c \
	test/api/strangers.c \
	test/api/tcp_calls.c \
	test/api/tcp_faults.c \
	test/api/wildcard.c

EXTRA_DIST += test/fuzz/stream.c test/tcp/run test/tcp/namespaces
