libproto_la_SOURCES += \
	prov/proto/connect/admit.c prov/proto/connect/admit.h \
	prov/proto/connect/auth.c prov/proto/connect/auth.h \
	prov/proto/connect/call.c prov/proto/connect/call.h \
	prov/proto/connect/caller.h \
	prov/proto/connect/dial.c prov/proto/connect/dial.h \
	prov/proto/connect/failover.c prov/proto/connect/failover.h \
	prov/proto/connect/lane_listener.c prov/proto/connect/lane_listener.h \
	prov/proto/connect/join.c prov/proto/connect/join.h \
	prov/proto/connect/linger.c prov/proto/connect/linger.h \
	prov/proto/connect/listen.c prov/proto/connect/listen.h \
	prov/proto/connect/search.c prov/proto/connect/search.h \
	prov/proto/connect/session.c prov/proto/connect/session.h \
	prov/proto/connect/setback.c prov/proto/connect/setback.h \
	prov/proto/connect/station.c prov/proto/connect/station.h
