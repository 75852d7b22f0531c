/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Listens for connections, and keeps each request until it is answered. */
#include "api/passive.h"

#include <rdma/fi_cm.h>

#include "api/endpoint.h"
#include "api/wildcard.h"
#include "proto/connect/caller.h"

struct passive {
	struct fid_pep pep;
	struct list node;
	struct api_fabric *fabric;
	struct fi_info *info;
	struct network network;	 /* has the name, once it listens */
	struct station *station; /* NULL once an endpoint has taken it over */
	struct wildcard others;	 /* its stations on the other addresses */
	struct api_eq *eq;
	pid_t opener;
	bool wildcard; /* it was asked for all addresses */
	bool listening;
};

/* Handles outlive their objects in infos, so they are looked up here rather than followed. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct list passives = LIST_INITIALIZER(passives);
static struct list connreqs = LIST_INITIALIZER(connreqs);

static void forget_in_child(void)
{
	pthread_mutex_init(&mutex, NULL);
	list_init(&passives);
	list_init(&connreqs);
}

static void register_fork_handlers(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

static void lock_handles(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_fork_handlers);
	pthread_mutex_lock(&mutex);
}

static void unlock_handles(void)
{
	pthread_mutex_unlock(&mutex);
}

static struct passive *passive_of(struct fid *fid)
{
	return container_of(fid, struct passive, pep.fid);
}

static struct connreq *find_connreq(const struct fid *handle)
{
	list_for_each (&connreqs, struct connreq, connreq, node)
		if (&connreq->fid == handle)
			return connreq;
	return NULL;
}

/* With the mutex held. */
static void reject(struct connreq *connreq, const void *data, size_t length)
{
	if (connreq->caller)
		caller_reject(connreq->caller, data, length);
	connreq->caller = NULL;
	if (!connreq->held) {
		list_remove(&connreq->node);
		free(connreq);
	}
}

static int reject_handle(const struct fid *handle, const void *data, size_t length)
{
	lock_handles();

	struct connreq *connreq = find_connreq(handle);
	bool waits = connreq && connreq->caller;

	if (waits)
		reject(connreq, data, length);
	unlock_handles();
	return waits ? 0 : log_error(-FI_EINVAL, "the handle is no request that waits");
}

static int connreq_close(struct fid *fid)
{
	return reject_handle(fid, NULL, 0);
}

static struct fi_ops connreq_fid_ops = OBJECT_OPS(connreq_close, UNSUPPORTED, UNSUPPORTED);

static const struct network *network_at(const struct passive *passive, const struct address *name)
{
	const struct network *other = wildcard_find(&passive->others, name);

	return other ? other : &passive->network;
}

static bool open_connreq(struct passive *passive, struct event *event)
{
	struct connreq *connreq = object_allocate(sizeof(*connreq), "a request");
	const struct network *network = network_at(passive, caller_listener(event->caller));

	if (!connreq)
		return false;
	*connreq = (struct connreq){.fid = {FI_CLASS_CONNREQ, NULL, &connreq_fid_ops},
				    .fabric = passive->fabric,
				    .caller = event->caller,
				    .from = event->from,
				    .listener = network->address,
				    .rdma = network->rdma};
	lock_handles();
	list_append(&connreqs, &connreq->node);
	unlock_handles();
	event->context = &connreq->fid;
	return true;
}

/* The one that the request came in on. It may have been rejected since it was peeked at. */
static const struct network *network_of_request(struct passive *passive, const struct fid *handle)
{
	lock_handles();

	const struct connreq *connreq = find_connreq(handle);
	const struct network *network =
		connreq ? network_at(passive, &connreq->listener) : &passive->network;

	unlock_handles();
	return network;
}

static bool replace_name(char **name, const char *text)
{
	free(*name);
	*name = strdup(text);
	return *name;
}

/* An event that is peeked at keeps its request in "context". */
struct fi_info *connreq_describe(struct event *event)
{
	struct passive *passive = passive_of(event->fid);

	if (!event->context && !open_connreq(passive, event))
		return NULL;

	const struct network *network = network_of_request(passive, event->context);
	struct fi_info *info = fi_dupinfo(passive->info);

	if (!info || !network_store(&network->address, &info->src_addr, &info->src_addrlen) ||
	    !network_store(&event->from, &info->dest_addr, &info->dest_addrlen) ||
	    (info->fabric_attr && !replace_name(&info->fabric_attr->name, network->fabric)) ||
	    (info->domain_attr && !replace_name(&info->domain_attr->name, network->domain))) {
		fi_freeinfo(info);
		return log_error(NULL, "out of memory for a request's info");
	}
	info->handle = event->context;
	return info;
}

void connreq_withdraw(struct event *event)
{
	if (!event->context)
		caller_reject(event->caller, NULL, 0);
}

struct caller *connreq_take_caller(struct connreq *connreq)
{
	lock_handles();

	struct caller *caller = connreq->caller;

	connreq->caller = NULL;
	unlock_handles();
	return caller;
}

void connreq_release(struct connreq *connreq)
{
	lock_handles();
	connreq->held = false;
	reject(connreq, NULL, 0);
	unlock_handles();
}

void connreqs_reject_all(struct api_fabric *fabric)
{
	lock_handles();
	list_for_each_safe (&connreqs, struct connreq, connreq, node)
		if (connreq->fabric == fabric)
			reject(connreq, NULL, 0);
	unlock_handles();
}

static int take_station(struct passive *passive, const struct network *network,
			struct station **station)
{
	if (passive->listening || !passive->station)
		return log_error(-FI_EINVAL, "the passive endpoint listens, or gave its name away");
	if (!address_same_ip(&passive->network.address, &network->address))
		return log_error(-FI_EADDRNOTAVAIL, "%s lies outside the domain",
				 address_text(station_address(passive->station)).text);
	*station = passive->station;
	passive->station = NULL;
	return 0;
}

int passive_hand_over(struct fid *handle, const struct network *network, struct connreq **connreq,
		      struct station **station)
{
	int error = 0;

	lock_handles();

	struct connreq *found = find_connreq(handle);

	if (found && found->held) {
		error = log_error(-FI_EINVAL, "another endpoint was opened for that request");
	} else if (found) {
		found->held = true;
		*connreq = found;
	}
	list_for_each (&passives, struct passive, passive, node)
		if (&passive->pep.fid == handle)
			error = take_station(passive, network, station);
	unlock_handles();
	return error;
}

static int check_idle(const struct passive *passive)
{
	if (passive->station && !passive->listening)
		return 0;
	return log_error(-FI_EOPBADSTATE, "the passive endpoint listens, or gave its name away");
}

static bool is_wildcard(const void *name, size_t length)
{
	struct address address;

	return name && address_from_socket(&address, name, length) && address_is_wildcard(&address);
}

static struct station_attributes attributes_of(const struct passive *passive)
{
	struct station_attributes attributes = {.address = passive->network.address,
						.rdma = passive->network.rdma,
						.type = FI_EP_MSG};

	endpoint_choose_key(passive->info, passive->info, &attributes);
	return attributes;
}

static int passive_set_name(struct fid *fid, void *name, size_t length)
{
	struct passive *passive = passive_of(fid);
	struct address address;
	int error = check_idle(passive);

	if (!error)
		error = network_choose_name(&passive->network, name, length, &address);
	if (!error)
		error = station_move(passive->station, &address);
	if (!error)
		passive->wildcard = is_wildcard(name, length);
	return error;
}

static int passive_get_name(struct fid *fid, void *name, size_t *length)
{
	struct station *station = passive_of(fid)->station;

	if (!station)
		return log_error(-FI_EOPBADSTATE, "the passive endpoint gave its name away");
	return network_copy_out(station_address(station), name, length);
}

static int passive_listen(struct fid_pep *pep)
{
	struct passive *passive = passive_of(&pep->fid);
	int error = check_idle(passive);

	if (error)
		return error;
	if (!passive->eq)
		return log_error(-FI_ENOEQ, "the passive endpoint needs an event queue");
	passive->network.address = *station_address(passive->station);
	if (passive->wildcard) {
		struct station_attributes attributes = attributes_of(passive);

		error = wildcard_open(&passive->others, &attributes);
		if (error)
			return error;
		wildcard_listen(&passive->others, &passive->eq->queue, &pep->fid);
	}
	station_listen(passive->station, &passive->eq->queue, &pep->fid);
	passive->listening = true;
	return 0;
}

static int passive_reject(struct fid_pep *pep, struct fid *handle, const void *data, size_t length)
{
	int error = connection_fit_data(data, &length);

	return error ? error : reject_handle(handle, data, length);
}

static int passive_bind(struct fid *fid, struct fid *other, uint64_t flags)
{
	return eq_bind(&passive_of(fid)->eq, other);
}

/* Requests queue without limit, so any backlog is honoured. */
static int passive_control(struct fid *fid, int command, void *argument)
{
	if (command != FI_BACKLOG)
		return -FI_ENOSYS;
	return argument ? 0 : log_error(-FI_EINVAL, "fi_control() needs an argument");
}

static int passive_close(struct fid *fid)
{
	struct passive *passive = passive_of(fid);

	if (object_is_inherited(passive->opener))
		return 0;
	lock_handles();
	list_remove(&passive->node);
	unlock_handles();
	if (passive->station)
		station_close(passive->station);
	wildcard_stop(&passive->others);
	if (passive->eq)
		eq_withdraw(passive->eq, fid);
	wildcard_free(&passive->others);
	eq_release(passive->eq);
	fi_freeinfo(passive->info);
	passive->fabric->users--;
	free(passive);
	return 0;
}

static struct fi_ops passive_fid_ops = OBJECT_OPS(passive_close, passive_bind, passive_control);

static struct fi_ops_cm passive_ops = {
	.size = sizeof(passive_ops),
	.setname = passive_set_name,
	.getname = passive_get_name,
	.getpeer = UNSUPPORTED,
	.connect = UNSUPPORTED,
	.listen = passive_listen,
	.accept = UNSUPPORTED,
	.reject = passive_reject,
	.shutdown = UNSUPPORTED,
	.join = UNSUPPORTED,
};

static int open_station(struct passive *passive)
{
	int error = network_of_info(passive->info, &passive->network);
	struct station_attributes attributes = attributes_of(passive);

	passive->wildcard = is_wildcard(passive->info->src_addr, passive->info->src_addrlen);
	return error ? error : station_open(&attributes, &passive->station);
}

int passive_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_pep **result,
		 void *context)
{
	if (!info || !info->ep_attr || info->ep_attr->type != FI_EP_MSG)
		return log_error(-FI_EINVAL, "a passive endpoint needs an info of type FI_EP_MSG");
	if (!offer_meets(info, FI_EP_MSG, LOG_LEVEL_WARN))
		return -FI_EINVAL;

	struct passive *passive = object_allocate(sizeof(*passive), "a passive endpoint");

	if (!passive)
		return -FI_ENOMEM;
	passive->pep = (struct fid_pep){
		{FI_CLASS_PEP, context, &passive_fid_ops}, &passive_option_ops, &passive_ops};
	passive->opener = getpid();
	passive->fabric = fabric_of(fabric);
	passive->fabric->users++;
	passive->info = fi_dupinfo(info);

	int error = passive->info ? open_station(passive) : -FI_ENOMEM;

	lock_handles();
	list_append(&passives, &passive->node);
	unlock_handles();
	if (error)
		passive_close(&passive->pep.fid);
	else
		*result = &passive->pep;
	return error;
}
