liblink_la_SOURCES += \
	prov/link/verbs/mr/cache.c \
	prov/link/verbs/mr/loan.c \
	prov/link/verbs/mr/lookup.c \
	prov/link/verbs/mr/rdma.c \
	prov/link/verbs/mr/registration.c prov/link/verbs/mr/registration.h \
	prov/link/verbs/mr/window.c prov/link/verbs/mr/window.h
