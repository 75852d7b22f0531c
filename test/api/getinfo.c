/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* fi_getinfo(): what is offered, what is refused, and how addresses are chosen. */
#include "fixture.h"
#include "namespace.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <unistd.h>

#define BASIC_BITS (FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY)
/* FI_MR_BASIC and FI_MR_SCALABLE, which the headers of 2.x warn of. */
#define OLD_BASIC 1
#define OLD_SCALABLE 2
/* FI_PROGRESS_CONTROL_UNIFIED, which those of 1.17 lack. */
#define UNIFIED_PROGRESS 3

/* Frees the hints. */
static struct fi_info *ask(uint32_t version, const char *node, const char *service, uint64_t flags,
			   struct fi_info *hints)
{
	struct fi_info *info = NULL;
	int result = fi_getinfo(version, node, service, flags, hints, &info);

	fi_freeinfo(hints);
	check(!result || result == -FI_ENODATA);
	return result ? NULL : info;
}

static struct fi_info *answer(struct fi_info *hints)
{
	struct fi_info *info = ask(API_VERSION, test_address(), NULL, FI_SOURCE, hints);

	check(info);
	return info;
}

static void check_address(const void *name, const char *ip, int port)
{
	const struct sockaddr_in *address = name;
	char text[INET_ADDRSTRLEN];

	check(address && address->sin_family == AF_INET);
	check(!strcmp(inet_ntop(AF_INET, &address->sin_addr, text, sizeof(text)), ip));
	check_equal(ntohs(address->sin_port), port);
}

api_test(getinfo, without_hints_weft_itself_lists_rdm_first_and_then_the_other_types)
{
	const uint32_t versions[] = {0, FI_VERSION(1, 5), API_VERSION, fi_version()};

	for (size_t i = 0; i < COUNT_OF(versions); i++) {
		struct fi_info *list = ask(versions[i], NULL, NULL, 0, NULL);
		unsigned int types = 0;

		in_case("version %#x", versions[i]);
		check(list && list->ep_attr->type == FI_EP_RDM);
		for (struct fi_info *info = list; info; info = info->next) {
			check(!strcmp(info->fabric_attr->prov_name, "weft"));
			check(strchr(info->fabric_attr->name, '/') && *info->domain_attr->name);
			check(info->src_addr && !info->dest_addr && !info->mode);
			check(info->caps & FI_LOCAL_COMM);
			check(!(info->caps & FI_SOURCE_ERR));
			check(!(info->domain_attr->mr_mode & (OLD_BASIC | BASIC_BITS)));
			check(info->ep_attr->mem_tag_format >> 63);
			check_equal(info->domain_attr->av_type, FI_AV_TABLE);
			check(info->tx_attr->msg_order & FI_ORDER_ATOMIC_WAW);
			types |= 1U << info->ep_attr->type;
		}
		check_equal(types, 1 << FI_EP_RDM | 1 << FI_EP_MSG | 1 << FI_EP_DGRAM);
		fi_freeinfo(list);
	}
}

api_test(getinfo, the_region_mode_follows_the_hint_and_the_version)
{
	static const struct {
		uint32_t version;
		int asked, given;
	} cases[] = {
		{FI_VERSION(1, 4), 0, OLD_SCALABLE},
		{FI_VERSION(1, 4), OLD_BASIC, OLD_BASIC},
		{API_VERSION, OLD_BASIC, OLD_BASIC},
		{API_VERSION, OLD_SCALABLE, OLD_SCALABLE},
		{API_VERSION, BASIC_BITS | FI_MR_LOCAL | FI_MR_ENDPOINT, BASIC_BITS},
		{API_VERSION, FI_MR_VIRT_ADDR | FI_MR_ALLOCATED, 0},
		{API_VERSION, FI_MR_MMU_NOTIFY, 0},
		{API_VERSION, 0, 0},
	};

	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		struct fi_info *hints = fi_allocinfo();

		in_case("case %zu", i);
		hints->domain_attr->mr_mode = cases[i].asked;

		struct fi_info *info = ask(cases[i].version, NULL, NULL, 0, hints);

		check(info);
		check_equal(info->domain_attr->mr_mode, cases[i].given);
		check_equal(info->domain_attr->av_type, FI_AV_UNSPEC);
		fi_freeinfo(info);
	}
}

/* The answer's mr_mode, or an error. */
static int mode_answered(enum region_mode opened, enum region_mode asked)
{
	struct node *node = node_open(&(struct options){.mode = opened});
	struct fi_info *hints = hints_make(&(struct options){.mode = asked});
	struct fi_info *info;

	hints->domain_attr->domain = node->domain;

	int result = fi_getinfo(API_VERSION, NULL, NULL, 0, hints, &info);

	if (!result) {
		result = info->domain_attr->mr_mode;
		fi_freeinfo(info);
	}
	fi_freeinfo(hints);
	return result;
}

api_test(getinfo, an_open_domain_among_the_hints_keeps_its_region_mode)
{
	check_equal(mode_answered(BASIC, BASIC), BASIC_BITS);
	check_equal(mode_answered(SCALABLE, SCALABLE), 0);
	check_equal(mode_answered(SCALABLE, BASIC), 0);
	check_equal(mode_answered(BASIC, SCALABLE), -FI_ENODATA);
}

/* Open MPI 5 opens an endpoint in that domain from whichever answer its rank's number picks. */
api_test(getinfo, an_open_domain_among_the_hints_gets_only_its_own_address)
{
	if (on_verbs())
		cr_skip_test("an adapter cannot come along into a namespace");
	namespace_enter();
	shell("ip address add 10.1.0.1/24 dev lo; ip address add 10.1.0.2/24 dev lo");
	setenv("WEFT_TEST_ADDRESS", "10.1.0.2", 1);

	struct node *node = node_open(NULL);

	for (int port = 0; port <= 4000; port += 4000) {
		struct fi_info *hints = hints_make(NULL);

		hints->domain_attr->domain = node->domain;

		struct fi_info *info =
			ask(API_VERSION, NULL, port ? "4000" : NULL, FI_SOURCE, hints);

		check(info && !info->next);
		check_address(info->src_addr, "10.1.0.2", port);
		fi_freeinfo(info);
	}
}

api_test(getinfo, before_version_1_5_a_region_mode_of_0_takes_an_open_basic_domain)
{
	struct fi_info *hints = fi_allocinfo();

	hints->domain_attr->domain = node_open(&(struct options){.mode = BASIC})->domain;

	struct fi_info *info = ask(FI_VERSION(1, 4), NULL, NULL, 0, hints);

	check(info);
	check_equal(info->domain_attr->mr_mode, OLD_BASIC);
	fi_freeinfo(info);
}

api_test(getinfo, the_answer_has_what_was_asked_for_and_no_other_primary_capability)
{
	struct fi_info *hints = fi_allocinfo();

	hints->caps = FI_TAGGED | FI_RMA | FI_WRITE;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
	hints->tx_attr->msg_order = FI_ORDER_RAW;
	hints->tx_attr->size = 5000;
	hints->ep_attr->mem_tag_format = 0x30ff;
	hints->domain_attr->threading = FI_THREAD_COMPLETION;
	hints->domain_attr->data_progress = FI_PROGRESS_MANUAL;
	hints->domain_attr->av_type = FI_AV_MAP;

	struct fi_info *info = answer(hints);
	uint64_t wanted = FI_TAGGED | FI_SEND | FI_RECV | FI_RMA | FI_WRITE;

	check_equal(info->caps & (wanted | FI_MSG | FI_ATOMIC | FI_READ | FI_REMOTE_WRITE |
				  FI_DIRECTED_RECV | FI_NAMED_RX_CTX | FI_SOURCE),
		    wanted);
	check(!(info->tx_attr->caps & FI_RECV) && !(info->rx_attr->caps & (FI_SEND | FI_WRITE)));
	check_equal(info->mode, 0);
	check_equal(info->tx_attr->op_flags, FI_DELIVERY_COMPLETE);
	check_equal(info->rx_attr->msg_order & (FI_ORDER_RAW | FI_ORDER_WAW), FI_ORDER_RAW);
	check_equal(info->tx_attr->size, 5000);
	check_equal(info->ep_attr->mem_tag_format, 0x30ff);
	check_equal(info->domain_attr->threading, FI_THREAD_COMPLETION);
	check_equal(info->domain_attr->data_progress, FI_PROGRESS_MANUAL);
	check_equal(info->domain_attr->av_type, FI_AV_MAP);

	/* An answer is a hint that is met. */
	info = answer(info);
	check_equal(info->caps & wanted, wanted);
	fi_freeinfo(info);
}

static void ask_for_order_at_any_size(struct fi_info *hints)
{
	hints->ep_attr->max_order_raw_size = SIZE_MAX;
	hints->ep_attr->max_order_war_size = SIZE_MAX;
	hints->ep_attr->max_order_waw_size = SIZE_MAX;
}

/* Mercury asks for the number that its table of providers holds, in an int. */
api_test(getinfo, the_published_protocol_number_is_met)
{
	struct fi_info *hints = fi_allocinfo();

	hints->ep_attr->protocol = 0x77656674;

	struct fi_info *info = answer(hints);

	check_equal(info->ep_attr->protocol, 0x77656674);
	fi_freeinfo(info);
}

api_test(getinfo, order_is_offered_at_any_size)
{
	struct node *node = node_open(&(struct options){.adjust = ask_for_order_at_any_size});

	check_equal(node->info->ep_attr->max_order_raw_size, SIZE_MAX);
	check_equal(node->info->ep_attr->max_order_war_size, SIZE_MAX);
	check_equal(node->info->ep_attr->max_order_waw_size, SIZE_MAX);
}

api_test(getinfo, unified_progress_is_offered)
{
	struct pair pair = pair_open(&(struct options){.progress = UNIFIED_PROGRESS});

	check_equal(pair.a->info->domain_attr->data_progress, UNIFIED_PROGRESS);
	pair_settle(&pair);
}

/* X(field, a value that cannot be met) */
#define UNMET_HINTS(X)                           \
	X(caps, FI_MSG | FI_HMEM)                \
	X(caps, FI_MSG | 1ULL << 45)             \
	X(caps, FI_MSG | FI_SOURCE_ERR)          \
	X(addr_format, FI_SOCKADDR_IB)           \
	X(tx_attr->op_flags, FI_COMMIT_COMPLETE) \
	X(tx_attr->msg_order, FI_ORDER_WAS)      \
	X(tx_attr->inject_size, 4097)            \
	X(tx_attr->iov_limit, 5)                 \
	X(rx_attr->msg_order, FI_ORDER_RAS)      \
	X(rx_attr->comp_order, 1ULL << 16)       \
	X(ep_attr->type, 9)                      \
	X(ep_attr->protocol, FI_PROTO_UDP)       \
	X(ep_attr->rx_ctx_cnt, 257)              \
	X(domain_attr->data_progress, 7)         \
	X(domain_attr->cq_data_size, 9)          \
	X(domain_attr->name, strdup("no-such"))  \
	X(fabric_attr->name, strdup("no-such"))

/* Frees the hints. The log goes to the file. */
static void check_refused(struct fi_info *hints, const char *field, FILE *log)
{
	int saved = dup(STDERR_FILENO);
	char line[1024];
	int lines = 0;

	in_case("%s", field);
	rewind(log);
	check_ok(ftruncate(fileno(log), 0));
	dup2(fileno(log), STDERR_FILENO);

	struct fi_info *info = ask(API_VERSION, NULL, NULL, 0, hints);

	dup2(saved, STDERR_FILENO);
	close(saved);
	check(!info);
	for (rewind(log); fgets(line, sizeof(line), log);) {
		if (strstr(line, ":weft:")) {
			check(strstr(line, field) && strstr(line, "offer"));
			lines++;
		}
	}
	check_equal(lines, 1);
}

api_test(getinfo, a_hint_that_cannot_be_met_gets_no_data_and_one_line_that_names_it)
{
	FILE *log = tmpfile();
	struct fi_info *hints;

	check(log);
	setenv("FI_LOG_LEVEL", "info", 1);
	setenv("FI_LOG_PROV", "weft", 1);
	/* Loading has lines of its own. */
	fi_freeinfo(answer(NULL));
#define X(field, value)         \
	hints = fi_allocinfo(); \
	hints->field = value;   \
	check_refused(hints, #field, log);
	UNMET_HINTS(X)
#undef X
	hints = fi_allocinfo();
	hints->ep_attr->tx_ctx_cnt = 2;
	hints->ep_attr->rx_ctx_cnt = FI_SHARED_CONTEXT;
	check_refused(hints, "rx_ctx_cnt", log);
	fclose(log);
}

api_test(getinfo, node_and_service_give_the_source_or_the_destination)
{
	const char *ip = test_address();
	struct fi_info *info = ask(API_VERSION, ip, "4711", FI_SOURCE | FI_NUMERICHOST, NULL);
	struct fi_info *hints = fi_allocinfo();
	char text[80];

	check(info && !info->dest_addr && info->addr_format == FI_SOCKADDR_IN);
	check_address(info->src_addr, ip, 4711);

	/* A hint's source stays when the node is the destination. */
	hints->src_addr = info->src_addr;
	hints->src_addrlen = info->src_addrlen;
	hints->addr_format = FI_SOCKADDR;
	info->src_addr = NULL;
	fi_freeinfo(info);
	check((info = ask(API_VERSION, ip, "4712", 0, hints)));
	check_address(info->src_addr, ip, 4711);
	check_address(info->dest_addr, ip, 4712);
	fi_freeinfo(info);

	snprintf(text, sizeof(text), "fi_sockaddr_in://%s:4713", ip);
	check((info = ask(API_VERSION, text, NULL, 0, NULL)));
	check_address(info->src_addr, ip, 0);
	check_address(info->dest_addr, ip, 4713);
	fi_freeinfo(info);

	check((info = ask(API_VERSION, NULL, "4714", FI_SOURCE, NULL)));
	for (struct fi_info *at = info; at; at = at->next)
		check_equal(ntohs(((struct sockaddr_in *)at->src_addr)->sin_port), 4714);
	fi_freeinfo(info);

	check(!ask(API_VERSION, "localhost", NULL, FI_NUMERICHOST, NULL));
	check(!ask(API_VERSION, ip, "65536", FI_SOURCE, NULL));
	check(!ask(API_VERSION, "203.0.113.77", NULL, FI_SOURCE, NULL));
	hints = fi_allocinfo();
	hints->addr_format = FI_SOCKADDR_IN6;
	check(!ask(API_VERSION, ip, NULL, FI_SOURCE, hints));
}

api_test(getinfo, endpoints_talk_over_ipv6)
{
	struct fi_info *info = on_verbs() ? NULL : ask(API_VERSION, "::1", NULL, FI_SOURCE, NULL);

	if (!info)
		cr_skip_test("this link has no IPv6 loopback address");
	check_equal(info->addr_format, FI_SOCKADDR_IN6);
	fi_freeinfo(info);
	setenv("WEFT_TEST_ADDRESS", "::1", 1);

	struct pair pair = pair_open(NULL);

	check_equal(pair.a->name_size, sizeof(struct sockaddr_in6));
	pair_settle(&pair);
}
