/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The two ends of an FI_EP_MSG connection. */
#pragma once

#include "parts.h"

#define DATA_SIZE 96

/* One end: its node lends the domain. */
struct end {
	struct node *node;
	struct fid_eq *eq;
	struct fid_cq *cq;
	struct fid_ep *ep;
	struct fid_pep *listener;
	struct sockaddr_storage name; /* the listener's */
	size_t name_size;
};

struct event {
	struct fid *fid;
	struct fi_info *info;
	char data[DATA_SIZE];
};

struct fi_info *connection_info(void);
struct end end_open(void);
void open_active(struct end *end, struct fi_info *info);
void open_passive(struct end *end);
struct end server_open(void);
struct event await_event(struct end *end, uint32_t type, struct fid *fid, size_t data_size);
struct fi_eq_err_entry await_refusal(struct end *client);
struct fi_info *end_dial(struct end *client, struct end *server);
void end_answer(struct end *client, struct end *server);
void end_join(struct end *client, struct end *server);
void check_name(struct fid_ep *ep, bool of_peer, const struct end *listener);
void end_transfer(struct end *from, struct end *to, size_t size);
