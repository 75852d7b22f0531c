liblink_la_SOURCES += \
	prov/link/verbs/mr/cache.c \
	prov/link/verbs/mr/rdma.c \
	prov/link/verbs/mr/registration.c prov/link/verbs/mr/registration.h
