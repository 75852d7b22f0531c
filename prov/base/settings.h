/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The FI_WEFT_* settings: one list gives their fields, names, defaults and help. */
#pragma once

#include "base/compiler.h"

/* X(name, kind, default, choices, help) */
#define SETTINGS(X)                                                                                \
	X(links, CHOICES, "shm,verbs,keyed-tcp", "shm|verbs|tcp|keyed-tcp",                        \
	  "The links that endpoints may use; keyed-tcp is tcp for those with a key or a secret")   \
	X(devices, TEXT, "", "",                                                                   \
	  "The RDMA devices and interfaces to use, separated by commas; with ^ first, those not "  \
	  "to use")                                                                                \
	X(rails, COUNT, "8", "", "The most RDMA ports that one transfer is striped over")          \
	X(traffic_class, TEXT, "", "",                                                             \
	  "The traffic class of RDMA packets, from 0 to 255; unset, the host's default for RoCE, " \
	  "or else 106")                                                                           \
	X(ack_timeout, DURATION, "0", "",                                                          \
	  "How long an adapter waits for an acknowledgement before it sends again; 0 is the "      \
	  "path's, up to 0.27 s")                                                                  \
	X(secret, TEXT, "", "",                                                                    \
	  "The user's secret, which guards the network links of endpoints without an auth key")    \
	X(auth_key, TEXT, "", "",                                                                  \
	  "A secret that peers must share, where the application gives none")                      \
	X(timeout, DURATION, "30s", "", "How long a silent host is waited for; 0 is for ever")     \
	X(linger, DURATION, "10s", "",                                                             \
	  "How long closing an endpoint may take to deliver what was sent")                        \
	X(unexpected_limit, SIZE, "256M", "",                                                      \
	  "Memory for the payloads of an endpoint's unmatched messages")                           \
	X(single_copy, BOOL, "yes", "",                                                            \
	  "Copy large same-host transfers straight between processes")                             \
	X(pin_cache, SIZE, "1G", "",                                                               \
	  "The most idle memory to keep registered; 0 turns the cache off")                        \
	X(trace, TEXT, "", "", "A directory to write a trace into")                                \
	X(trace_mode, CHOICE, "stream", "stream|flight", "Keep every event, or only the latest")   \
	X(trace_size, SIZE, "16M", "", "The size of a flight recording")                           \
	X(pmu, TEXT, "", "", "Performance counters to record in the trace, separated by commas")   \
	X(pmu_allow, TEXT, "", "",                                                                 \
	  "The only performance counters that may be opened, besides cycles")

enum {
	SETTING_LINK_SHM = 1,
	SETTING_LINK_VERBS = 2,
	SETTING_LINK_TCP = 4,
	SETTING_LINK_KEYED_TCP = 8
};
enum {
	SETTING_TRACE_STREAM,
	SETTING_TRACE_FLIGHT
};

enum setting_kind {
	SETTING_BOOL,
	SETTING_COUNT,	  /* at least 1 */
	SETTING_SIZE,	  /* bytes */
	SETTING_DURATION, /* nanoseconds */
	SETTING_CHOICE,	  /* a position among the choices */
	SETTING_CHOICES,  /* a bit for each position */
	SETTING_TEXT,	  /* never NULL; empty when unset */
};

#define SETTING_TYPE_BOOL bool
#define SETTING_TYPE_COUNT uint64_t
#define SETTING_TYPE_SIZE uint64_t
#define SETTING_TYPE_DURATION uint64_t
#define SETTING_TYPE_CHOICE uint64_t
#define SETTING_TYPE_CHOICES uint64_t
#define SETTING_TYPE_TEXT const char *

struct settings {
#define X(name, kind, ...) SETTING_TYPE_##kind name;
	SETTINGS(X)
#undef X
};

struct setting {
	const char *name; /* lower case, without the prefix */
	enum setting_kind kind;
	const char *fallback;
	const char *choices;
	const char *help;
	size_t offset;
};

#define SETTING_TEXT_MAX 96

extern struct settings settings;
/* Ends with an entry that has no name. */
extern const struct setting setting_list[];

struct fi_provider;

/*
 * Fills "settings". The provider passes itself, to define and read them through libfabric; a
 * program passes NULL, to read the environment. A bad value gives a warning and the default.
 */
void settings_load(struct fi_provider *provider);
bool setting_parse(const struct setting *setting, const char *text, struct settings *into);
/* Both return text: FI_WEFT_NAME, and what a valid value looks like. */
const char *setting_variable(const struct setting *setting, char text[SETTING_TEXT_MAX]);
const char *setting_syntax(const struct setting *setting, char text[SETTING_TEXT_MAX]);
