noinst_LTLIBRARIES += libproto.la
libproto_la_SOURCES = \
	prov/proto/access.c prov/proto/access.h \
	prov/proto/admit.c \
	prov/proto/arrival.c \
	prov/proto/attendance.c prov/proto/attendance.h \
	prov/proto/call.c prov/proto/call.h \
	prov/proto/dial.c \
	prov/proto/dispatch.c prov/proto/dispatch.h \
	prov/proto/domain.c prov/proto/domain.h \
	prov/proto/engine.c prov/proto/engine.h \
	prov/proto/exposure.c prov/proto/exposure.h \
	prov/proto/inbox.c prov/proto/inbox.h \
	prov/proto/keys.c prov/proto/keys.h \
	prov/proto/linger.c prov/proto/linger.h \
	prov/proto/message.c prov/proto/message.h \
	prov/proto/native.c prov/proto/native.h \
	prov/proto/offer.c prov/proto/offer.h \
	prov/proto/output.c prov/proto/output.h \
	prov/proto/peer.c prov/proto/peer.h \
	prov/proto/progress.c prov/proto/progress.h \
	prov/proto/proto.h \
	prov/proto/pull.c prov/proto/pull.h \
	prov/proto/receive.c prov/proto/receive.h \
	prov/proto/receive_post.c \
	prov/proto/reply.c prov/proto/reply.h \
	prov/proto/report.h \
	prov/proto/request.c prov/proto/request.h \
	prov/proto/send.c prov/proto/send.h \
	prov/proto/session.c prov/proto/session.h \
	prov/proto/station.c prov/proto/station.h \
	prov/proto/target.c prov/proto/target.h \
	prov/proto/wire.h
