/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens and closes a tester, and handles what is rare in its data path. */
#include "weft/tester.h"

#include <rdma/fi_cm.h>

#include "weft/output.h"

#define LOCAL_ACCESS (FI_SEND | FI_RECV | FI_READ | FI_WRITE)

int tester_find(const struct tester_wish *wish, struct fi_info **info)
{
	struct fi_info *hints = fi_allocinfo();

	if (!hints)
		return -FI_ENOMEM;
	hints->caps = FI_TAGGED | wish->capabilities;
	hints->mode = FI_CONTEXT | FI_CONTEXT2;
	hints->ep_attr->type = FI_EP_RDM;
	hints->tx_attr->msg_order = FI_ORDER_SAS;
	hints->rx_attr->msg_order = FI_ORDER_SAS;
	hints->domain_attr->threading = FI_THREAD_DOMAIN;
	hints->domain_attr->mr_mode =
		(wish->descriptors == DESCRIPTORS_NEVER ? 0 : FI_MR_LOCAL) | FI_MR_ENDPOINT;
	if (!wish->scalable_regions)
		hints->domain_attr->mr_mode |= FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->fabric_attr->prov_name = format_text("%s", wish->provider);

	int result = fi_getinfo(FI_VERSION(1, 17), wish->address, NULL,
				wish->address ? FI_SOURCE : 0, hints, info);

	fi_freeinfo(hints);
	if (!result && wish->descriptors == DESCRIPTORS_ALWAYS)
		(*info)->domain_attr->mr_mode |= FI_MR_LOCAL;
	return result;
}

bool tester_check(struct tester *tester, ssize_t result, const char *what)
{
	if (result < 0 && !tester->failed) {
		notice("cannot %s: %s", what, fi_strerror((int)-result));
		tester->failed = true;
	}
	return result >= 0;
}

bool tester_open(struct tester *tester, struct fi_info *info, struct oob *oob)
{
	struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_CONTEXT, .size = (size_t)2 * TESTER_DEPTH};
	struct fi_av_attr av = {.type = info->domain_attr->av_type};

	*tester = (struct tester){
		.info = info,
		.inject_size = info->tx_attr->inject_size,
		.oob = oob,
		.companion = tester,
	};
	return tester_check(tester, fi_fabric(info->fabric_attr, &tester->fabric, NULL),
			    "open the fabric") &&
	       tester_check(tester, fi_domain(tester->fabric, info, &tester->domain, NULL),
			    "open the domain") &&
	       tester_check(tester, fi_cq_open(tester->domain, &cq, &tester->cq, NULL),
			    "open a completion queue") &&
	       tester_check(tester, fi_av_open(tester->domain, &av, &tester->av, NULL),
			    "open an address vector") &&
	       tester_check(tester, fi_endpoint(tester->domain, info, &tester->endpoint, NULL),
			    "open an endpoint") &&
	       tester_check(tester, fi_ep_bind(tester->endpoint, &tester->av->fid, 0),
			    "bind the address vector") &&
	       tester_check(tester,
			    fi_ep_bind(tester->endpoint, &tester->cq->fid, FI_TRANSMIT | FI_RECV),
			    "bind the completion queue") &&
	       tester_check(tester, fi_enable(tester->endpoint), "enable the endpoint");
}

void tester_close(struct tester *tester)
{
	/* Each of these begins with its fid. */
	void *objects[] = {tester->endpoint, tester->av, tester->cq, tester->domain,
			   tester->fabric};

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		if (objects[i])
			fi_close(objects[i]);
}

bool tester_name(struct tester *tester, struct tester_name *name)
{
	size_t length = sizeof(name->bytes);

	*name = (struct tester_name){0};
	return tester_check(tester, fi_getname(&tester->endpoint->fid, name->bytes, &length),
			    "get the endpoint's name");
}

bool tester_aim(struct tester *tester, const struct tester_name *name)
{
	struct tester_name ended = *name;

	/* Some providers' names are text. */
	ended.bytes[sizeof(ended.bytes) - 1] = 0;

	int count = fi_av_insert(tester->av, ended.bytes, 1, &tester->peer, 0, NULL);

	return tester_check(tester, count ? count : -FI_EINVAL, "insert the peer's address");
}

bool tester_meet(struct tester *tester)
{
	struct tester_name ours;
	struct tester_name theirs;

	return tester_name(tester, &ours) && oob_swap(tester->oob, &ours, &theirs, sizeof(ours)) &&
	       tester_aim(tester, &theirs);
}

bool tester_register(struct tester *tester, void *bytes, size_t length, uint64_t access,
		     struct fid_mr **region)
{
	int mode = tester->info->domain_attr->mr_mode;

	*region = NULL;
	if (!(mode & FI_MR_LOCAL) && !(access & ~LOCAL_ACCESS))
		return true;

	int result = fi_mr_reg(tester->domain, bytes, length, access, 0, ++tester->next_key, 0,
			       region, NULL);

	if (!result && mode & FI_MR_ENDPOINT) {
		result = fi_mr_bind(*region, &tester->endpoint->fid, 0);
		if (!result)
			result = fi_mr_enable(*region);
	}
	return tester_check(tester, result, "register memory");
}

void tester_fail_completion(struct tester *tester, ssize_t result)
{
	struct fi_cq_err_entry entry = {0};
	char text[256] = "";

	if (result != -FI_EAVAIL || fi_cq_readerr(tester->cq, &entry, 0) != 1) {
		tester_check(tester, result, "read the completion queue");
		return;
	}
	if (entry.op_context == &tester->refusals) {
		tester->completed++;
		tester->refusals++;
		return;
	}

	const char *detail =
		fi_cq_strerror(tester->cq, entry.prov_errno, entry.err_data, text, sizeof(text));

	if (!tester->failed)
		notice("an operation failed: %s (%s)", fi_strerror(entry.err),
		       detail ? detail : "");
	tester->failed = true;
}

void tester_idle(void *tester)
{
	struct tester *at = tester;

	do {
		tester_poll(at);
		at = at->companion;
	} while (at != tester);
}

void tester_yield(struct tester *tester)
{
	tester_idle(tester);
	if (tester->oob && !tester->failed && !oob_yield(tester->oob))
		tester->failed = true;
}

bool tester_retry(struct tester *tester, ssize_t result, const char *what)
{
	if (result != -FI_EAGAIN)
		tester_check(tester, result, what);
	else
		tester_spin(tester);
	return !tester->failed;
}
