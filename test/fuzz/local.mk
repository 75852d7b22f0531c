EXTRA_DIST += test/fuzz/run test/fuzz/targets.mk \
	test/fuzz/frames.c \
	test/fuzz/handshake.c \
	test/fuzz/puppet.c \
	test/fuzz/ring.c \
	test/fuzz/script.c \
	test/fuzz/subject.c test/fuzz/subject.h \
	test/fuzz/tasks.c \
	test/fuzz/trace.c
