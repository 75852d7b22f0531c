liblink_la_SOURCES += \
	prov/link/shm/attention.c prov/link/shm/attention.h \
	prov/link/shm/connection.c \
	prov/link/shm/greeting.c prov/link/shm/greeting.h \
	prov/link/shm/layout.h \
	prov/link/shm/listener.c \
	prov/link/shm/pulse.c prov/link/shm/pulse.h \
	prov/link/shm/ring.c prov/link/shm/ring.h \
	prov/link/shm/segment.c prov/link/shm/segment.h \
	prov/link/shm/shm.h \
	prov/link/shm/single_copy.c \
	prov/link/shm/type.c
