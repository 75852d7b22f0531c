# Each directory of tests has its own list, included here. contrib/check runs them all.
EXTRA_DIST += test/tap.sh
include test/unit/local.mk
include test/memory/local.mk
include test/api/local.mk
include test/cli/local.mk

EXTRA_DIST += test/criterion test/on-verbs test/package/run test/style/run \
	test/style/structure.sh test/tidy/run

.PHONY: print-provider-sources print-check-programs print-compile-flags
print-provider-sources:
	@printf "%s\n" $(libweft_fi_la_SOURCES) $(libproto_la_SOURCES) $(libcore_la_SOURCES) \
		$(liblink_la_SOURCES) $(libmemory_la_SOURCES) $(libtrace_la_SOURCES) $(libbase_la_SOURCES)
print-check-programs:
	@echo $(check_PROGRAMS)
print-compile-flags:
	@printf "%s\n" $(DEFS) $(DEFAULT_INCLUDES) $(weft_CPPFLAGS) $(CRITERION_CFLAGS) $(AM_CFLAGS) -UNDEBUG
include test/mpi/local.mk

# "make check" runs the Criterion programs on the shm link; contrib/check runs everything.
check-local: check-programs
	@for program in $(check_PROGRAMS); do \
		case $$program in test/unit/* | test/api/api) \
			FI_PROVIDER_PATH='$(abs_builddir)/.libs' ./$$program || exit ;; \
		esac; \
	done
EXTRA_DIST += docs/testing.md
include test/speed/local.mk
include test/bench/local.mk
include test/verbs-link/local.mk
include test/trace-files/local.mk
include test/trace-cost/local.mk
EXTRA_DIST += test/model/run test/model/flow.pml test/model/lanes.pml test/model/session.pml
EXTRA_DIST += test/fabtests/isolated test/fabtests/lazy_zero.c test/fabtests/run \
	contrib/fabtests/stress.json contrib/fabtests/weft.exclude contrib/fabtests/weft.test
include test/trace/local.mk
include test/fuzz/local.mk
include test/scale/local.mk
include test/sim/local.mk
include test/two-hosts/local.mk
