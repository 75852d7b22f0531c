/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Asks the provider that MPI has loaded which links carried the job. */
#include <string.h>

#include <rdma/fabric.h>
#include <rdma/fi_ext_weft.h>

#include "checked.h"

/* In the order of enum fi_weft_link. */
static const char *const links[] = {"shm", "verbs", "tcp"};
#define LINKS COUNT_OF(links)

struct traffic {
	uint64_t messages;
	uint64_t one_sided;
};

static void add_row(const struct fi_weft_statistics *row, void *argument)
{
	struct traffic *traffic = argument;

	/* What an endpoint sends to itself needs no link. */
	if (!row->peer_name || !strcmp(row->peer_name, row->endpoint_name) ||
	    row->link == FI_WEFT_LINK_NONE)
		return;
	check(row->link - FI_WEFT_LINK_SHM < LINKS);
	traffic += row->link - FI_WEFT_LINK_SHM;
	for (size_t i = 0; i < row->count; i++) {
		const char *name = row->names[i];

		if (!strcmp(name, "messages_sent"))
			traffic->messages += row->values[i];
		if (!strcmp(name, "writes") || !strcmp(name, "reads") || !strcmp(name, "atomics"))
			traffic->one_sided += row->values[i];
	}
}

/* Any fabric of the provider shows the statistics of the whole process. */
static void traffic_read(struct traffic traffic[LINKS])
{
	struct fi_info *hints = fi_allocinfo(), *info;
	struct fi_weft_statistics_ops *statistics;
	struct fid_fabric *fabric;

	check(hints);
	hints->fabric_attr->prov_name = strdup("weft");
	check(!fi_getinfo(FI_VERSION(1, 17), NULL, NULL, 0, hints, &info));
	check(!fi_fabric(info->fabric_attr, &fabric, NULL));
	check(!fi_open_ops(&fabric->fid, FI_WEFT_STATISTICS_OPS, 0, (void **)&statistics, NULL));
	check(!statistics->read(add_row, traffic));
	check(!fi_close(&fabric->fid));
	fi_freeinfo(info);
	fi_freeinfo(hints);
}

void links_report(void)
{
	struct traffic mine[LINKS] = {{0}}, all[LINKS];

	traffic_read(mine);
	MPI_Allreduce(mine, all, 2 * LINKS, MPI_UINT64_T, MPI_SUM, WORLD);
	for (int i = 0; i < LINKS; i++)
		if (!rank && (all[i].messages || all[i].one_sided))
			printf("weft's %s link carried %llu messages and %llu one-sided "
			       "operations\n",
			       links[i], (unsigned long long)all[i].messages,
			       (unsigned long long)all[i].one_sided);
}
