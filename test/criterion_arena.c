/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Lets Criterion start under ThreadSanitizer. Link it into every Criterion program.
 *
 * Criterion maps its arena at 0x200000000000 + (rand_r() << 24), and gives up after ten tries.
 * ThreadSanitizer reserves nearly all of that range, so the draws are steered to the part that it
 * leaves free, below where executables are loaded.
 */
#include <stdlib.h>

#include "base/compiler.h"

#if THREAD_SANITIZER && defined(__x86_64__)
__attribute__((visibility("default"))) int rand_r(unsigned int *seed)
{
	return 0x350000 + (int)(++*seed % 0x5000);
}
#endif
