weft_SOURCES += \
	prov/cli/bench.c \
	prov/cli/rendezvous.c prov/cli/rendezvous.h \
	prov/cli/station.c prov/cli/station.h \
	prov/cli/bench/loops.h \
	prov/cli/bench/messages.c \
	prov/cli/bench/one_sided.c \
	prov/cli/bench/packets.c \
	prov/cli/bench/peers.c \
	prov/cli/bench/plan.c prov/cli/bench/plan.h \
	prov/cli/bench/report.c prov/cli/bench/report.h \
	prov/cli/bench/tests.h \
	prov/cli/bench/trial.c prov/cli/bench/trial.h
