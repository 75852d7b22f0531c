weft_SOURCES += \
	tools/weft/bench.c \
	tools/weft/oob.c tools/weft/oob.h \
	tools/weft/tester.c tools/weft/tester.h \
	tools/weft/bench/loops.h \
	tools/weft/bench/messages.c \
	tools/weft/bench/one_sided.c \
	tools/weft/bench/packets.c \
	tools/weft/bench/peers.c \
	tools/weft/bench/plan.c tools/weft/bench/plan.h \
	tools/weft/bench/report.c tools/weft/bench/report.h \
	tools/weft/bench/tests.h \
	tools/weft/bench/trial.c tools/weft/bench/trial.h
