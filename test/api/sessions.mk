# Connections, and who may make them.
test_api_api_SOURCES += \
	test/api/confinement.c \
	test/api/connections.c \
	test/api/crossing.c \
	test/api/strangers.c
