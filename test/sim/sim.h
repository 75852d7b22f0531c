/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * A deterministic simulation: two endpoints of the real protocol, in one thread, over a scripted
 * link and on a virtual clock. A seed decides all that they do and all that befalls them.
 */
#pragma once

#include "base/service.h"
#include "link/link.h"
#include "proto/proto.h"

#define SIDES 2
#define SIM_RAILS 3
#define SIM_INTERFACES (SIM_RAILS + 2)

/* ---- The seed, the clock and the service thread (world.c) ---- */

/* From 0 to below the limit. */
uint32_t draw(uint32_t limit);
bool one_in(uint32_t count);

/* Runs a task that is due or readable; with "wait", the next to fall due. False if none. */
bool world_serve(bool wait);
/* kind is one word: hang, order, bytes, completion or contract. */
_Noreturn PRINTF_LIKE(2, 3) void fail(const char *kind, const char *format, ...);
/* Tells what happens, under --verbose. */
#define narrate(...) (verbose ? tell(__VA_ARGS__) : (void)0)
PRINTF_LIKE(1, 2) void tell(const char *format, ...);
extern bool verbose;

/* ---- The link (link.c, and transport.c for what is in flight) ---- */

/* Draws the links' traits and capacities, and the network. */
void link_reset(void);
bool link_is_readable(int descriptor);
/* Moves one thing along one wire. False if nothing can move. */
bool link_step(void);
/* The transport fails under an open connection, if there is one. */
void link_cut(void);
/* Whether a write may have to end in FI_ECONNABORTED. */
bool link_loses_writes(void);
void link_check_closed(void);

/* ---- The two hosts' interfaces (network.c) ---- */

/* Returns how many. The first has the side's name. */
size_t network_describe(int side, struct interface_attributes interfaces[SIM_INTERFACES]);
/* Silences an interface, removes its adapter, or mends it. */
void network_disturb(int side);
void network_mend(void);
/* Whether packets pass between two interfaces. */
bool network_connects(int side, int own, int remote);

/* ---- Registered memory, and the process's pages (memory.c) ---- */

/* Draws the size of windows, and fills in the calls that concern registrations. */
void memory_reset(struct link_rdma *rdma);
/* Whether the device's adapter lets a peer do that. If so, "remote" becomes the bytes' address. */
bool memory_allows(struct link_device *device, struct transfer *transfer);
/* The adapter has gone, with its registrations. */
void memory_lose(struct link_device *device);
void memory_check_released(void);
/* Writes that an adapter has taken become visible (transport.c). */
void transport_land_writes(void);

/* ---- The applications, and what they must see (plan.c, application.c, reference.c) ---- */

/* Draws the operations, and opens both endpoints. */
void applications_open(void);
/* Posts a side's next operation or receive, if it has one that may go. */
bool application_post(int side);
bool application_receive(int side);
/* Cancels one of a side's operations. */
void application_cancel(int side);
/* As a receiver would pause it, after more messages than a schedule has. */
void application_pause(int side, bool paused);
/* Refreshes a region, or closes one. */
void application_disturb(int side);
void application_poll(int side);
/* Leaves progress to the service thread. */
void application_sleep(int side);
/* Checks the completions that have come. Returns whether there were any. */
bool applications_collect(void);
bool applications_are_done(void);
/* Whether both sides know of a path that works. */
bool applications_have_a_path(void);
/* Checks the memory, and closes. */
void applications_close(void);
