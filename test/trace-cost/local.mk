# "measure" compiles its own copy, with LTTng where that is installed.
check_PROGRAMS += test/trace-cost/event
test_trace_cost_event_SOURCES = test/trace-cost/event.c
test_trace_cost_event_LDADD = libtrace.la libbase.la $(FABRIC_LIBS)
EXTRA_DIST += test/trace-cost/lttng_event.h test/trace-cost/jobs test/trace-cost/measure
