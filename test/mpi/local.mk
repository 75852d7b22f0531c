# Each MPI's own wrapper compiles these, when the tests or the demonstration run.
EXTRA_DIST += \
	test/mpi/backlog.c \
	test/mpi/checked.h test/mpi/links.c test/mpi/main.c test/mpi/one_sided.c \
	test/mpi/speed.c test/mpi/stream.c test/mpi/threads.c test/mpi/two_sided.c \
	test/mpi/compile test/mpi/hpccinf.txt test/mpi/jobs.sh test/mpi/one-host test/mpi/run \
	test/mpi-verbs/run test/two-hosts/jobs test/two-hosts/run \
	test/two-hosts/traffic.sh test/rails/faults.sh test/rails/jobs test/rails/run
