EXTRA_DIST += test/verbs-link/run docs/verbs.md

if HAVE_CRITERION
check_PROGRAMS += test/verbs-link/link
test_verbs_link_link_SOURCES = \
	test/verbs-link/frames.c \
	test/verbs-link/pair.c test/verbs-link/pair.h \
	test/verbs-link/traits.c test/verbs-link/traits.h \
	test/verbs-link/transfers.c
test_verbs_link_link_LDFLAGS = -Wl,--wrap=ibv_create_qp,--wrap=ibv_resize_cq,--wrap=rdma_get_cm_event
test_verbs_link_link_CFLAGS = $(AM_CFLAGS) $(CRITERION_CFLAGS)
test_verbs_link_link_LDADD = liblink.la libmemory.la libtrace.la libbase.la $(CRITERION_LIBS)
endif
