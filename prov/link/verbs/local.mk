liblink_la_SOURCES += \
	prov/link/verbs/adapter.c \
	prov/link/verbs/buffer.c \
	prov/link/verbs/connection.c \
	prov/link/verbs/context.c \
	prov/link/verbs/cq.c \
	prov/link/verbs/device.c prov/link/verbs/device.h \
	prov/link/verbs/dial.c \
	prov/link/verbs/event.c \
	prov/link/verbs/link.c \
	prov/link/verbs/listener.c \
	prov/link/verbs/parts.h \
	prov/link/verbs/post.c \
	prov/link/verbs/qp.c \
	prov/link/verbs/queues.c \
	prov/link/verbs/receive.c \
	prov/link/verbs/retire.c \
	prov/link/verbs/send.c \
	prov/link/verbs/settle.c \
	prov/link/verbs/state.h \
	prov/link/verbs/transfer.c \
	prov/link/verbs/type.c \
	prov/link/verbs/verbs.h

include prov/link/verbs/mr/local.mk
