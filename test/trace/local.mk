EXTRA_DIST += docs/report.png docs/tracing.md \
	test/trace/guests test/trace/job.c test/trace/jobs.sh test/trace/run
