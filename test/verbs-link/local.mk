EXTRA_DIST += test/verbs-link/run test/verbs-link/node docs/verbs.md docs/deployment.md

check_PROGRAMS += test/verbs-link/capture

traits_sources = \
	test/verbs-link/keys.c \
	test/verbs-link/profiles.c \
	test/verbs-link/traits.c test/verbs-link/traits.h

# For LD_PRELOAD.
check_LTLIBRARIES += test/verbs-link/libtraits.la
test_verbs_link_libtraits_la_SOURCES = $(traits_sources)
test_verbs_link_libtraits_la_LDFLAGS = -module -avoid-version -shared -rpath /nowhere
test_verbs_link_libtraits_la_LIBADD = $(VERBS_LIBS)

if HAVE_CRITERION
check_PROGRAMS += test/verbs-link/link
test_verbs_link_link_SOURCES = $(traits_sources) \
	test/verbs-link/breaks.c \
	test/verbs-link/crowd.c \
	test/verbs-link/exposed.h \
	test/verbs-link/frames.c \
	test/verbs-link/listing.c \
	test/verbs-link/loans.c \
	test/verbs-link/pair.c test/verbs-link/pair.h \
	test/verbs-link/posting.c \
	test/verbs-link/rails.c \
	test/verbs-link/transfers.c
test_verbs_link_link_CFLAGS = $(AM_CFLAGS) $(CRITERION_CFLAGS)
test_verbs_link_link_LDADD = liblink.la libmemory.la libtrace.la libbase.la $(CRITERION_LIBS)
endif
