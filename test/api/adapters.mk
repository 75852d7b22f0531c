# The choice of adapter and link.
test_api_api_SOURCES += \
	test/api/adapter.c \
	test/api/getinfo.c \
	test/api/link.c
