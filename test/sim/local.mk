EXTRA_DIST += test/sim/run test/sim/faults.sh

check_PROGRAMS += test/sim/sim
test_sim_sim_LDFLAGS = -Wl,--wrap=clock_gettime,--wrap=nanosleep,--wrap=sched_yield,--wrap=log_write
test_sim_sim_LDADD = libproto.la libcore.la liblink.la libmemory.la libtrace.la libbase.la
test_sim_sim_SOURCES = \
	test/sim/application.c \
	test/sim/link.c \
	test/sim/memory.c \
	test/sim/network.c \
	test/sim/plan.c test/sim/plan.h \
	test/sim/reference.c \
	test/sim/scripted.h \
	test/sim/sim.h \
	test/sim/transport.c \
	test/sim/world.c

.PHONY: print-sim-link
print-sim-link:
	@printf "%s\n" $(test_sim_sim_LDFLAGS) $(test_sim_sim_OBJECTS) \
		$(test_sim_sim_LDADD:%.la=.libs/%.a) $(VERBS_LIBS) $(NETTLE_LIBS) $(FABRIC_LIBS) $(LIBS)
