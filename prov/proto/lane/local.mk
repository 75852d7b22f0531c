EXTRA_DIST += docs/paths.md
libproto_la_SOURCES += \
	prov/proto/lane/lane.c prov/proto/lane/lane.h \
	prov/proto/lane/lanes.h \
	prov/proto/lane/news.c prov/proto/lane/news.h \
	prov/proto/lane/path.c prov/proto/lane/path.h \
	prov/proto/lane/resend.c prov/proto/lane/resend.h \
	prov/proto/lane/silence.c prov/proto/lane/silence.h \
	prov/proto/lane/stripe.c prov/proto/lane/stripe.h
