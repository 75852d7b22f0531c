/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_endpoint(3): endpoints, their contexts, and the contexts that they share. */
#pragma once

#include "api/handle.h"
#include "api/versions.h"

/* An engine, and the objects that are bound to it. */
struct context {
	struct endpoint *endpoint;
	struct engine *engine;
	struct bindings bindings;
	struct handle *handles[SIDES]; /* the same for both, unless the endpoint is scalable */
	/* These two are set under the trigger mutex as well, which is all that triggers hold. */
	struct api_cq *queues[SIDES];
	struct api_cntr *counters[COUNTER_ROLES];
	bool selective[SIDES];
	bool enabled[SIDES];
	struct list shared_node; /* among the receivers of a shared context */
	bool running;		 /* the engine has been enabled */
	bool received_early;	 /* a receive was posted before it was enabled */
};

struct endpoint {
	struct handle handle;
	struct list node; /* in the domain */
	enum fi_ep_type type;
	struct fi_info *info;
	struct station *station;
	bool shares_name; /* it may connect, and nobody has set or read its name yet */
	struct api_av *av;
	struct api_eq *eq;
	struct shared_receive *shared_receive;
	struct connreq *connreq; /* that it was opened to accept */
	struct address peer;	 /* once it has connected or accepted */
	size_t min_multi_receive;
	size_t size_cuts[SIZE_OPTIONS]; /* how far fi_setopt() has lowered each limit */
	pthread_mutex_t
		closing_mutex; /* lets one side open or close at a time; before the domain's */
	size_t counts[SIDES];
	size_t context_count;
	struct context contexts[];
};

struct shared_receive {
	struct handle handle;
	struct inbox *inbox;
	user_count users;
	struct list receivers; /* the enabled contexts, under the domain's trigger mutex */
	bool directed;
	bool selective; /* as the receive queue of the endpoint that was last enabled or bound */
	size_t min_multi_receive;
};

/* What fi_setopt() changes. */
#define MIN_MULTI_RECEIVE 64

int endpoint_open(struct fid_domain *domain, struct fi_info *info, struct fid_ep **result,
		  void *context);
int endpoint_open_scalable(struct fid_domain *domain, struct fi_info *info, struct fid_ep **result,
			   void *context);
int endpoint_open_transmit(struct fid_ep *scalable, int index, struct fi_tx_attr *attributes,
			   struct fid_ep **result, void *context);
int endpoint_open_receive(struct fid_ep *scalable, int index, struct fi_rx_attr *attributes,
			  struct fid_ep **result, void *context);
void endpoints_forget_address(struct api_av *av, size_t index);
/* The info's key, or else the domain's. */
void endpoint_choose_key(const struct fi_info *info, const struct fi_info *fallback,
			 struct station_attributes *attributes);
/* fi_control(), on any handle of an endpoint but an alias. */
int endpoint_control(struct fid *fid, int command, void *argument);

/* These four need the domain's mutex. */
/* Gives one that shares its name a station for that callee, or with NULL one of its own. */
int endpoint_settle_name(struct endpoint *endpoint, const struct address *callee);
int context_open(struct endpoint *endpoint, size_t index);
void context_attach(struct context *context, enum side side, struct handle *handle,
		    uint64_t defaults);
/* Returns its engine, if any. That may take long to close, so the caller drops the mutex first. */
struct engine *context_detach(struct context *context);

/* fi_ep_bind(), on any handle of an endpoint but an alias. */
int binding_add(struct fid *fid, struct fid *other, uint64_t flags);
/* These need the domain's mutex. */
int binding_enable(struct handle *handle);
/* Tells the engine what is bound now. */
void binding_update(struct context *context);
void binding_remove_side(struct context *context, enum side side);

int shared_transmit_open(struct fid_domain *domain, struct fi_tx_attr *attributes,
			 struct fid_stx **result, void *context);
int shared_receive_open(struct fid_domain *domain, struct fi_rx_attr *attributes,
			struct fid_ep **result, void *context);
/* fi_ep_bind() of either, with the domain's mutex held. */
int shared_context_bind(struct endpoint *endpoint, struct fid *fid);
/* Around the time in which a context's receive side is enabled, with the domain's mutex held. */
void shared_receive_join(struct context *context);
void shared_receive_leave(struct context *context);
/* Where a receive that met no message is reported, or NULL. With the trigger mutex held. */
struct context *shared_receive_home(struct shared_receive *shared);

/* For all its contexts, with the domain's mutex held. */
void option_set_min_multi_receive(struct endpoint *endpoint, size_t size);

static inline struct shared_receive *shared_receive_of(struct handle *handle)
{
	return container_of(handle->original, struct shared_receive, handle);
}
