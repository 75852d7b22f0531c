EXTRA_DIST += docs/report.png docs/tracing.md \
	test/trace/culprits test/trace/guests test/trace/job.c test/trace/jobs.sh \
	test/trace/planted.c test/trace/run
if HAVE_CRITERION
test_unit_trace_SOURCES += test/unit/idle.c test/unit/packing.c
endif
