/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What the suites of failures share: a peer to harm, the provider's log, and ways to cause trouble.
 */
#pragma once

#include "transfer.h"

/* ---- A peer in another process (trouble_server.c) ---- */

/* Too long to be sent before a receive has matched it. */
#define RENDEZVOUS_SIZE (on_verbs() ? 40 * KIB : on_tcp() ? 516 * KIB : 260 * KIB)
#define SERVER_SIZE RENDEZVOUS_SIZE

/* The server's node, as one client node sees it. Its region has SERVER_SIZE bytes. */
struct server {
	struct process *process;
	struct node *client;
	fi_addr_t address;
	struct remote remote;
	struct sockaddr_storage name;
};

/* A process's body: serves until it is dismissed or killed. Port 0 takes any. */
void serve(struct process *parent, long port);
/* What a server calls on server_act(). */
extern void (*server_action)(void);
/* For a process that has reached serve(), or will. */
struct server server_meet(struct process *process, struct node *client);
/* Has a patterned message echoed. Returns 0, or the positive error of the send. */
int server_echo(const struct server *server, size_t size, uint64_t seed);
/* A first echo under a short FI_WEFT_TIMEOUT, which a busy machine may take several dials for. */
void server_reach(const struct server *server);
/* Messages, writes and reads of each protocol, and an atomic, all with checked results. */
void server_exercise(const struct server *server);
/* Returns at once. */
void server_act(const struct server *server);
/* The server closes everything and exits, and must have passed. */
void server_dismiss(const struct server *server);

/* ---- The process and its provider (trouble.c) ---- */

/* Makes a system call fail with EPERM, in all threads of this process and for good. */
void refuse_call(long call);

/*
 * Before anything is opened: gives the test and its children an address or a job of their own, so
 * that no other test's endpoint can take the name of one that has died. Nothing times out.
 */
void trouble_begin(void);
/* So many rounds: on shm, on verbs, and in the long form on each. */
size_t rounds_of(size_t shm, size_t verbs, size_t long_shm, size_t long_verbs);
uint16_t port_of(const struct sockaddr_storage *name);
/* A node at that port; 0 takes any. */
struct node *node_open_at(long port, struct options options);
/* Under manual progress, the service thread takes over no sooner than this after a poll. */
#define MANUAL_TAKEOVER 0.1
/* Keeps polling for so long. */
void poll_for(double seconds);

/* Collects the provider's warnings from now on, and forgets earlier ones. */
void log_capture(void);
bool log_has(const char *text);
#define check_log(text) check_log_at(__FILE__, __LINE__, text)
void check_log_at(const char *file, int line, const char *text);

struct holdings {
	size_t descriptors;
	size_t mappings; /* of the provider's shared memory */
	size_t pinned;
};

struct holdings holdings_now(void);
/* Waits until the process holds no more than that. */
void await_holdings(struct holdings before);

/* ---- The provider's own calls (trouble_divert.c) ---- */

/* Makes the provider, and nothing else in the process, call the replacement. Before any node. */
void divert(const char *function, void *replacement);
/* The function that the provider would have called. */
void *undiverted(const char *function);
/* Runs a body in a process that has test/verbs-link's library between it and the device. */
void run_under(const char *profile, void (*body)(struct process *, long), long argument);
/* What that library has counted. */
struct census *find_census(void);
