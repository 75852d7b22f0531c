/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Gives the trace reader any bytes. A second copy of the magic number begins a second file. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "weft/output.h"
#include "weft/trace/open.h"
#include "weft/trace/summary.h"
#include "weft/trace/views.h"

#define FILES_MAX 3

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool summarize(struct trace *trace, FILE *file)
{
	struct summary *summary = summary_open(trace);
	bool played = trace_replay(trace, summary_add, summary);

	summary_finish(summary);
	summary_print(summary, file);
	summary_print_json(summary, file);
	summary_close(summary);
	return played;
}

static bool check(struct trace *trace, FILE *file)
{
	return trace_check(trace, true, file);
}

/* Whatever the input, no view may write a control character. */
static bool run_view(bool (*view)(struct trace *trace, FILE *file), char **paths)
{
	struct trace trace;
	char *text = NULL;
	size_t length = 0;
	FILE *file = open_memstream(&text, &length);
	bool opened = trace_open(&trace, paths);

	if (opened)
		view(&trace, file);
	trace_free(&trace);
	fclose(file);
	if (strlen(text) != length || strpbrk(text, "\a\b\r\033"))
		abort();
	free(text);
	return opened;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *paths[FILES_MAX + 1] = {0};
	int descriptors[FILES_MAX];
	size_t count = 0;

	for (; size && count < FILES_MAX; count++) {
		const uint8_t *next = memmem(data + 1, size - 1, TRACE_MAGIC, strlen(TRACE_MAGIC));
		size_t length = next ? (size_t)(next - data) : size;

		descriptors[count] = memfd_create("trace", 0);
		if (write(descriptors[count], data, length) != (ssize_t)length)
			abort();
		paths[count] = format_text("/proc/self/fd/%d", descriptors[count]);
		data += length;
		size -= length;
	}
	if (run_view(check, paths)) {
		run_view(summarize, paths);
		run_view(trace_export, paths);
		run_view(trace_report, paths);
	}
	while (count--) {
		close(descriptors[count]);
		free(paths[count]);
	}
	return 0;
}
