AC_PREREQ([2.69])
AC_INIT([weft], [1.0.0])
AC_CONFIG_SRCDIR([prov/base/list.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall])
AM_SILENT_RULES([yes])

AS_CASE([$prefix$exec_prefix$bindir$libdir], [*" "*], [AC_MSG_ERROR(m4_normalize([
	Libtool cannot install into a path with a space. Install elsewhere, and move the result.]))])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static pic-only])

PKG_CHECK_MODULES([FABRIC], [libfabric >= 1.17])
PKG_CHECK_MODULES([VERBS], [libibverbs librdmacm])
PKG_CHECK_MODULES([NETTLE], [nettle >= 3.3])
PKG_CHECK_MODULES([CRITERION], [criterion], [criterion=yes], [criterion=no])
AM_CONDITIONAL([HAVE_CRITERION], [test "$criterion" = yes])

# libpfm is loaded only when an event needs it, and is never linked.
AC_CHECK_HEADERS([perfmon/pfmlib_perf_event.h])
AC_SEARCH_LIBS([dlopen], [dl])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR], [-Werror])])

AC_ARG_ENABLE([assertions],
	[AS_HELP_STRING([--enable-assertions], [check the provider's own invariants])])
AS_IF([test "$enable_assertions" != yes], [AC_SUBST([ASSERTIONS], [-DNDEBUG])])

AC_ARG_ENABLE([trace-points],
	[AS_HELP_STRING([--disable-trace-points], [compile the provider's trace points out])])
AS_IF([test "$enable_trace_points" = no],
	[AC_DEFINE([WEFT_NO_TRACE_POINTS], [1], [Define to compile the trace points out.])])

AC_CONFIG_FILES([Makefile contrib/weft.pc contrib/weft.spec])
AC_OUTPUT
