/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Finds the provider that belongs with this command, in a build directory or under any prefix. */
#pragma once

#define PROVIDER_FILE "libweft-fi.so"

/*
 * A value for FI_PROVIDER_PATH under which libfabric finds weft: the present one if that does,
 * or else the present one and our directory. NULL if there is no provider. The caller frees it.
 */
char *locate_provider_path(void);
/* Where the provider should have been installed. */
const char *locate_installed_directory(void);
