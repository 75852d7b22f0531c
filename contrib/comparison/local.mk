EXTRA_DIST += contrib/compare \
	contrib/comparison/driver.c contrib/comparison/line.c contrib/comparison/mpi.c \
	contrib/comparison/peer.h contrib/comparison/ucx.c contrib/comparison/works.c \
	contrib/comparison/fabric.c contrib/comparison/shmem.c contrib/comparison/timing.h \
	contrib/comparison/jobs.sh contrib/comparison/paste.awk \
	contrib/comparison/in-rig contrib/comparison/rounds.sh contrib/comparison/works.sh \
	contrib/comparison/mpi-plot.awk contrib/comparison/sweep-plot.awk contrib/comparison/svg.awk \
	contrib/comparison/records.awk contrib/comparison/tables.awk
EXTRA_DIST += docs/compatibility.md docs/performance.md docs/mpi.svg docs/sweep.svg
