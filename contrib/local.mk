EXTRA_DIST += .clang-tidy .shellcheckrc contrib/build contrib/install-packages
EXTRA_DIST += contrib/cache.sh contrib/softroce/guest contrib/softroce/init \
	contrib/softroce/kernel contrib/softroce/run contrib/softroce/shell
EXTRA_DIST += .ci/run contrib/check contrib/stages.sh
EXTRA_DIST += contrib/demo
