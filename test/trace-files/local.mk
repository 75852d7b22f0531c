check_PROGRAMS += test/trace-files/forge
test_trace_files_forge_SOURCES = test/trace-files/forge.c
test_trace_files_forge_LDADD = libtrace.la libbase.la
EXTRA_DIST += test/trace-files/common.sh test/trace-files/findings.sh \
	test/trace-files/job.txt test/trace-files/run
EXTRA_DIST += test/trace-files/sample/flight/0.trace \
	test/trace-files/sample/packed/0.trace test/trace-files/sample/packed/1.trace \
	test/trace-files/sample/packed/2.trace test/trace-files/sample/packed/3.trace \
	test/trace-files/sample/stream/0.trace test/trace-files/sample/stream/1.trace
