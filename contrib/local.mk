EXTRA_DIST += .clang-tidy .shellcheckrc contrib/build contrib/install-packages
