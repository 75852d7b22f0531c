liblink_la_SOURCES += \
	prov/link/tcp/backlog.c prov/link/tcp/backlog.h \
	prov/link/tcp/bell.c \
	prov/link/tcp/connection.c \
	prov/link/tcp/dial.c \
	prov/link/tcp/link.c \
	prov/link/tcp/listener.c \
	prov/link/tcp/receive.c \
	prov/link/tcp/replay.c prov/link/tcp/replay.h \
	prov/link/tcp/send.c \
	prov/link/tcp/socket.c prov/link/tcp/socket.h \
	prov/link/tcp/state.h \
	prov/link/tcp/tcp.h \
	prov/link/tcp/type.c \
	prov/link/tcp/wire.h
EXTRA_DIST += docs/tcp.md
