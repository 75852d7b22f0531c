noinst_LTLIBRARIES += libtrace.la
libtrace_la_SOURCES = prov/trace/event.h prov/trace/statistics.h
libtrace_la_SOURCES += prov/trace/pmu.h
