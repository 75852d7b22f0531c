/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What every suite uses: checks, endpoints, completions, buffers, regions and other processes. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/types.h>

#include <criterion/criterion.h>
#include <rdma/fabric.h>
#include <rdma/fi_atomic.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>
#include <rdma/fi_tagged.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define API_VERSION FI_VERSION(1, 17)

/* ---- Tests and checks (fixture_check.c) ---- */

/*
 * Defines a test. Whatever the fixture opened and the test left is closed within the test, since
 * Criterion only warns of a failure in a .fini function.
 */
#define api_test(suite, name)                    \
	static void suite##_##name##_body(void); \
	Test(suite, name)                        \
	{                                        \
		fixture_begin();                 \
		suite##_##name##_body();         \
		fixture_end();                   \
	}                                        \
	static void suite##_##name##_body(void)

void fixture_begin(void);
void fixture_end(void);
/* Closes the nodes and frees the buffers opened so far, for a test that starts afresh. */
void fixture_reset(void);

/* Unlike cr_assert, these also work in threads and in child processes. */
#define fail(...) fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define check(condition) ((condition) ? (void)0 : fail("%s is false", #condition))
#define check_equal(actual, expected) \
	check_equal_at(__FILE__, __LINE__, #actual, (int64_t)(actual), (int64_t)(expected))
#define check_ok(call) check_equal(call, 0)

_Noreturn void fail_at(const char *file, int line, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
void check_equal_at(const char *file, int line, const char *what, int64_t actual, int64_t expected);
/* Names the case that this thread is in; a failure shows it. */
void in_case(const char *format, ...) __attribute__((format(printf, 1, 2)));

bool on_shm(void);
bool on_verbs(void);
bool on_tcp(void);
#define only_on_verbs()  \
	if (!on_verbs()) \
	cr_skip_test("only the verbs link has RDMA and registrations")
bool long_forms(void);
/* WEFT_TEST_ADDRESS. */
const char *test_address(void);
/* The packets that this host's RDMA ports have sent, 0 without a device. */
uint64_t sent_packets(void);
/* The next number of the sequence that *state seeds. */
uint64_t random_next(uint64_t *state);
/* WEFT_TEST_SEED, or a fixed number. */
uint64_t random_seed(void);
double wall_seconds(void);
/* The CPU time of the whole process. */
double cpu_seconds(void);

/* ---- Endpoints (fixture_node.c) ---- */

enum region_mode {
	BASIC,
	SCALABLE
};
#define for_each_mode(mode) for (enum region_mode mode = BASIC; (mode) <= SCALABLE; (mode)++)

enum counter_kind {
	SENDS,
	RECEIVES,
	READS,
	WRITES,
	REMOTE_READS,
	REMOTE_WRITES,
	COUNTER_KINDS
};

#define DEFAULT_CAPS (FI_MSG | FI_TAGGED | FI_RMA | FI_ATOMIC | FI_DIRECTED_RECV | FI_MULTI_RECV)

/* Zero is the default of every field, and NULL stands for all defaults. */
struct options {
	uint32_t version;    /* instead of API_VERSION */
	uint64_t caps;	     /* instead of DEFAULT_CAPS */
	uint64_t extra_caps; /* besides them */
	uint64_t order;	     /* besides FI_ORDER_SAS */
	uint64_t send_flags; /* tx_attr->op_flags */
	enum region_mode mode;
	enum fi_threading threading;
	enum fi_progress progress;
	enum fi_av_type av_type;
	enum fi_cq_format format; /* default FI_CQ_FORMAT_TAGGED */
	enum fi_wait_obj wait;	  /* of both completion queues */
	size_t cq_size;
	const char *service;   /* the port, default any */
	struct node *neighbor; /* share this node's fabric and domain */
	bool selective;	       /* bind the queues with FI_SELECTIVE_COMPLETION */
	bool no_cq;
	bool counters; /* the remote two only with FI_RMA_EVENT */
	bool disabled; /* leave fi_enable to the test */
	bool unpolled; /* keep nodes_poll() away from it */
	void (*adjust)(struct fi_info *hints);
};

/* An FI_EP_RDM endpoint and all that it needs. A test that closes a part sets it to NULL. */
struct node {
	struct options options;
	struct fi_info *info;
	struct fid_fabric *fabric;
	struct fid_domain *domain;
	struct fid_av *av;
	struct fid_cq *send_cq;
	struct fid_cq *receive_cq;
	struct fid_cntr *counters[COUNTER_KINDS];
	struct fid_ep *ep;
	struct sockaddr_storage name;
	size_t name_size;
	struct region *regions;
	struct node *next;
};

/* Two nodes that know each other. */
struct pair {
	struct node *a;
	struct node *b;
	fi_addr_t to_a; /* in b's address vector */
	fi_addr_t to_b; /* in a's */
};

/* The hints that node_open uses, and the answer to them; the caller frees both. */
struct fi_info *hints_make(const struct options *options);
struct fi_info *info_get(const struct options *options);

/* A node belongs to the thread that opened it: that thread polls it and closes it. */
struct node *node_open(const struct options *options);
void node_close(struct node *node);
void nodes_close(void);
/* Inserts a name into the node's address vector. */
fi_addr_t node_insert(struct node *node, const void *name);
struct pair pair_join(struct node *a, struct node *b);
struct pair pair_open(const struct options *options);
/* Drives progress on this thread's nodes, and takes no completion. */
void nodes_poll(void);

/* ---- Waiting (fixture_wait.c) ---- */

/* How long anything may take. Only a failing test waits for so long. */
#define PATIENCE_MS (long_forms() ? 1500000 : 120000)

/* Polls this thread's nodes until the condition holds. */
#define wait_until(condition)                                   \
	for (double wait_start = wall_seconds(); !(condition);) \
	wait_step(__FILE__, __LINE__, #condition, wait_start)
void wait_step(const char *file, int line, const char *what, double start);

/* Makes a call again for as long as it answers -FI_EAGAIN; it must then succeed. */
#define post(call)                                                         \
	do {                                                               \
		ssize_t post_result;                                       \
		wait_until((post_result = (call)) != -FI_EAGAIN);          \
		check_equal_at(__FILE__, __LINE__, #call, post_result, 0); \
	} while (0)

/* An entry of either kind from a queue in the tagged format; err is 0 for a success. */
struct completion {
	void *context;
	uint64_t flags;
	size_t size;
	void *buffer;
	uint64_t data;
	uint64_t tag;
	size_t overflow;
	int error;
	fi_addr_t source;
};

/* A context that is just a number. */
#define CONTEXT(number) ((void *)(uintptr_t)(number)) /* NOLINT(performance-no-int-to-ptr) */

bool completion_take(struct fid_cq *cq, struct completion *completion);
/* Waits for the next entry, whatever it is. */
#define await_any(cq) await_any_at(__FILE__, __LINE__, cq)
/* Waits for the next entry, which must have this context and this (positive) error, or none. */
#define await_error(cq, context, error) await_at(__FILE__, __LINE__, cq, context, error)
#define await(cq, context) await_error(cq, context, 0)
/* Waits for so many successes, with any contexts. */
#define await_many(cq, count) await_many_at(__FILE__, __LINE__, cq, count)
#define await_count(counter, value) wait_until(fi_cntr_read(counter) >= (uint64_t)(value))
/* After some polling, the queue is still empty. */
#define check_quiet(cq) check_quiet_at(__FILE__, __LINE__, cq)

struct completion await_any_at(const char *file, int line, struct fid_cq *cq);
struct completion await_at(const char *file, int line, struct fid_cq *cq, void *context, int error);
void await_many_at(const char *file, int line, struct fid_cq *cq, size_t count);
void check_quiet_at(const char *file, int line, struct fid_cq *cq);

/* The tag that pair_settle uses. */
#define SETTLE_TAG 0x5e771e5e771eULL
/*
 * Sends a tagged message from a to b and takes both completions, so that the two are connected
 * and every earlier tagged message from a has arrived. No other completion may come meanwhile.
 */
void pair_settle(const struct pair *pair);

/* ---- Buffers and regions (fixture_memory.c) ---- */

/* Sizes on both sides of each change of protocol, ascending. */
extern const size_t all_sizes[];
extern const size_t all_size_count;
/* One size for each protocol, ascending. */
extern const size_t few_sizes[];
extern const size_t few_size_count;
#define LARGEST_SIZE (MIB + 4 * KIB + 1)
#define for_each_of(size, sizes, count)                                                           \
	for (size_t size##_at = 0, size; size##_at < (count) && ((size) = (sizes)[size##_at], 1); \
	     size##_at++)
#define for_all_sizes(size) for_each_of(size, all_sizes, all_size_count)
#define for_few_sizes(size) for_each_of(size, few_sizes, few_size_count)

/* Zeroed and page-aligned, and freed when the test ends. Only for a process's main thread. */
void *buffer_new(size_t size);
void *buffer_patterned(size_t size, uint64_t seed);
/* The kernel places nothing in the holes that a test makes in this one. */
void *buffer_sheltered(size_t size);
void buffers_free(void);
/* Replaces the pages by fresh anonymous ones. */
void map_anew(void *address, size_t size);
/* The same by a shared mapping of a new file, whose descriptor it returns. */
int map_file(void *address, size_t size);
/* Patterns differ between seeds and never repeat, so that misplaced bytes show. */
void pattern_fill(void *buffer, size_t size, uint64_t seed);
#define check_pattern(buffer, size, seed) check_pattern_at(__FILE__, __LINE__, buffer, size, seed)
#define check_filled(buffer, size, byte) check_filled_at(__FILE__, __LINE__, buffer, size, byte)
void check_pattern_at(const char *file, int line, const void *buffer, size_t size, uint64_t seed);
void check_filled_at(const char *file, int line, const void *buffer, size_t size, uint8_t byte);

#define REMOTE_ACCESS (FI_REMOTE_READ | FI_REMOTE_WRITE)

/* How a peer names the first byte of a region, in either mode. */
struct remote {
	uint64_t address;
	uint64_t key;
};

struct region {
	struct fid_mr *mr;
	uint8_t *memory;
	size_t size;
	struct remote remote;
	struct region *next;
};

/* A region lasts as long as its node; region_close ends the registration earlier. */
struct region *region_open(struct node *node, void *memory, size_t size, uint64_t access);
struct region *region_open_keyed(struct node *node, void *memory, size_t size, uint64_t access,
				 uint64_t key);
/* A new zeroed buffer with REMOTE_ACCESS. */
struct region *region_new(struct node *node, size_t size);
void region_close(struct region *region);

/* ---- Other processes (fixture_process.c) ---- */

/* A child, or the parent as its child sees it, and a channel between the two. */
struct process {
	pid_t pid;
	int channel;
	struct process *next;
};

/*
 * Runs body in a new process, which inherits only the environment and may use the whole fixture.
 * It does not outlive the test.
 */
struct process *process_start(void (*body)(struct process *parent, long argument), long argument);
void process_tell(struct process *process, const void *data, size_t size);
/* Polls this thread's nodes while it waits. */
void process_hear(struct process *process, void *data, size_t size);
/* Returns when both sides have called it. */
void process_meet(struct process *process);
/* Both sides call it; each gets the address of the other's node. */
fi_addr_t process_connect(struct process *process, struct node *node);
/* Returns when all its threads have stopped. */
void process_stop(struct process *child);
void process_resume(struct process *child);
/* Both return when the child is gone. For process_join, its body must have passed. */
void process_kill(struct process *child);
void process_join(struct process *child);
void processes_kill(void);
/* For main: runs the body that the arguments name, if this process is a child. */
bool process_run_child(int argc, char **argv);
