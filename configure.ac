AC_INIT([loopscope], [0.1.0])
AC_CONFIG_SRCDIR([src/core/segment.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([1.16 foreign subdir-objects tar-ustar no-define -Wall -Wno-portability])
AM_SILENT_RULES([yes])
m4_ifndef([PKG_INSTALLDIR], [m4_fatal([pkg-config is missing; tools/setup installs it])])

AC_CANONICAL_HOST
AS_CASE([$host_os], [linux-gnu*], [],
    [AC_MSG_ERROR([loopscope needs Linux with glibc, not $host_os])])

AC_PROG_CC
: "${AR_FLAGS:=cr}" "${ARFLAGS:=cr}"
AC_SUBST([ARFLAGS])
AM_PROG_AR
LT_INIT([disable-static])
PKG_INSTALLDIR

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
WARN_CFLAGS="-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes"
AS_IF([test "$enable_werror" = yes], [WARN_CFLAGS="$WARN_CFLAGS -Werror"])
AC_SUBST([WARN_CFLAGS])

AC_ARG_ENABLE([node-probe],
    [AS_HELP_STRING([--disable-node-probe],
        [leave out the probe's code for Node: Node's phases are still timed, but not its JavaScript])],
    [], [enable_node_probe=yes])
AM_CONDITIONAL([NODE_PROBE], [test "$enable_node_probe" != no])
AM_COND_IF([NODE_PROBE], [], [AC_DEFINE([LS_NO_NODE_PROBE])])

# Everything is looked for before anything fails, so that one message names all that is missing.
missing=
dnl LS_MISSING(WHAT, WHERE-TO-GET-IT)
AC_DEFUN([LS_MISSING], [missing="$missing$as_nl  $1: $2"])
dnl LS_NEED_MODULE(VARIABLE, MODULE, DEBIAN-PACKAGE)
AC_DEFUN([LS_NEED_MODULE], [PKG_CHECK_MODULES([$1], [$2], [], [LS_MISSING([$2], [apt install $3])])])
dnl LS_NEED_BUNDLED(NPM-PACKAGE, FILE): a release tarball holds these, a checkout does not.
AC_DEFUN([LS_NEED_BUNDLED],
    [AS_IF([test ! -f "$srcdir/node_modules/$1/$2"], [LS_MISSING([$1], [npm ci, in $srcdir])])])

PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing: apt install pkg-config])])
LS_NEED_MODULE([UV], [libuv >= 1.44.2], [libuv1-dev])
LS_NEED_MODULE([SQLITE], [sqlite3 >= 3.37], [libsqlite3-dev])
LS_NEED_MODULE([MHD], [libmicrohttpd >= 0.9.71], [libmicrohttpd-dev])
LS_NEED_MODULE([JANSSON], [jansson >= 2.14], [libjansson-dev])
LS_NEED_MODULE([DW], [libdw], [libdw-dev])
LS_NEED_MODULE([ZLIB], [zlib], [zlib1g-dev])
LS_NEED_MODULE([SMARTCOLS], [smartcols], [libsmartcols-dev])
LS_NEED_MODULE([CURSES], [ncursesw], [libncurses-dev])
AC_CHECK_HEADER([uthash.h], [], [LS_MISSING([uthash], [apt install uthash-dev])])
AC_CHECK_HEADER([libiberty/demangle.h], [], [LS_MISSING([libiberty], [apt install libiberty-dev])])
LS_NEED_BUNDLED([uplot], [dist/uPlot.iife.min.js])
AM_COND_IF([NODE_PROBE], [LS_NEED_BUNDLED([node-api-headers], [include/node_api.h])])
AS_IF([test -n "$missing"],
    [AC_MSG_ERROR([these are missing. On Debian and Ubuntu, tools/setup installs them, or:$missing])])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [unit_tests=yes], [unit_tests="no (apt install libcmocka-dev)"])
AC_CHECK_PROGS([SCDOC], [scdoc])
AM_CONDITIONAL([MAN_PAGES], [test -n "$SCDOC"])
AM_COND_IF([MAN_PAGES], [man_pages=yes], [man_pages="no (apt install scdoc)"])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT

AC_MSG_RESULT([
$PACKAGE_STRING

  Platform:    $host
  Prefix:      $prefix
  Compiler:    $CC $CFLAGS
  Node probe:  $enable_node_probe
  Man pages:   $man_pages
  Unit tests:  $unit_tests
])
