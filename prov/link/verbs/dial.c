/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Dials and accepts through librdmacm, which picks the path and carries the protocol's words. */
#include <errno.h>

#include "base/clock.h"
#include "base/log.h"
#include "link/verbs/parts.h"

#define RESOLVE_MILLISECONDS 2000
/* The power of two that a send queue holds. */
#define READS_MAX 32
/* A dial that takes longer than this no longer holds others back: its host may be down. */
#define DIAL_PATIENCE (250 * MILLISECOND)
/* After so long without an answer the queue stands behind hosts that are down, and may time out. */
#define QUEUE_PATIENCE (5 * SECOND)
#define SHORTAGE_PAUSE (5 * MILLISECOND)
/* One short of the most, which Soft-RoCE takes to mean for ever. */
#define TRANSPORT_RETRIES 6
#define NOT_READY_RETRIES_ENDLESS 7

/* The InfiniBand connection manager's reasons for a rejection. */
#define REJECTED_NO_SERVICE 8
#define REJECTED_BY_CONSUMER 28

/* What matters of an event of the connection manager. */
struct notice {
	enum rdma_cm_event_type type;
	int status;
	bool counts_writes;
	uint8_t answer[LINK_ANSWER_SIZE + 1];
};

/* Sorts an errno into those of LINK_FAILED. An interface that is down has no address or route. */
static int dial_error(int error, const char *what)
{
	errno = error;
	if (error == ENOMEM || error == EMFILE || error == ENFILE || error == EACCES ||
	    error == EPERM || error == EAFNOSUPPORT)
		return log_errno(what);
	log_info("cannot %s: %s", what, strerror(error));
	return -ETIMEDOUT;
}

static struct rdma_conn_param parameters_of(const struct verbs_connection *connection,
					    const void *words, size_t length)
{
	const struct verbs_device *device = connection->link->device;
	const struct ibv_device_attr *limits = &device->limits;

	return (struct rdma_conn_param){
		.private_data = words,
		.private_data_len = length,
		.responder_resources = min_size(READS_MAX, limits->max_qp_rd_atom),
		.initiator_depth = min_size(READS_MAX, limits->max_qp_init_rd_atom),
		/* The words are full, and the kernel only passes this bit on: "announce your
		   writes". */
		.flow_control = !device->quirks.reports_psns,
		.retry_count = TRANSPORT_RETRIES,
		.rnr_retry_count = NOT_READY_RETRIES_ENDLESS,
		.srq = connection->link->srq != NULL,
		.qp_num = connection->qp->qp_num};
}

void dial_abandon(struct verbs_connection *connection)
{
	connection_enter(connection, CONNECTION_OVER);
	qp_close(connection);
}

static int resolve(struct verbs_connection *connection)
{
	int traffic_class = device_traffic_class(connection->link->device);
	union socket_address source;
	union socket_address destination;

	address_to_socket(&connection->from, &source);
	address_to_socket(&connection->to, &destination);
	if (address_is_link_local(&connection->to))
		destination.v6.sin6_scope_id = source.v6.sin6_scope_id;
	if (rdma_create_id(connection->link->channel, &connection->id, connection, RDMA_PS_TCP))
		return log_errno("create an RDMA connection id");
	/* The kernel derives the service level, or the VLAN priority, from it. */
	if (traffic_class >= 0 &&
	    rdma_set_option(connection->id, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS,
			    &(uint8_t){traffic_class}, sizeof(uint8_t)))
		return log_errno("set the traffic class");
	if (rdma_resolve_addr(connection->id, &source.any, &destination.any, RESOLVE_MILLISECONDS))
		return dial_error(errno, "resolve a peer's address");
	return 0;
}

/* When another dial may start. */
static uint64_t next_turn(const struct verbs_link *link)
{
	const struct list *node = &link->dialling;

	for (unsigned int i = 0; i < link->dials_max; i++) {
		node = node->previous;
		if (node == &link->dialling)
			return link->next_dial;
	}
	return max_size(link->next_dial,
			container_of(node, struct verbs_connection, node)->since + DIAL_PATIENCE);
}

/* Leaves the connection queued if queue pairs are short, and over after an error. */
static int start(struct verbs_connection *connection)
{
	int error = qp_open(connection);

	if (error == -EAGAIN) {
		connection->link->excused_at = clock_now();
		connection->link->next_dial = connection->link->excused_at + SHORTAGE_PAUSE;
		return 0;
	}
	if (!error)
		error = resolve(connection);
	if (error)
		dial_abandon(connection);
	else
		connection_enter(connection, CONNECTION_DIALLING);
	return error;
}

int verbs_dial(struct connection *connection, const struct address *from, const struct address *to,
	       const void *words)
{
	struct verbs_connection *self = connection_of(connection);
	struct verbs_link *link = self->link;
	bool first = list_empty(&link->queued);

	if (to->family != from->family)
		return log_error(-EAFNOSUPPORT, "%s and the domain differ in their IP version",
				 address_text(to).text);
	self->from = *from;
	self->from.port = 0;
	self->to = *to;
	memcpy(self->words, words, LINK_CONNREQ_SIZE);
	connection_enter(self, CONNECTION_QUEUED);

	int error = first && next_turn(link) <= self->since ? start(self) : 0;

	if (first && self->state == CONNECTION_QUEUED)
		events_wake(link);
	return error;
}

bool verbs_holds_dial(struct connection *connection)
{
	const struct verbs_connection *self = connection_of(connection);

	return self->state == CONNECTION_QUEUED &&
	       clock_now() - self->link->excused_at < QUEUE_PATIENCE;
}

bool dial_start_queued(struct verbs_link *link, struct link_event *event, uint64_t *next)
{
	for (unsigned int started = 0; !list_empty(&link->queued); started++) {
		struct verbs_connection *connection =
			list_first(&link->queued, struct verbs_connection, node);
		uint64_t turn = next_turn(link);

		/* Where queue pairs are slow to make, the turn never ends, but others must run. */
		if (turn > clock_now() || started == DIALS_MAX) {
			*next = min_size(*next, turn);
			break;
		}

		int error = start(connection);

		if (error) {
			*event = (struct link_event){.type = LINK_FAILED,
						     .connection = &connection->base,
						     .error = error};
			return true;
		}
	}
	return false;
}

static int check_device(const struct verbs_connection *connection)
{
	struct ibv_device *ours = connection->link->device->context->device;

	if (connection->id->verbs &&
	    ibv_get_device_guid(connection->id->verbs->device) == ibv_get_device_guid(ours))
		return 0;
	log_info("%s is no longer on %s", address_text(&connection->link->device->address).text,
		 ibv_get_device_name(ours));
	return -ENODEV;
}

static int answer_connreq(struct verbs_connection *connection, const void *answer)
{
	int error = check_device(connection);

	if (error)
		return error;

	struct rdma_conn_param parameters = parameters_of(connection, answer, LINK_ANSWER_SIZE);

	connection->id->context = connection;
	if (rdma_migrate_id(connection->id, connection->link->channel))
		return log_errno("take over an RDMA connection");
	error = qp_connect(connection, &parameters);
	if (!error && rdma_accept(connection->id, &parameters))
		error = dial_error(errno, "accept an RDMA connection");
	return error;
}

int verbs_prepare(struct connection *connection)
{
	int error = qp_open(connection_of(connection));

	/* A shortage is for accept() to tell. */
	return error == -EAGAIN ? 0 : error;
}

int verbs_accept(struct connection *connection, struct link_connreq *stranger, const void *answer)
{
	struct verbs_connection *self = connection_of(connection);
	struct verbs_connreq *connreq = container_of(stranger, struct verbs_connreq, base);
	int error = !self->qp ? qp_open(self) : self->link->failed ? -ENODEV : 0;

	if (error) {
		connreq_reject(connreq, NULL, error == -EAGAIN ? REJECTION_BUSY : REJECTION_SILENT);
		return error;
	}
	self->id = connreq->id;
	self->announces = connreq->counts_writes;
	error = answer_connreq(self, answer);
	if (error) {
		dial_abandon(self);
	} else {
		/* The timer must be set for its time limit. */
		if (list_empty(&self->link->answered))
			events_wake(self->link);
		connection_enter(self, CONNECTION_ANSWERED);
	}
	connreq_free(connreq);
	return error;
}

static int send_connreq(struct verbs_connection *connection)
{
	struct rdma_conn_param parameters =
		parameters_of(connection, connection->words, LINK_CONNREQ_SIZE);

	return rdma_connect(connection->id, &parameters) ? dial_error(errno, "dial a peer") : 0;
}

static int take_acceptance(struct verbs_connection *connection)
{
	struct rdma_conn_param agreed;
	int error = qp_connect(connection, &agreed);

	if (error)
		return error;
	if (rdma_establish(connection->id))
		return -EAGAIN;
	connection_establish(connection);
	return 0;
}

static bool is_rejection(const struct notice *notice, enum rejection_mark mark)
{
	return notice->type == RDMA_CM_EVENT_REJECTED && notice->status == REJECTED_BY_CONSUMER &&
	       notice->answer[LINK_ANSWER_SIZE] == mark;
}

/* Takes a dial one step further. Returns the error that ends it, or 0. */
static int advance(struct verbs_connection *connection, const struct notice *notice)
{
	int error;

	switch (notice->type) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		error = check_device(connection);
		if (!error && rdma_resolve_route(connection->id, RESOLVE_MILLISECONDS))
			error = dial_error(errno, "find a route to a peer");
		return error;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		return send_connreq(connection);
	case RDMA_CM_EVENT_CONNECT_RESPONSE:
		connection->announces = notice->counts_writes;
		return take_acceptance(connection);
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return -ENODEV;
	case RDMA_CM_EVENT_DISCONNECTED:
		return -EAGAIN;
	default:
		if (notice->type == RDMA_CM_EVENT_REJECTED && notice->status == REJECTED_NO_SERVICE)
			return -ECONNREFUSED;
		if (is_rejection(notice, REJECTION_BUSY))
			return -EAGAIN;
		/* A rejection that the protocol did not word may recur for ever, as silence may. */
		log_info("a dial ended in %s (%d)", rdma_event_str(notice->type), notice->status);
		return -ETIMEDOUT;
	}
}

static bool handle_dialling(struct verbs_connection *connection, const struct notice *notice,
			    struct link_event *event)
{
	*event = (struct link_event){.connection = &connection->base};
	memcpy(event->answer, notice->answer, LINK_ANSWER_SIZE);
	if (notice->type == RDMA_CM_EVENT_REJECTED ||
	    notice->type == RDMA_CM_EVENT_CONNECT_RESPONSE)
		connection->link->excused_at = clock_now();
	if (is_rejection(notice, REJECTION_WORDED)) {
		event->type = LINK_REJECTED;
	} else {
		event->error = advance(connection, notice);
		if (!event->error) {
			event->type = LINK_ACCEPTED;
			return connection->state == CONNECTION_OPEN;
		}
		event->type = LINK_FAILED;
	}
	dial_abandon(connection);
	return true;
}

bool dial_handle_event(struct rdma_cm_event *received, struct link_event *event)
{
	struct verbs_connection *connection = received->id->context;
	const struct rdma_conn_param *words = &received->param.conn;
	struct notice notice = {.type = received->event,
				.status = received->status,
				.counts_writes = words->flow_control};

	if (words->private_data)
		memcpy(notice.answer, words->private_data,
		       min_size(words->private_data_len, sizeof(notice.answer)));
	/* An id cannot be destroyed while it has an event that is not acknowledged. */
	rdma_ack_cm_event(received);

	if (notice.type == RDMA_CM_EVENT_DEVICE_REMOVAL)
		events_fail_device(connection->link->device);
	if (connection->state == CONNECTION_DIALLING)
		return handle_dialling(connection, &notice, event);
	if (notice.type == RDMA_CM_EVENT_ESTABLISHED)
		connection_establish(connection);
	else if (notice.type == RDMA_CM_EVENT_DEVICE_REMOVAL)
		connection_fail(connection, -ENODEV);
	else
		connection_end(connection, -ECONNRESET);
	/* An acceptor that ends before it has the ready-to-use message sends a rejection. */
	connection->peer_ended |=
		notice.type == RDMA_CM_EVENT_DISCONNECTED || notice.type == RDMA_CM_EVENT_REJECTED;
	return false;
}
