# One non-recursive build. Each directory lists its own files in a local.mk.

ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -include config.h -I$(srcdir)/include -I$(srcdir)/prov \
	-I$(srcdir)/tools $(ASSERTIONS) $(FABRIC_CFLAGS) $(VERBS_CFLAGS) $(NETTLE_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -fvisibility=hidden -fno-plt \
	-Wall -Wextra -Wshadow -Wmissing-prototypes -Wno-unused-parameter $(WERROR)

bin_PROGRAMS =
check_PROGRAMS =
check_LTLIBRARIES =
noinst_LTLIBRARIES =
dist_man_MANS = man/fi_weft.7
CLEANFILES =
EXTRA_DIST = autogen.sh .clang-format .gitignore NEWS.md docs/architecture.md docs/protocol.md

include prov/base/local.mk
include prov/trace/local.mk
include prov/memory/local.mk
include prov/link/local.mk
include prov/core/local.mk
include prov/proto/local.mk
include prov/api/local.mk
include tools/weft/local.mk
include test/local.mk
include contrib/local.mk

# "all" runs a make of its own, which must not build a library at the same time as this one.
.PHONY: check-programs
check-programs: all
	$(MAKE) $(AM_MAKEFLAGS) $(check_LTLIBRARIES) $(check_PROGRAMS)
