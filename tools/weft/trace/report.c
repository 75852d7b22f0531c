/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Lays out the report: one page, with no script and nothing to fetch. */
#include <stdlib.h>
#include <string.h>

#include "weft/output.h"
#include "weft/trace/charts.h"
#include "weft/trace/html.h"
#include "weft/trace/tables.h"
#include "weft/trace/views.h"

static const char head[] =
	"<!DOCTYPE html>\n<html lang='en'><head><meta charset='utf-8'>\n"
	"<meta http-equiv='Content-Security-Policy' "
	"content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	"<meta name='viewport' content='width=device-width'>\n<title>weft trace</title>\n<style>\n"
	":root { color-scheme: light dark; --page: #fff; --text: #1c2430; --faint: #5c6675;\n"
	"  --ground: #f2f4f7; --ink: #1756a9; --trouble: #d13b2e; --mark: #e69a00 }\n"
	"@media (prefers-color-scheme: dark) { :root { --page: #14181f; --text: #e4e8ee;\n"
	"  --faint: #9aa5b4; --ground: #1f252f; --ink: #6db0ff; --trouble: #ff6b5e } }\n"
	"body { font: 14px/1.45 system-ui, sans-serif; max-width: 1180px; margin: 20px auto;\n"
	"  padding: 0 20px; background: var(--page); color: var(--text) }\n"
	"h1 { font-size: 22px; margin: 0 } h2 { font-size: 15px; margin: 18px 0 2px }\n"
	"p { margin: 0 0 6px; color: var(--faint) } .warning { color: var(--trouble) }\n"
	".charts { display: flex; flex-wrap: wrap; gap: 0 28px; align-items: start }\n"
	".map { flex: 0 1 430px } .histograms { flex: 1 1 320px; display: grid; gap: 0 12px;\n"
	"  grid-template-columns: repeat(auto-fill, minmax(300px, 1fr)) }\n"
	"svg { width: 100%; font-size: 11px; overflow: visible } text { fill: var(--faint) }\n"
	".ground { fill: var(--ground) } .ink { fill: var(--ink) } .mark { fill: var(--mark) }\n"
	".trouble { fill: var(--trouble) } rect.ink:hover { stroke: var(--text) }\n"
	".finding { margin: 8px 0; padding: 8px 12px; background: var(--ground);\n"
	"  border-left: 4px solid var(--trouble) } .finding p { margin: 0 }\n"
	".clear { border-color: var(--ink) } td { white-space: nowrap }\n"
	".table { overflow-x: auto }\n"
	"table { border-collapse: collapse; font-variant-numeric: tabular-nums }\n"
	"th, td { padding: 2px 12px; text-align: left } .r { text-align: right }\n"
	"th { color: var(--faint); font-weight: 500 }\n"
	"tr:nth-child(even) { background: var(--ground) }\n"
	"</style></head><body>\n<h1>weft trace</h1>\n";

struct report {
	struct summary *summary;
	struct timeline *timeline;
};

static bool add_step(const struct step *step, void *argument)
{
	struct report *report = argument;

	timeline_add(report->timeline, step);
	return summary_add(step, report->summary);
}

static void write_table(const struct table *table, void *argument)
{
	FILE *file = argument;
	size_t columns = strlen(table->sides);

	print(file, "<h2>%s</h2>\n<div class='table'><table>\n", table->title);
	for (size_t i = 0; i < table->count; i++) {
		print(file, "%s<t%c%s>", i % columns ? "" : "\n<tr>", i < columns ? 'h' : 'd',
		      table->sides[i % columns] == 'r' ? " class='r'" : "");
		html_text(file, table->cells[i]);
	}
	print(file, "\n</table></div>\n");
	if (table->omitted)
		print(file, "<p>and %zu more, which weft trace summary --json lists</p>\n",
		      table->omitted);
}

static void write_histogram(FILE *file, const char *what, const char *of,
			    const struct histogram *histogram,
			    struct quantity (*unit)(double value))
{
	if (!histogram->count)
		return;
	print(file, "<div><h2>%s %s</h2><p>median %s, 99%% within %s</p>\n", what, of,
	      unit((double)histogram_percentile(histogram, 50)).text,
	      unit((double)histogram_percentile(histogram, 99)).text);
	chart_histogram(file, histogram, unit);
	print(file, "</div>\n");
}

static void write_histograms(FILE *file, const struct summary *summary)
{
	for (size_t kind = 0; kind < KIND_COUNT; kind++)
		if (kind != KIND_RECEIVE)
			write_histogram(file, "Size of each", kind_names[kind],
					&summary->kinds[kind].sizes, size_text);
	for (unsigned int link = FI_WEFT_LINK_SHM; link < TRACE_LINK_COUNT; link++)
		write_histogram(file, "Latency over", trace_link_name(link),
				&summary->latencies[link], duration_text);
	for (size_t kind = 0; kind < KIND_COUNT; kind++)
		write_histogram(file, "Time to complete each", kind_names[kind],
				&summary->kinds[kind].durations, duration_text);
}

static void write_findings(FILE *file, const struct summary *summary)
{
	vector_for_each (&summary->findings, struct trace_finding, finding) {
		print(file, "<div class='finding'><strong>");
		html_text(file, finding->culprit->label);
		print(file, "</strong>");
		html_text(file, finding->text + strlen(finding->culprit->label));
		print(file, "<p>%s</p></div>\n", finding->remedy ? finding->remedy : "");
	}
	if (!summary->findings.count) {
		char *line = findings_all_clear(summary);

		print(file, "<div class='finding clear'>%s</div>\n", line);
		free(line);
	}
}

static void write_page(FILE *file, const struct report *report)
{
	const struct summary *summary = report->summary;
	char *headline = summary_headline(summary);

	print(file, "%s", head);
	write_findings(file, summary);
	print(file, "<p>%s</p>\n", headline);
	free(headline);
	if (summary->trace->warnings.count) {
		print(file, "<p class='warning'>");
		html_text(file, summary->trace->warnings.items[0]);
		if (summary->trace->warnings.count > 1)
			print(file, " (and %zu more warnings)", summary->trace->warnings.count - 1);
		print(file, "</p>\n");
	}
	print(file, "<div class='charts'><div class='map'><h2>Traffic between processes</h2>\n"
		    "<p>bytes from each row to each column</p>\n");
	chart_heat_map(file, summary);
	print(file, "</div><div class='histograms'>\n");
	write_histograms(file, summary);
	print(file,
	      "</div></div>\n<h2>Timeline</h2>\n<p>bytes sent, written or read in each %s; "
	      "red for stalls and errors, amber for marks</p>\n",
	      duration_text((double)report->timeline->column_ns).text);
	chart_timeline(file, report->timeline, summary);
	summary_tables(summary, write_table, file);
	print(file, "</body></html>\n");
}

bool trace_report(struct trace *trace, FILE *file)
{
	struct report report = {summary_open(trace), timeline_open(trace)};
	bool played = trace_replay(trace, add_step, &report);

	if (played) {
		summary_finish(report.summary);
		write_page(file, &report);
	}
	summary_close(report.summary);
	free(report.timeline);
	return played;
}
