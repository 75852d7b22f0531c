/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens and closes a station, and handles what is rare in its data path. */
#include "cli/station.h"

#include <rdma/fi_cm.h>

#include "cli/output.h"

#define LOCAL_ACCESS (FI_SEND | FI_RECV | FI_READ | FI_WRITE)

int station_find(const struct station_wish *wish, struct fi_info **info)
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
	hints->domain_attr->mr_mode = FI_MR_LOCAL | FI_MR_ENDPOINT;
	if (!wish->scalable_regions)
		hints->domain_attr->mr_mode |= FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
	hints->fabric_attr->prov_name = format_text("%s", wish->provider);

	int result = fi_getinfo(FI_VERSION(1, 17), wish->address, NULL,
				wish->address ? FI_SOURCE : 0, hints, info);

	fi_freeinfo(hints);
	return result;
}

bool station_check(struct station *station, ssize_t result, const char *what)
{
	if (result < 0 && !station->failed) {
		notice("cannot %s: %s", what, fi_strerror((int)-result));
		station->failed = true;
	}
	return result >= 0;
}

bool station_open(struct station *station, struct fi_info *info, struct rendezvous *rendezvous)
{
	struct fi_cq_attr cq = {.format = FI_CQ_FORMAT_CONTEXT, .size = (size_t)2 * STATION_DEPTH};
	struct fi_av_attr av = {.type = info->domain_attr->av_type};

	*station = (struct station){
		.info = info,
		.inject_size = info->tx_attr->inject_size,
		.rendezvous = rendezvous,
		.companion = station,
	};
	return station_check(station, fi_fabric(info->fabric_attr, &station->fabric, NULL),
			     "open the fabric") &&
	       station_check(station, fi_domain(station->fabric, info, &station->domain, NULL),
			     "open the domain") &&
	       station_check(station, fi_cq_open(station->domain, &cq, &station->cq, NULL),
			     "open a completion queue") &&
	       station_check(station, fi_av_open(station->domain, &av, &station->av, NULL),
			     "open an address vector") &&
	       station_check(station, fi_endpoint(station->domain, info, &station->endpoint, NULL),
			     "open an endpoint") &&
	       station_check(station, fi_ep_bind(station->endpoint, &station->av->fid, 0),
			     "bind the address vector") &&
	       station_check(
		       station,
		       fi_ep_bind(station->endpoint, &station->cq->fid, FI_TRANSMIT | FI_RECV),
		       "bind the completion queue") &&
	       station_check(station, fi_enable(station->endpoint), "enable the endpoint");
}

void station_close(struct station *station)
{
	/* Each of these begins with its fid. */
	void *objects[] = {station->endpoint, station->av, station->cq, station->domain,
			   station->fabric};

	for (size_t i = 0; i < ARRAY_SIZE(objects); i++)
		if (objects[i])
			fi_close(objects[i]);
}

bool station_name(struct station *station, struct station_name *name)
{
	size_t length = sizeof(name->bytes);

	*name = (struct station_name){0};
	return station_check(station, fi_getname(&station->endpoint->fid, name->bytes, &length),
			     "get the endpoint's name");
}

bool station_aim(struct station *station, const struct station_name *name)
{
	struct station_name ended = *name;

	/* Some providers' names are text. */
	ended.bytes[sizeof(ended.bytes) - 1] = 0;

	int count = fi_av_insert(station->av, ended.bytes, 1, &station->peer, 0, NULL);

	return station_check(station, count ? count : -FI_EINVAL, "insert the peer's address");
}

bool station_meet(struct station *station)
{
	struct station_name ours;
	struct station_name theirs;

	return station_name(station, &ours) &&
	       rendezvous_swap(station->rendezvous, &ours, &theirs, sizeof(ours)) &&
	       station_aim(station, &theirs);
}

bool station_register(struct station *station, void *bytes, size_t length, uint64_t access,
		      struct fid_mr **region)
{
	int mode = station->info->domain_attr->mr_mode;

	*region = NULL;
	if (!(mode & FI_MR_LOCAL) && !(access & ~LOCAL_ACCESS))
		return true;

	int result = fi_mr_reg(station->domain, bytes, length, access, 0, ++station->next_key, 0,
			       region, NULL);

	if (!result && mode & FI_MR_ENDPOINT) {
		result = fi_mr_bind(*region, &station->endpoint->fid, 0);
		if (!result)
			result = fi_mr_enable(*region);
	}
	return station_check(station, result, "register memory");
}

void station_fail_completion(struct station *station, ssize_t result)
{
	struct fi_cq_err_entry entry = {0};
	char text[256] = "";

	if (result != -FI_EAVAIL || fi_cq_readerr(station->cq, &entry, 0) != 1) {
		station_check(station, result, "read the completion queue");
		return;
	}

	const char *detail =
		fi_cq_strerror(station->cq, entry.prov_errno, entry.err_data, text, sizeof(text));

	if (!station->failed)
		notice("an operation failed: %s (%s)", fi_strerror(entry.err),
		       detail ? detail : "");
	station->failed = true;
}

void station_idle(void *station)
{
	struct station *at = station;

	do {
		station_poll(at);
		at = at->companion;
	} while (at != station);
}

void station_yield(struct station *station)
{
	station_idle(station);
	if (station->rendezvous && !station->failed && !rendezvous_yield(station->rendezvous))
		station->failed = true;
}

bool station_retry(struct station *station, ssize_t result, const char *what)
{
	if (result != -FI_EAGAIN)
		station_check(station, result, what);
	else
		station_spin(station);
	return !station->failed;
}
