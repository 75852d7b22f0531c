noinst_LTLIBRARIES += libcore.la
libcore_la_SOURCES = \
	prov/core/address_vector.c prov/core/address_vector.h \
	prov/core/arithmetic.c prov/core/arithmetic.h \
	prov/core/waker.c prov/core/waker.h \
	prov/core/completion_queue.c prov/core/completion_queue.h \
	prov/core/context_index.c prov/core/context_index.h \
	prov/core/counter.c prov/core/counter.h \
	prov/core/event_queue.c prov/core/event_queue.h
libcore_la_SOURCES += \
	prov/core/match.c prov/core/match.h \
	prov/core/region.c prov/core/region.h \
	prov/core/route.h
