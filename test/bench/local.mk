EXTRA_DIST += test/bench/run

if HAVE_CRITERION
check_PROGRAMS += test/unit/trial
test_unit_trial_CFLAGS = $(AM_CFLAGS) $(CRITERION_CFLAGS)
test_unit_trial_LDADD = libbase.la $(CRITERION_LIBS)
test_unit_trial_SOURCES = test/criterion_arena.c test/unit/trial.c tools/weft/bench/trial.c \
	tools/weft/output.c
endif
