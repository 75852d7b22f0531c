# RMA, atomics and regions.
test_api_api_SOURCES += \
	test/api/atomic.c \
	test/api/atomic_table.c \
	test/api/census.c test/api/census.h \
	test/api/five_domains.c \
	test/api/nudges.c \
	test/api/order.c \
	test/api/owner.c \
	test/api/page_replacement.c \
	test/api/rdma.c \
	test/api/region.c \
	test/api/remote_fault.c \
	test/api/rma.c \
	test/api/rma_random.c \
	test/api/single_copy.c
