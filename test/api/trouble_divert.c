/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Rewrites entries of the loaded provider's offset table. Unlike a function of the same name in
 * this program, that leaves libfabric, the sanitizers and the test itself alone.
 */
#include "trouble.h"

#include <dlfcn.h>
#include <link.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

/* NOLINTBEGIN(performance-no-int-to-ptr) */

static struct link_map *provider(void)
{
	struct link_map *map;

	fi_freeinfo(info_get(NULL));
	check_ok(dlinfo(dlopen(NULL, RTLD_LAZY), RTLD_DI_LINKMAP, &map));
	while (map && !strstr(map->l_name, "libweft-fi"))
		map = map->l_next;
	check(map);
	return map;
}

/* The loader has already added the base to the addresses among these. */
static uintptr_t dynamic_value(const struct link_map *map, long tag)
{
	for (const Elf64_Dyn *entry = map->l_ld; entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry->d_un.d_val;
	return 0;
}

static void **find_entry(const char *function)
{
	static const long tables[][2] = {{DT_RELA, DT_RELASZ}, {DT_JMPREL, DT_PLTRELSZ}};
	const struct link_map *map = provider();
	const Elf64_Sym *symbols = (void *)dynamic_value(map, DT_SYMTAB);
	const char *names = (void *)dynamic_value(map, DT_STRTAB);

	check(symbols && names);
	for (size_t table = 0; table < COUNT_OF(tables); table++) {
		const Elf64_Rela *entries = (void *)dynamic_value(map, tables[table][0]);
		size_t count = dynamic_value(map, tables[table][1]) / sizeof(*entries);

		for (size_t i = 0; entries && i < count; i++)
			if (!strcmp(names + symbols[ELF64_R_SYM(entries[i].r_info)].st_name,
				    function))
				return (void **)(map->l_addr + entries[i].r_offset);
	}
	return NULL;
}

void divert(const char *function, void *replacement)
{
	uintptr_t page = sysconf(_SC_PAGESIZE);
	void **entry = find_entry(function);

	/* The compiler decides, for one, between malloc and calloc. */
	if (!entry)
		return;
	check_ok(mprotect((void *)((uintptr_t)entry & -page), page, PROT_READ | PROT_WRITE));
	*entry = replacement;
}

/* NOLINTEND(performance-no-int-to-ptr) */

void *undiverted(const char *function)
{
	void *library = dlopen(provider()->l_name, RTLD_LAZY | RTLD_NOLOAD);
	void *found = dlsym(library, function);

	check_ok(dlclose(library));
	check(found);
	return found;
}

void run_under(const char *profile, void (*body)(struct process *, long), long argument)
{
	char *library;

	only_on_verbs();
	check(asprintf(&library, "%s/../test/verbs-link/.libs/libtraits.so",
		       getenv("FI_PROVIDER_PATH")) > 0);
	setenv("LD_PRELOAD", library, 1);
	setenv("WEFT_TEST_PROFILE", profile, 1);
	setenv("ASAN_OPTIONS", "verify_asan_link_order=0 intercept_tls_get_addr=0", 1);
	free(library);
	process_join(process_start(body, argument));
}

struct census *find_census(void)
{
	struct census *found = dlsym(RTLD_DEFAULT, "census");

	if (!found)
		fail("libtraits.so is not loaded");
	return found;
}
