noinst_LTLIBRARIES += libproto.la
libproto_la_LIBADD = $(NETTLE_LIBS)
libproto_la_SOURCES = \
	prov/proto/async.c prov/proto/async.h \
	prov/proto/domain.c \
	prov/proto/engine.c \
	prov/proto/post.c prov/proto/post.h \
	prov/proto/proto.h \
	prov/proto/regions.c \
	prov/proto/worker.c prov/proto/worker.h \
	prov/proto/message/arrival.c prov/proto/message/arrival.h \
	prov/proto/message/budget.c prov/proto/message/budget.h \
	prov/proto/message/pending.c prov/proto/message/pending.h \
	prov/proto/message/receive.c prov/proto/message/receive.h \
	prov/proto/message/receive_post.c prov/proto/message/receive_post.h \
	prov/proto/message/rendezvous_receive.c prov/proto/message/rendezvous_receive.h \
	prov/proto/message/rendezvous_send.c prov/proto/message/rendezvous_send.h \
	prov/proto/message/send.c prov/proto/message/send.h \
	prov/proto/message/unexpected.c prov/proto/message/unexpected.h \
	prov/proto/progress/dispatch.c prov/proto/progress/dispatch.h \
	prov/proto/progress/nudge.c prov/proto/progress/nudge.h \
	prov/proto/progress/output.c prov/proto/progress/output.h \
	prov/proto/progress/pace.c prov/proto/progress/pace.h \
	prov/proto/progress/poll.c prov/proto/progress/poll.h \
	prov/proto/state/context.c \
	prov/proto/state/domain.h \
	prov/proto/state/engine.h \
	prov/proto/state/inbox.c prov/proto/state/inbox.h \
	prov/proto/state/peer.c prov/proto/state/peer.h \
	prov/proto/state/reply.c prov/proto/state/reply.h \
	prov/proto/state/report.h \
	prov/proto/state/request.c prov/proto/state/request.h prov/proto/state/request_ends.h \
	prov/proto/state/rma.h \
	prov/proto/state/session.h \
	prov/proto/state/station.h \
	prov/proto/state/stream.c prov/proto/state/stream.h \
	prov/proto/state/wake.c prov/proto/state/wake.h \
	prov/proto/state/wire.h \
	prov/proto/state/wire_handshake.h \
	prov/proto/state/wire_head.h \
	prov/proto/state/wire_paths.h \
	prov/proto/state/wire_rma.h \
	prov/proto/state/worker.h

include prov/proto/connect/local.mk
include prov/proto/lane/local.mk
include prov/proto/rma/local.mk
