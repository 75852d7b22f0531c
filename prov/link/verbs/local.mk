liblink_la_SOURCES += prov/link/verbs/verbs.h prov/link/verbs/pin.h prov/link/watch.h
