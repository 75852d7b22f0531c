rdmaincludedir = $(includedir)/rdma
rdmainclude_HEADERS = include/rdma/fi_ext_weft.h

noinst_LTLIBRARIES += libtrace.la
libtrace_la_SOURCES = \
	prov/trace/event.h \
	prov/trace/extension.c \
	prov/trace/file.c prov/trace/file.h \
	prov/trace/flight.c prov/trace/flight.h \
	prov/trace/format.h \
	prov/trace/identity.c prov/trace/identity.h \
	prov/trace/idle.c prov/trace/idle.h \
	prov/trace/packing.c prov/trace/packing.h \
	prov/trace/readings.c prov/trace/readings.h \
	prov/trace/record_pool.c prov/trace/record_pool.h \
	prov/trace/record_queue.c prov/trace/record_queue.h \
	prov/trace/schema.c prov/trace/schema.h \
	prov/trace/statistics.c prov/trace/statistics.h \
	prov/trace/statistics_table.c prov/trace/statistics_table.h \
	prov/trace/subscribers.c prov/trace/subscribers.h \
	prov/trace/ticks.c prov/trace/ticks.h \
	prov/trace/tracer.c prov/trace/tracer.h
libtrace_la_SOURCES += \
	prov/trace/pmu.c prov/trace/pmu.h \
	prov/trace/pmu_event.c prov/trace/pmu_event.h \
	prov/trace/pmu_group.c prov/trace/pmu_group.h \
	prov/trace/pmu_name.c \
	prov/trace/pmu_native.c prov/trace/pmu_native.h
dist_man_MANS += man/fi_ext_weft.3
