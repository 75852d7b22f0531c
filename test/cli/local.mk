check_PROGRAMS += test/cli/workload
test_cli_workload_SOURCES = test/cli/workload.c
EXTRA_DIST += test/cli/run test/cli/attach.sh test/cli/doctor.sh test/cli/frame.sh \
	test/cli/launcher.sh test/cli/manuals.sh test/cli/stat.sh
