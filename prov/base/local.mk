noinst_LTLIBRARIES += libbase.la
libbase_la_SOURCES = \
	prov/base/address.c prov/base/address.h \
	prov/base/barrier.c prov/base/barrier.h \
	prov/base/clock.h \
	prov/base/compiler.h \
	prov/base/descriptor.c prov/base/descriptor.h \
	prov/base/hash.c prov/base/hash.h \
	prov/base/interface_list.c prov/base/interface_list.h \
	prov/base/iov.c prov/base/iov.h \
	prov/base/list.h \
	prov/base/lock.c prov/base/lock.h \
	prov/base/log.c prov/base/log.h \
	prov/base/memcheck.h \
	prov/base/memlock.c prov/base/memlock.h \
	prov/base/mman.h \
	prov/base/parse.c prov/base/parse.h \
	prov/base/path.c prov/base/path.h \
	prov/base/pool.c prov/base/pool.h \
	prov/base/random.c prov/base/random.h \
	prov/base/service.c prov/base/service.h \
	prov/base/settings.c prov/base/settings.h \
	prov/base/source.h \
	prov/base/spin.h \
	prov/base/thread.c prov/base/thread.h
libbase_la_LIBADD = $(FABRIC_LIBS)
