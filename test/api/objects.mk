# Objects and further endpoint types.
test_api_api_SOURCES += \
	test/api/addresses.c \
	test/api/binding.c \
	test/api/contexts.c \
	test/api/exiting.c \
	test/api/memcheck.c \
	test/api/objects.c \
	test/api/triggers.c \
	test/api/waiting.c
