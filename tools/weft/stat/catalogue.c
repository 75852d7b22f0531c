/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tries each generic event, and asks libpfm for the CPU's own. */
#include "weft/stat/catalogue.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "trace/pmu_event.h"
#include "weft/json.h"
#include "weft/output.h"

struct catalogue {
	FILE *file;
	struct json *json; /* NULL for text */
	size_t models;
};

static int try_name(const char *name, struct pmu_event *event)
{
	struct pmu_failure failure;

	return pmu_event_find(event, name, strlen(name), &failure);
}

static const char *availability(const char *name)
{
	struct pmu_event event;

	switch (try_name(name, &event)) {
	case 0:
		return event.narrowed ? "user space only" : "available";
	case -EPERM:
		return "not in FI_WEFT_PMU_ALLOW";
	case -EACCES:
		return "no permission";
	default:
		return "not on this machine";
	}
}

static void write_event(struct catalogue *catalogue, const char *name, const char *key,
			const char *text)
{
	if (!catalogue->json) {
		print(catalogue->file, "  %-26s %s\n", name, text);
		return;
	}
	json_open_object(catalogue->json, NULL);
	json_text(catalogue->json, "name", name);
	json_text(catalogue->json, key, text);
	json_close_object(catalogue->json);
}

static void write_native_event(void *catalogue, const char *model, const char *name,
			       const char *description)
{
	char *full_name = format_text("%s::%s", model, name);

	write_event(catalogue, full_name, "description", description ? description : "");
	free(full_name);
}

static void write_model(void *context, const struct pmu_native_model *model)
{
	struct catalogue *catalogue = context;
	struct json *json = catalogue->json;

	catalogue->models++;
	if (!json) {
		print(catalogue->file, "  %s: %d general, %d fixed\n", model->description,
		      model->general_counters, model->fixed_counters);
		return;
	}
	json_open_object(json, NULL);
	json_text(json, "model", model->description);
	json_signed(json, "general", model->general_counters);
	json_signed(json, "fixed", model->fixed_counters);
	json_close_object(json);
}

static void begin_section(struct catalogue *catalogue, const char *key, const char *title)
{
	if (catalogue->json)
		json_open_array(catalogue->json, key);
	else
		print(catalogue->file, "%s%s:%s\n", colour(catalogue->file, COLOUR_BOLD), title,
		      colour(catalogue->file, COLOUR_RESET));
}

static void end_section(struct catalogue *catalogue)
{
	if (catalogue->json)
		json_close_array(catalogue->json);
}

void catalogue_write(FILE *file, bool as_json)
{
	struct json json = {.file = file};
	struct catalogue catalogue = {file, as_json ? &json : NULL, 0};
	struct pmu_event cycles;
	/* libpfm goes by the CPU's model, and a virtual machine may hide the model's counters. */
	bool hardware = try_name("cycles", &cycles) != -ENODEV;

	if (as_json)
		json_open_object(&json, NULL);
	begin_section(&catalogue, "counters", "Hardware counters");
	if (!hardware)
		write_model(&catalogue, &(struct pmu_native_model){.description = "none"});
	else
		pmu_native_visit(&(struct pmu_native_visitor){write_model, NULL, &catalogue});
	if (!catalogue.models && !as_json)
		print(file, "  unknown: libpfm4 is missing, or does not know this CPU\n");
	end_section(&catalogue);

	begin_section(&catalogue, "events", "Events");
	for (size_t i = 0; pmu_generic_name(i); i++)
		write_event(&catalogue, pmu_generic_name(i), "status",
			    availability(pmu_generic_name(i)));
	if (hardware)
		pmu_native_visit(
			&(struct pmu_native_visitor){NULL, write_native_event, &catalogue});
	end_section(&catalogue);
	if (as_json)
		json_close_object(&json);
}
