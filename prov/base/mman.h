/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* <sys/mman.h>, with the advice of Linux 5.14 that glibc names only from 2.35 on. */
#pragma once

#include <sys/mman.h>

#ifndef MADV_POPULATE_READ
#define MADV_POPULATE_READ 22
#define MADV_POPULATE_WRITE 23
#endif
