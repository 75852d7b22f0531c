/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The one reader of the process's mappings. */
#pragma once

#include "memory/range.h"

/* By what can happen to its pages without a call on the mapping itself. */
enum mapping_kind {
	MAPPING_PRIVATE, /* anonymous, perhaps in huge pages: nothing */
	MAPPING_SHARED,	 /* anonymous: they can be replaced through another mapping */
	MAPPING_FILE,	 /* that too, and truncation makes them raise SIGBUS */
};

struct mapping {
	struct range range;
	enum mapping_kind kind;
	bool readable;
	bool writable;
};

/* False if nothing is mapped at the address. */
bool mapping_find(uintptr_t address, struct mapping *mapping);
/* Before Linux 6.11, mapping_find() takes time in proportion to the number of mappings. */
bool mapping_find_is_quick(void);
/* For frequent callers, since opening costs more than asking: a descriptor, or -1 to do without. */
int mapping_open(void);
bool mapping_find_in(int maps, uintptr_t address, struct mapping *mapping);
