/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The weft provider's extensions: record pools, trace events and statistics. See fi_ext_weft(3). */
#ifndef FI_EXT_WEFT_H
#define FI_EXT_WEFT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Names for fi_open_ops() on a fabric, a domain or an endpoint. */
#define FI_WEFT_POOL_OPS "weft_pool_v1"
#define FI_WEFT_TRACE_OPS "weft_trace_v1"
#define FI_WEFT_STATISTICS_OPS "weft_statistics_v1"

/* What a write does when all of its thread's buffers are full. */
enum fi_weft_pool_policy {
	FI_WEFT_POOL_BLOCK,
	FI_WEFT_POOL_DROP,
	FI_WEFT_POOL_OVERWRITE,
};

struct fi_weft_pool;

struct fi_weft_pool_attr {
	size_t record_size;
	size_t buffer_size;
	size_t buffer_count;   /* for each writing thread: at least 2, or 0 for 4 */
	size_t pointer_offset; /* where a record keeps the pointer to its payload */
	enum fi_weft_pool_policy policy;
	unsigned int flush_milliseconds; /* 0: only when asked */
	void (*callback)(const void *records, size_t count, void *argument);
	void *argument;
};

struct fi_weft_pool_ops {
	size_t size;
	int (*open)(const struct fi_weft_pool_attr *attr, struct fi_weft_pool **pool);
	int (*close)(struct fi_weft_pool *pool);
	int (*write)(struct fi_weft_pool *pool, const void *record);
	int (*write_payload)(struct fi_weft_pool *pool, const void *record, const void *payload,
			     size_t length);
	int (*flush)(struct fi_weft_pool *pool);
	uint64_t (*lost)(struct fi_weft_pool *pool);
};

enum fi_weft_link {
	FI_WEFT_LINK_NONE,
	FI_WEFT_LINK_SHM,
	FI_WEFT_LINK_VERBS,
	FI_WEFT_LINK_TCP,
};

#define FI_WEFT_MARK_MAX 1024

struct fi_weft_event {
	uint64_t time; /* nanoseconds of CLOCK_MONOTONIC */
	union {
		uint64_t operation;
		const char *text; /* of a mark: "size" bytes and a NUL */
	};
	uint64_t tag;
	uint64_t size;
	uint32_t peer;
	uint16_t endpoint;
	uint8_t link;
	uint8_t type;
	uint32_t number;
	uint32_t thread;
};

typedef void fi_weft_subscriber(const struct fi_weft_event *events, size_t count, void *argument);

struct fi_weft_trace_ops {
	size_t size;
	int (*mark)(const char *text);
	int (*subscribe)(fi_weft_subscriber *callback, void *argument);
	int (*unsubscribe)(fi_weft_subscriber *callback, void *argument);
	int (*flush)(void);
	uint64_t (*lost)(void);
	const char *(*event_name)(unsigned int type);
};

struct fi_weft_statistics {
	const char *endpoint_name;
	const char *peer_name; /* NULL in the row of an endpoint's totals */
	uint32_t peer;
	uint16_t endpoint;
	uint8_t link;
	size_t count;
	const char *const *names;
	const uint64_t *values;
};

typedef void fi_weft_statistics_visitor(const struct fi_weft_statistics *row, void *argument);

struct fi_weft_statistics_ops {
	size_t size;
	int (*read)(fi_weft_statistics_visitor *visit, void *argument);
};

#ifdef __cplusplus
}
#endif

#endif
