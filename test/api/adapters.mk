# The choice of adapter and link.
test_api_api_SOURCES += \
	test/api/getinfo.c \
	test/api/link.c
