# Each directory of tests has its own list, included here. contrib/check runs them all.
EXTRA_DIST += test/tap.sh
include test/api/local.mk
