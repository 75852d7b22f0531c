/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Checks that libfabric finds the provider, and says which versions are in use. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>

#include <rdma/fabric.h>

#include "base/parse.h"
#include "weft/doctor/checks.h"
#include "weft/doctor/errand.h"
#include "weft/doctor/finding.h"
#include "weft/locate.h"
#include "weft/output.h"

#define TOPIC "provider"

struct sighting {
	uint32_t version;
	char path[PATH_MAX];
};

static int find_loaded(struct dl_phdr_info *library, size_t size, void *state)
{
	struct sighting *sighting = state;

	if (!strstr(library->dlpi_name, PROVIDER_FILE))
		return 0;
	snprintf(sighting->path, sizeof(sighting->path), "%s", library->dlpi_name);
	return 1;
}

/* libfabric keeps the loader's complaint to its log. */
static void explain_absence(void)
{
	const char *path = getenv("FI_PROVIDER_PATH");
	char *directories = format_text("%s", path ? path + (*path == '@') : "");
	char *rest = directories;

	for (const char *directory; (directory = strsep(&rest, ":"));) {
		char *file = format_text("%s/" PROVIDER_FILE, directory);

		if (*directory && !dlopen(file, RTLD_NOW))
			notice("%s", dlerror());
		free(file);
	}
	free(directories);
}

static bool look(void *state)
{
	struct sighting *sighting = state;
	struct fi_info *all = NULL;
	bool found = false;

	fi_getinfo(FI_VERSION(1, 17), NULL, NULL, FI_PROV_ATTR_ONLY, NULL, &all);
	for (const struct fi_info *info = all; info && !found; info = info->next) {
		found = !strcmp(info->fabric_attr->prov_name, "weft");
		sighting->version = info->fabric_attr->prov_version;
	}
	fi_freeinfo(all);
	if (found)
		dl_iterate_phdr(find_loaded, sighting);
	else
		explain_absence();
	return found;
}

static void check_selection(void)
{
	static const char remedy[] = "start programs with 'weft run', or set FI_PROVIDER=weft";
	const char *filter = getenv("FI_PROVIDER");

	if (!filter || !*filter)
		finding(FINDING_NOTE, TOPIC, remedy,
			"FI_PROVIDER is not set, so programs may choose another provider");
	else if (!filter_admits(filter, "weft"))
		finding(FINDING_PROBLEM, TOPIC, remedy, "FI_PROVIDER=%s leaves weft out", filter);
	setenv("FI_PROVIDER", "weft", 1);
}

static void report_version(const struct sighting *sighting)
{
	char *version =
		format_text("%u.%u.", FI_MAJOR(sighting->version), FI_MINOR(sighting->version));
	int length = (int)strlen(version) - 1;

	if (!strncmp(version, PACKAGE_VERSION, strlen(version)))
		finding_ok(TOPIC, "weft %.*s, from %s", length, version, sighting->path);
	else
		finding(FINDING_WARNING, TOPIC, "remove the other copy, or change FI_PROVIDER_PATH",
			"weft %.*s, from %s, does not match this command, which "
			"is " PACKAGE_VERSION,
			length, version, sighting->path);
	free(version);
}

static bool look_with_help(struct errand *errand)
{
	char *path = locate_provider_path();

	if (!path) {
		finding(FINDING_PROBLEM, TOPIC,
			"install weft, or set FI_PROVIDER_PATH to the directory of " PROVIDER_FILE,
			"libfabric does not find weft, and there is no " PROVIDER_FILE " in %s",
			locate_installed_directory());
		return false;
	}
	setenv("FI_PROVIDER_PATH", path, 1);

	bool found = errand_run(errand);
	char *remedy =
		format_text("start programs with 'weft run', or set FI_PROVIDER_PATH=%s", path);

	if (found)
		finding(FINDING_WARNING, TOPIC, remedy, "libfabric does not find weft by itself");
	else
		finding(FINDING_PROBLEM, TOPIC,
			"install what is missing, or build weft again on this system; "
			"FI_LOG_LEVEL=info shows more",
			"libfabric cannot load weft from %s: %s", path, errand->said);
	free(remedy);
	free(path);
	return found;
}

bool check_provider(uint64_t timeout)
{
	struct sighting sighting = {0};
	struct errand errand = {look, &sighting, sizeof(sighting), .timeout = timeout};
	uint32_t version = fi_version();
	Dl_info library = {0};

	dladdr(dlsym(RTLD_DEFAULT, "fi_version"), &library);
	finding_ok("libfabric", "version %u.%u, from %s", FI_MAJOR(version), FI_MINOR(version),
		   library.dli_fname ? library.dli_fname : "this program");
	check_selection();
	if (!errand_run(&errand) && !look_with_help(&errand))
		return false;
	report_version(&sighting);
	return true;
}
