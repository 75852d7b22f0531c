libproto_la_SOURCES += \
	prov/proto/rma/exposure.c prov/proto/rma/exposure.h \
	prov/proto/rma/grant.c prov/proto/rma/grant.h \
	prov/proto/rma/initiator.c prov/proto/rma/initiator.h \
	prov/proto/rma/key.h \
	prov/proto/rma/round.c prov/proto/rma/round.h \
	prov/proto/rma/rdma.c prov/proto/rma/rdma.h \
	prov/proto/rma/rkeys.c prov/proto/rma/rkeys.h \
	prov/proto/rma/target.c prov/proto/rma/target.h \
	prov/proto/rma/target_access.h prov/proto/rma/target_copy.c prov/proto/rma/target_notice.c \
	prov/proto/rma/window.c prov/proto/rma/window.h
