/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Draws the heat map, the histograms and the timeline. A shape's title is its tooltip. */
#include "weft/trace/charts.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "weft/output.h"
#include "weft/trace/html.h"

#define LABEL_WIDTH 96
#define LABEL_CHARACTERS 14
#define LINE_HEIGHT 14
#define MAP_SIZE 340.0
#define TIMELINE_WIDTH 1040.0
#define BARS_WIDTH 300.0
#define BARS_HEIGHT 110.0

static size_t processes_in_row(const struct trace *trace)
{
	return (trace->processes.count + CHART_ROWS_MAX - 1) / CHART_ROWS_MAX;
}

static size_t row_of(const struct trace *trace, const struct process *process)
{
	return process->index / processes_in_row(trace);
}

static size_t row_count(const struct trace *trace)
{
	return row_of(trace, trace->processes.items[trace->processes.count - 1]) + 1;
}

/* The row after the last stands for peers that left no trace. */
static const char *row_label(const struct trace *trace, size_t row)
{
	if (row == row_count(trace))
		return "untraced";
	return ((struct process *)trace->processes.items[row * processes_in_row(trace)])->label;
}

static void write_row_name(FILE *file, const struct trace *trace, size_t row)
{
	html_text(file, row_label(trace, row));
	if (processes_in_row(trace) > 1 && row < row_count(trace))
		print(file, " and those after it");
}

/* Labels as many rows, or columns, as there is room for. A long label keeps its end. */
static void write_labels(FILE *file, const struct trace *trace, size_t count, double pitch,
			 const char *transform, const char *anchor)
{
	print(file, "<g transform='%s' text-anchor='%s'>", transform, anchor);
	for (size_t row = 0; row < count; row += (size_t)ceil(LINE_HEIGHT / pitch)) {
		const char *label = row_label(trace, row);

		while (strlen(label) > LABEL_CHARACTERS || (*label & 0xc0) == 0x80)
			label++;
		print(file, "<text y='%.1f'>", ((double)row + 0.5) * pitch + 4);
		html_text(file, label);
		print(file, "</text>");
	}
	print(file, "</g>\n");
}

/* By the square root, so that light traffic shows beside heavy. */
static double shade(double value, double most)
{
	return 0.12 + 0.88 * sqrt(value / fmax(most, 1));
}

static void open_cell(FILE *file, const char *class, double x, double y, double width,
		      double height, double opacity)
{
	print(file,
	      "<rect class='%s' x='%.1f' y='%.1f' width='%.1f' height='%.1f' "
	      "opacity='%.2f'><title>",
	      class, x, y, width, height, opacity);
}

static void close_cell(FILE *file)
{
	print(file, "</title></rect>\n");
}

static void write_scale(FILE *file, double x, double y, double most)
{
	for (int i = 0; i < 4; i++) {
		double value = most / (1 << 2 * (3 - i));

		print(file,
		      "<rect class='ink' x='%.0f' y='%.0f' width='12' height='12' opacity='%.2f'/>"
		      "<text x='%.0f' y='%.0f'>%s</text>\n",
		      x + 84 * i, y, shade(value, most), x + 84 * i + 16, y + 10,
		      size_text(ceil(value)).text);
	}
}

struct heat {
	double bytes;
	uint64_t operations;
};

static void add_heat(struct heat *heat, uint64_t bytes, uint64_t operations, double *most)
{
	heat->bytes += (double)bytes;
	heat->operations += operations;
	*most = fmax(*most, heat->bytes);
}

void chart_heat_map(FILE *file, const struct summary *summary)
{
	const struct trace *trace = summary->trace;
	struct heat(*map)[CHART_ROWS_MAX + 1] = allocate(CHART_ROWS_MAX + 1, sizeof(*map));
	size_t size = row_count(trace);
	double most = 0;

	for (size_t i = 0; i < summary->traffic_count; i++) {
		const struct traffic *row = &summary->traffic[i];
		const struct endpoint *remote = row->peer->remote;
		size_t here = row_of(trace, traffic_process(row));
		size_t there = remote ? row_of(trace, remote->process) : row_count(trace);

		size = max_size(size, there + 1);
		add_heat(&map[here][there], row->bytes_sent + row->bytes_written,
			 row->messages_sent + row->writes + row->atomics, &most);
		add_heat(&map[there][here], row->bytes_read, row->reads, &most);
		if (!remote)
			add_heat(&map[there][here], row->bytes_received, row->messages_received,
				 &most);
	}

	double pitch = MAP_SIZE / (double)size;

	print(file, "<svg id='heat-map' viewBox='-%d -72 %.0f %.0f'>", LABEL_WIDTH,
	      LABEL_WIDTH + MAP_SIZE, MAP_SIZE + 100);
	print(file, "<rect class='ground' width='%.0f' height='%.0f'/>", MAP_SIZE, MAP_SIZE);
	write_labels(file, trace, size, pitch, "translate(-6)", "end");
	write_labels(file, trace, size, pitch, "rotate(-90) translate(6)", "start");
	for (size_t from = 0; from < size; from++) {
		for (size_t to = 0; to < size; to++) {
			const struct heat *heat = &map[from][to];

			if (!heat->operations)
				continue;
			open_cell(file, "ink", (double)to * pitch, (double)from * pitch, pitch - 1,
				  pitch - 1, shade(heat->bytes, most));
			write_row_name(file, trace, from);
			print(file, " to ");
			write_row_name(file, trace, to);
			print(file, ": %s in %" PRIu64, size_text(heat->bytes).text,
			      heat->operations);
			print(file, " operations");
			close_cell(file);
		}
	}
	write_scale(file, 0, MAP_SIZE + 10, most);
	print(file, "</svg>\n");
	free(map);
}

static double octave_start(size_t octave)
{
	return octave ? ldexp(1, (int)octave - 1) : 0;
}

void chart_histogram(FILE *file, const struct histogram *histogram,
		     struct quantity (*unit)(double value))
{
	uint64_t counts[HISTOGRAM_OCTAVES];
	size_t first = HISTOGRAM_OCTAVES - 1;
	size_t last = 0;
	uint64_t most = 1;

	histogram_octaves(histogram, counts);
	for (size_t i = 0; i < HISTOGRAM_OCTAVES; i++) {
		if (counts[i]) {
			first = min_size(first, i);
			last = i;
			most = max_size(most, counts[i]);
		}
	}

	double pitch = BARS_WIDTH / (double)max_size(last - first + 1, 8);

	print(file, "<svg class='histogram' viewBox='-44 -8 %.0f %.0f'>", BARS_WIDTH + 64,
	      BARS_HEIGHT + 28);
	print(file, "<rect class='ground' width='%.0f' height='%.0f'/>", BARS_WIDTH, BARS_HEIGHT);
	print(file, "<text x='-6' y='8' text-anchor='end'>%s</text>",
	      count_text((double)most).text);
	for (size_t i = first; i <= last; i++) {
		double x = (double)(i - first) * pitch;
		double height = fmax(BARS_HEIGHT * (double)counts[i] / (double)most, 1);

		if ((i - first) % (size_t)ceil(56 / pitch) == 0)
			print(file, "<text x='%.1f' y='%.0f' text-anchor='middle'>%s</text>", x,
			      BARS_HEIGHT + 16, unit(octave_start(i)).text);
		if (!counts[i])
			continue;
		open_cell(file, "ink", x, BARS_HEIGHT - height, pitch - 1, height, 0.85);
		print(file, "%" PRIu64 " from %s to under %s", counts[i],
		      unit(octave_start(i)).text, unit(octave_start(i + 1)).text);
		close_cell(file);
	}
	print(file, "</svg>\n");
}

struct timeline *timeline_open(const struct trace *trace)
{
	struct timeline *timeline = allocate(1, sizeof(*timeline));

	timeline->trace = trace;
	timeline->column_ns = trace->duration / TIMELINE_COLUMNS + 1;
	return timeline;
}

void timeline_add(struct timeline *timeline, const struct step *step)
{
	unsigned int type = step->event.type;
	struct timeline_cell *cell =
		&timeline->cells[row_of(timeline->trace, step->origin.process)][min_size(
			step->event.time / timeline->column_ns, TIMELINE_COLUMNS - 1)];

	if (type == TRACE_MESSAGE_OUT || (is_post(type) && step->operation->kind > KIND_RECEIVE)) {
		cell->operations++;
		cell->bytes += (double)step->event.size;
	}
	cell->troubles +=
		type == TRACE_STALL_BEGIN || type == TRACE_ERROR || type == TRACE_CONNECTION_BREAK;
	cell->later_marks += type == TRACE_MARK && ++timeline->marks > MARKS_KEPT;
}

static void write_timeline_cell(FILE *file, const struct timeline *timeline, size_t row,
				size_t column, double pitch, double most)
{
	const struct timeline_cell *cell = &timeline->cells[row][column];
	double width = TIMELINE_WIDTH / TIMELINE_COLUMNS;

	if (cell->operations) {
		open_cell(file, "ink", (double)column * width, (double)row * pitch, width,
			  pitch - 1, shade(cell->bytes, most));
		write_row_name(file, timeline->trace, row);
		print(file, " at %s: %s in %" PRIu64 " operations",
		      duration_text((double)(column * timeline->column_ns)).text,
		      size_text(cell->bytes).text, cell->operations);
		close_cell(file);
	}
	if (cell->troubles) {
		open_cell(file, "trouble", (double)column * width, ((double)row + 0.75) * pitch - 1,
			  width, pitch / 4, 1);
		print(file, "%" PRIu64 " stalls, errors or broken connections", cell->troubles);
		close_cell(file);
	}
	if (cell->later_marks) {
		open_cell(file, "mark", (double)column * width, (double)row * pitch, 3, pitch - 1,
			  1);
		print(file, "%" PRIu64 " marks", cell->later_marks);
		close_cell(file);
	}
}

void chart_timeline(FILE *file, const struct timeline *timeline, const struct summary *summary)
{
	const struct trace *trace = timeline->trace;
	size_t rows = row_count(trace);
	double pitch = fmax(fmin(320.0 / (double)rows, 20), 6);
	double height = pitch * (double)rows;
	double span = (double)timeline->column_ns * TIMELINE_COLUMNS;
	double most = 0;

	for (size_t row = 0; row < rows; row++)
		for (size_t column = 0; column < TIMELINE_COLUMNS; column++)
			most = fmax(most, timeline->cells[row][column].bytes);
	print(file, "<svg id='timeline' viewBox='-%d -4 %.0f %.0f'>", LABEL_WIDTH,
	      LABEL_WIDTH + TIMELINE_WIDTH + 28, height + 48);
	print(file, "<rect class='ground' width='%.0f' height='%.0f'/>", TIMELINE_WIDTH, height);
	write_labels(file, trace, rows, pitch, "translate(-6)", "end");
	for (size_t row = 0; row < rows; row++)
		for (size_t column = 0; column < TIMELINE_COLUMNS; column++)
			write_timeline_cell(file, timeline, row, column, pitch, most);
	vector_for_each (&summary->marks, struct mark, mark) {
		open_cell(file, "mark", TIMELINE_WIDTH * fmin((double)mark->time / span, 1) - 1.5,
			  (double)row_of(trace, mark->process) * pitch, 3, pitch - 1, 1);
		html_text(file, mark->text);
		close_cell(file);
	}
	for (int i = 0; i <= 8; i++)
		print(file, "<text x='%.0f' y='%.0f' text-anchor='middle'>%s</text>",
		      TIMELINE_WIDTH * i / 8, height + 16, duration_text(span * i / 8).text);
	write_scale(file, 0, height + 28, most);
	print(file, "</svg>\n");
}
