providerdir = $(libdir)/libfabric
provider_LTLIBRARIES = libweft-fi.la
# libfabric calls dlclose() at exit, while other threads may still run this code.
libweft_fi_la_LDFLAGS = -module -avoid-version -shared -Wl,-z,nodelete
libweft_fi_la_LIBADD = libproto.la libcore.la liblink.la libmemory.la libtrace.la libbase.la
libweft_fi_la_SOURCES = \
	prov/api/atomic.c \
	prov/api/av.c prov/api/av.h \
	prov/api/av_file.c prov/api/av_file.h \
	prov/api/binding.c \
	prov/api/cntr.c prov/api/cntr.h \
	prov/api/connection.c \
	prov/api/cq.c prov/api/cq.h \
	prov/api/domain.c prov/api/domain.h \
	prov/api/endpoint.c prov/api/endpoint.h \
	prov/api/engine_set.c prov/api/engine_set.h \
	prov/api/eq.c prov/api/eq.h \
	prov/api/fabric.c prov/api/fabric.h \
	prov/api/getinfo.c prov/api/getinfo.h \
	prov/api/handle.c prov/api/handle.h \
	prov/api/message.c \
	prov/api/mr.c \
	prov/api/mr_desc.c prov/api/mr_desc.h \
	prov/api/network.c prov/api/network.h \
	prov/api/network_choice.c prov/api/network_choice.h \
	prov/api/nic.c prov/api/nic.h \
	prov/api/object.c prov/api/object.h \
	prov/api/offer.c prov/api/offer.h \
	prov/api/option.c \
	prov/api/passive.c prov/api/passive.h \
	prov/api/poll_set.c \
	prov/api/post.c \
	prov/api/provider.c \
	prov/api/remote_comm.c prov/api/remote_comm.h \
	prov/api/rma.c \
	prov/api/scalable.c \
	prov/api/shared_context.c \
	prov/api/trigger.c prov/api/trigger.h \
	prov/api/versions.h \
	prov/api/wait.c prov/api/wait.h \
	prov/api/wait_set.c \
	prov/api/wildcard.c prov/api/wildcard.h \
	prov/api/work.c
