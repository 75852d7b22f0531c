/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The endpoint under test, and the input as a script. There is no service thread: its tasks run
 * when the script says so. Every buffer is a heap block that lasts exactly as long as its
 * operation.
 */
#pragma once

#include "core/event_queue.h"
#include "proto/connect/dial.h"
#include "proto/state/wire.h"

#define require(condition) ((condition) ? (void)0 : violate(__FILE__, __LINE__, #condition))
_Noreturn void violate(const char *file, int line, const char *condition);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* ---- The input (script.c). Beyond its end, all is zero. ---- */

void script_open(const uint8_t *data, size_t size);
bool script_has_more(void);
uint8_t script_byte(void);
uint16_t script_word(void);
/* Mostly short, and on either side of each change of protocol. */
size_t script_length(void);
/* Changes a few of the bytes. */
void script_patch(void *bytes, size_t length);
/* Composes a frame that is often nearly valid. Returns a block of exactly that length. */
uint8_t *script_frame(size_t *length);

/* ---- The service thread's stand-in (tasks.c) ---- */

/* Runs each task that watches a descriptor. */
void tasks_run(void);

/* ---- The endpoint (subject.c) ---- */

struct subject {
	struct domain *domain;
	struct station *station;
	struct engine *engine;
	struct event_queue events;
	struct fid fid;
	/* On an IP address that only this process uses. */
	struct address address;
	struct address peer_address;
};

extern struct subject subject;

void subject_open(enum fi_ep_type type, bool single_copy);
/* One step of the application: a post, a poll, a cancellation, or a change of a region. */
void subject_act(void);
void subject_poll(void);
/* As if every pause and time limit had run out. */
void subject_pass_time(void);
/* Once no peer is left: each operation must complete. */
void subject_settle(void);
/* After everything else that the input opened, since it checks that no descriptor is left. */
void subject_close(void);
/* What a peer at peer_address would say. */
struct hello subject_hello(void);

/* ---- A peer that is only a link (puppet.c) ---- */

/* Connects it to the subject. */
struct shm_connection *puppet_open(void);
void puppet_drain(void);
/* Hangs up, and closes the subject: with "early", before that has noticed. */
void puppet_close(bool early);
