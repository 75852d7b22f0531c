/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The user's secret, which keeps other users out of a job on the network. */
#pragma once

#include <stdbool.h>

#define SECRET_SIZE 257

/* The file that holds it, made if it is missing. NULL after a message. The caller frees it. */
char *secret_locate(void);
/* The file's first line. Returns false after a message, if the file is not the user's alone. */
bool secret_read(const char *path, char secret[SECRET_SIZE]);
