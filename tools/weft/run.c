/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* weft run: gives a program the environment in which libfabric and MPI use weft. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/parse.h"
#include "base/path.h"
#include "weft/launch.h"
#include "weft/locate.h"
#include "weft/output.h"
#include "weft/secret.h"

#define NAME_LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_"

/*
 * Open MPI takes only its own variables to other hosts. Version 4 refuses mpirun's -x beside
 * mca_base_env_list, but not beside the list that it keeps for parameter files.
 */
#define FORWARD_OPEN_MPI_4 "OMPI_MCA_mca_base_env_list_internal"
#define FORWARD_OPEN_MPI_5 "PMIX_MCA_pmdl_ompi_include_envars"

/* These replace what is set: a site's default transport must not win without a word. */
static const char *const selection[][2] = {
	{"FI_PROVIDER", "weft"},	   {"OMPI_MCA_pml", "cm"},
	{"OMPI_MCA_mtl", "ofi"},	   {"OMPI_MCA_btl", "ofi,self"},
	{"OMPI_MCA_osc", "rdma,sm"}, /* only sm serves MPI_Win_allocate_shared() */
	{"OMPI_MCA_osc_rdma_btls", "ofi"}, {"MPIR_CVAR_CH4_NETMOD", "ofi"},
	{"I_MPI_OFI_PROVIDER", "weft"},	   {"SHMEM_OFI_PROVIDER", "weft"},
};

/* As in the choices of --link. */
static const char *const links[] = {"shm", "verbs", "tcp"};

static const char *trace_directory;
static uint64_t forced_link = UINT64_MAX;
static bool all_traffic;
static bool only_print;

/* As one word of the shell. */
static void print_quoted(const char *value)
{
	printf("'");
	while (*value) {
		size_t length = strcspn(value, "'");
		char *piece = format_text("%.*s", (int)length, value);

		if (isatty(STDOUT_FILENO))
			text_print(stdout, piece, 0);
		else
			printf("%s", piece);
		free(piece);
		for (value += length; *value == '\''; value++)
			printf("'\\''");
	}
	printf("'");
}

static void set_quietly(const char *name, const char *value)
{
	if (setenv(name, value, 1))
		exit(fail("cannot set %s: %s", name, strerror(errno)));
}

static void set(const char *name, const char *value)
{
	if (only_print) {
		printf("export %s=", name);
		print_quoted(value);
		printf("\n");
	}
	set_quietly(name, value);
}

static bool is_set(const char *name)
{
	const char *value = getenv(name);

	return value && *value;
}

static char *get(const char *name, const char *fallback)
{
	return format_text("%s", is_set(name) ? getenv(name) : fallback);
}

static void set_default(const char *name, const char *fallback)
{
	char *value = get(name, fallback);

	set(name, value);
	free(value);
}

static bool traced_by_variable(void)
{
	bool on = is_set("FI_WEFT_TRACE");

	if (on)
		parse_bool(getenv("FI_WEFT_TRACE"), &on);
	return on;
}

/*
 * Within a host, an MPI's own shared memory serves windows and collectives with plain loads and
 * stores, which no provider can match. It gives way only where the user wants to see weft at work.
 */
static void divide_traffic(void)
{
	bool all =
		all_traffic || trace_directory || traced_by_variable() || forced_link != UINT64_MAX;

	/* Open MPI's osc/sm has 100, and declines the windows that span hosts. */
	set("OMPI_MCA_osc_rdma_priority", all ? "101" : "99");
	if (all) {
		set_default("MPIR_CVAR_NOLOCAL", "1");
		set("I_MPI_FABRICS", "ofi");
	} else {
		/* MPICH then polls weft in few of the flushes that its shared memory serves. */
		set_default("MPIR_CVAR_CH4_RMA_ENABLE_DYNAMIC_AM_PROGRESS", "1");
	}
}

/* Adds an item to a list that lacks it. */
static void include(char **list, char separator, const char *item, size_t length)
{
	for (const char *at = *list; *at; at += *at == separator) {
		const char *end = strchrnul(at, separator);

		if ((size_t)(end - at) == length && !strncmp(at, item, length))
			return;
		at = end;
	}

	char *longer = format_text("%s%.*s%.*s", *list, **list != 0, &separator, (int)length, item);

	free(*list);
	*list = longer;
}

/* By name only, so that no secret appears on a command line. MPICH and Slurm forward everything. */
static void forward_to_other_hosts(void)
{
	char *names = get(FORWARD_OPEN_MPI_4, "");
	char *patterns = get(FORWARD_OPEN_MPI_5, "OMPI_*,OPAL_*");

	for (char **entry = environ; *entry; entry++) {
		size_t length = strspn(*entry, NAME_LETTERS);

		if (!strncmp(*entry, "FI_", 3) && (*entry)[length] == '=')
			include(&names, ';', *entry, length);
	}
	include(&patterns, ',', "FI_*", 4);
	set(FORWARD_OPEN_MPI_4, names);
	set(FORWARD_OPEN_MPI_5, patterns);
	free(names);
	free(patterns);
}

static bool make_directories(char *path)
{
	struct stat status;

	path_make_parents(path);
	if ((mkdir(path, 0777) && errno != EEXIST) || stat(path, &status))
		return false;
	errno = ENOTDIR;
	return S_ISDIR(status.st_mode) && !access(path, W_OK | X_OK);
}

/* The path is absolute, since ranks may start elsewhere. NULL after a message. */
static char *prepare_trace(void)
{
	char *here = trace_directory[0] == '/' ? NULL : getcwd(NULL, 0);
	char *path = format_text("%s%s%s", here ? here : "", here ? "/" : "", trace_directory);

	free(here);
	if (path[0] == '/' && (only_print || make_directories(path)))
		return path;
	notice("cannot write a trace into '%s': %s", path, strerror(errno));
	free(path);
	return NULL;
}

static int set_provider_path(void)
{
	char *path = locate_provider_path();

	if (!path)
		return fail("cannot find " PROVIDER_FILE " beside this command or in %s; "
			    "set FI_PROVIDER_PATH to its directory",
			    locate_installed_directory());
	set("FI_PROVIDER_PATH", path);
	free(path);
	return STATUS_SUCCESS;
}

/* By value, so that hosts need no shared home. Returns false after a message. */
static bool set_secret(void)
{
	char *path =
		is_set("FI_WEFT_AUTH_KEY") || is_set("FI_WEFT_SECRET") ? NULL : secret_locate();
	char secret[SECRET_SIZE];

	if (!path)
		return true;

	bool good = secret_read(path, secret);

	if (good)
		set_quietly("FI_WEFT_SECRET", secret);
	if (good && only_print) {
		printf("export FI_WEFT_SECRET=\"$(head -n 1 ");
		print_quoted(path);
		printf(")\"\n");
	}
	free(path);
	return good;
}

static int run(int count, char **words)
{
	if (!count && !only_print)
		return fail_usage(
			"name a command to run, as in: weft run -- mpirun -n 2 ./program");
	if (set_provider_path() || !set_secret())
		return STATUS_FAILURE;
	for (size_t i = 0; i < ARRAY_SIZE(selection); i++)
		set(selection[i][0], selection[i][1]);
	/* Otherwise Intel MPI's mpirun may run a script that replaces FI_PROVIDER_PATH. */
	set_default("I_MPI_OFI_LIBRARY_INTERNAL", "0");
	divide_traffic();
	if (forced_link != UINT64_MAX)
		set("FI_WEFT_LINKS", links[forced_link]);
	if (trace_directory) {
		char *path = prepare_trace();

		if (!path)
			return STATUS_FAILURE;
		set("FI_WEFT_TRACE", path);
		free(path);
	}
	forward_to_other_hosts();
	return only_print ? STATUS_SUCCESS : launch_replace(words);
}

static const struct command_option options[] = {
	{"link", 0, OPTION_CHOICE, &forced_link, "shm|verbs|tcp", .help = "use only this link"},
	{"trace", 0, OPTION_TEXT, &trace_directory, "DIR",
	 .help = "record a trace of every process in this directory"},
	{"all-traffic", 0, OPTION_FLAG, &all_traffic,
	 .help = "turn off the MPI's own shared memory, as --link and --trace do"},
	{"print", 0, OPTION_FLAG, &only_print,
	 .help = "show the variables as shell commands, and run nothing"},
	{0},
};

const struct command run_command = {
	.name = "run",
	.summary = "run a program, such as mpirun, so that it uses weft",
	.operands = "[--] COMMAND [ARGUMENT]...",
	.details = "Examples:\n"
		   "  weft run -- mpirun -n 4 ./program\n"
		   "  eval \"$(weft run --print)\"",
	.options = options,
	.wraps = true,
	.run = run,
};
