/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Works out whether another host can be reached, and whether one is involved. */
#include "api/remote_comm.h"

#include <stdlib.h>

#include "api/domain.h"
#include "base/log.h"
#include "base/settings.h"
#include "link/link.h"

static bool is_asked(const struct fi_info *hints)
{
	return (hints->caps | (hints->tx_attr ? hints->tx_attr->caps : 0) |
		(hints->rx_attr ? hints->rx_attr->caps : 0) |
		(hints->domain_attr ? hints->domain_attr->caps : 0)) &
	       FI_REMOTE_COMM;
}

static bool has_key(const struct fi_info *hints)
{
	const struct fi_domain_attr *asked = hints->domain_attr;
	const struct api_domain *domain = asked ? api_domain_of(asked->domain) : NULL;

	return *settings.auth_key || *settings.secret || (asked && asked->auth_key_size) ||
	       (hints->ep_attr && hints->ep_attr->auth_key_size) ||
	       (domain && domain->info->domain_attr->auth_key_size);
}

static bool is_true(const struct fi_info *hints, const struct network *network)
{
	if (address_is_loopback(&network->address))
		return false;
	for_each_link_kind (kind) {
		const struct link_type *type = link_types[kind];

		if (link_kinds_allowed(network->rdma) & 1U << kind && !type->traits.local &&
		    (!type->needs_key || !type->needs_key() || has_key(hints)))
			return true;
	}
	return false;
}

static bool differ(const char *a, const char *b)
{
	return a && b && strcmp(a, b) != 0;
}

/* By the word of Open MPI's launcher, of MPICH's, or of Slurm. */
static bool job_spans_hosts(void)
{
	return differ(getenv("OMPI_COMM_WORLD_SIZE"), getenv("OMPI_COMM_WORLD_LOCAL_SIZE")) ||
	       differ(getenv("PMI_SIZE"), getenv("MPI_LOCALNRANKS")) ||
	       differ(getenv("SLURM_STEP_NUM_NODES"), "1");
}

static bool is_elsewhere(const struct address *address)
{
	struct address from;

	return !address_is_wildcard(address) && !address_is_loopback(address) &&
	       !network_route(address, &from) && !address_same_ip(address, &from);
}

size_t remote_comm_select(const struct fi_info *hints, const struct address *destination,
			  struct network *networks, size_t count)
{
	size_t kept = 0;

	if (!is_asked(hints))
		return count;
	for (size_t i = 0; i < count; i++)
		if (is_true(hints, &networks[i]))
			networks[kept++] = networks[i];
	if (kept)
		return kept;
	if (!job_spans_hosts() && !(destination->family && is_elsewhere(destination)))
		return count;
	log_warn("caps asks for FI_REMOTE_COMM; weft offers it only on an address other than "
		 "loopback, with an RDMA device or with TCP: start under \"weft run\", give an "
		 "auth key, or name tcp in FI_WEFT_LINKS");
	return 0;
}

void remote_comm_answer(struct fi_info *answer, const struct fi_info *hints,
			const struct network *network)
{
	if (is_asked(hints) || is_true(hints, network))
		return;
	answer->caps &= ~FI_REMOTE_COMM;
	answer->domain_attr->caps &= ~FI_REMOTE_COMM;
}
