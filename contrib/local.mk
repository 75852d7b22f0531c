pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = contrib/weft.pc

EXTRA_DIST += .ci/run .clang-tidy .shellcheckrc \
	contrib/build contrib/cache.sh contrib/check contrib/demo contrib/install-packages \
	contrib/package contrib/rails contrib/stages.sh \
	contrib/debian/control contrib/debian/copyright contrib/debian/rules \
	contrib/debian/source/format \
	contrib/softroce/guest contrib/softroce/init contrib/softroce/kernel contrib/softroce/run \
	contrib/softroce/shell
include contrib/comparison/local.mk
