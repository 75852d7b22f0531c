/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * The verbs link: RC queue pairs over one CQ and, if there is one, an SRQ. link.h says what each
 * call does.
 *
 * A connection has one queue pair for life. It numbers its packets and keeps each until it is known
 * to have arrived, so that after LINK_BROKEN it can hand the others back.
 */
#pragma once

#include "link/link.h"

extern const struct link_type verbs_link_type;
extern const struct link_rdma verbs_rdma;

int verbs_device_open(const struct address *address, struct link_device *first,
		      struct link_device **opened);
void verbs_device_close(struct link_device *base);
void verbs_device_set_dscp(struct link_device *base, uint8_t dscp);

int verbs_listener_open(const struct address *address, struct link_listener **opened);
void verbs_listener_close(struct link_listener *base);
struct link_connreq *verbs_listener_next(struct link_listener *base);
void verbs_reject(struct link_connreq *stranger, const void *answer);

/* Pins the buffers, so the protocol waits with it until its first verbs connection. */
int verbs_link_open(struct link_device *base, struct trace_subject subject, struct link **opened);
void verbs_link_close(struct link *base);
/* A LINK_BROKEN waits, with the descriptor readable, until frames and results have been taken. */
bool verbs_next_event(struct link *base, struct link_event *event);
bool verbs_arm(struct link *base);
bool verbs_poll(struct link *base);
bool verbs_peek(struct link *base, struct frame *frame);
void verbs_consume(struct link *base);
void verbs_push(struct link *base);

int verbs_connection_open(struct link *base, void *owner, struct trace_subject subject,
			  struct connection **opened);
void verbs_connection_close(struct connection *connection);
int verbs_dial(struct connection *connection, const struct address *from, const struct address *to,
	       const void *words);
bool verbs_holds_dial(struct connection *connection);
int verbs_prepare(struct connection *connection);
int verbs_accept(struct connection *connection, struct link_connreq *stranger, const void *answer);
void verbs_disconnect(struct connection *connection, bool gently);
uint64_t verbs_cursor(struct connection *connection);
bool verbs_settle(struct connection *connection, uint64_t cursor);
bool verbs_next_unarrived(struct connection *connection, struct frame *frame);
/* Posts an empty write, unless a signalled work request is outstanding: a dead peer fails either.
 */
void verbs_probe(struct connection *connection);
void verbs_nudge(struct connection *connection);
bool verbs_drained(struct connection *connection);
/* After NULL, a completion or an event comes when it is worth trying again. */
void *verbs_reserve(struct connection *connection, size_t length);
bool verbs_commit(struct connection *connection, size_t length, bool more);

/* From pinned user pages, or else through a buffer. */
size_t verbs_transfer(struct connection *connection, const struct transfer *transfer);
bool verbs_next_result(struct link *base, struct transfer_result *result);
