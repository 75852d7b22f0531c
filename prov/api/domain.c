/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* A domain: one IP address, with its RDMA device if it has one. */
#include "api/domain.h"

#include "api/av.h"
#include "api/cntr.h"
#include "api/cq.h"
#include "api/endpoint.h"
#include "api/eq.h"
#include "api/offer.h"
#include "api/trigger.h"
#include "api/versions.h"

static void free_domain(struct api_domain *domain)
{
	if (domain->domain)
		domain_close(domain->domain);
	eq_release(domain->eq);
	counter_close(&domain->unread_counter);
	engine_set_close(&domain->engines);
	pthread_mutex_destroy(&domain->trigger_mutex);
	pthread_mutex_destroy(&domain->mutex);
	fi_freeinfo(domain->info);
	domain->fabric->users--;
	free(domain);
}

static int close_domain(struct fid *fid)
{
	struct api_domain *domain = container_of(fid, struct api_domain, fid.fid);

	if (object_is_inherited(domain->opener))
		return 0;

	int error = object_check_unused(&domain->users, "a domain");

	if (!error)
		free_domain(domain);
	return error;
}

static int bind_domain(struct fid *fid, struct fid *other, uint64_t flags)
{
	struct api_domain *domain = container_of(fid, struct api_domain, fid.fid);
	int error = object_check_flags(flags, DOMAIN_BIND_REGISTRATIONS, "fi_domain_bind()");

	if (!error)
		error = eq_bind(&domain->eq, other);
	if (!error)
		domain->reports_registrations = flags;
	return error;
}

static int control_domain(struct fid *fid, int command, void *argument)
{
	struct api_domain *domain = container_of(fid, struct api_domain, fid.fid);

	switch (command) {
	case FI_MAP_RAW_MR:
		return mr_map_raw_key(argument);
	case FI_UNMAP_KEY:
		return 0;
	case FI_QUEUE_WORK:
		return work_queue(domain, argument);
	case FI_CANCEL_WORK:
		return work_cancel(domain, argument);
	case FI_FLUSH_WORK:
		return work_flush(domain, argument);
	default:
		return -FI_ENOSYS;
	}
}

static int open_endpoint_with_flags(struct fid_domain *domain, struct fi_info *info,
				    struct fid_ep **result, uint64_t flags, void *context)
{
	int error = object_check_flags(flags, 0, "fi_endpoint2()");

	return error ? error : endpoint_open(domain, info, result, context);
}

static struct fi_ops domain_fid_ops = OBJECT_OPS(close_domain, bind_domain, control_domain);

static struct fi_ops_domain domain_ops = {
	.size = sizeof(domain_ops),
	.av_open = av_open,
	.cq_open = cq_open,
	.endpoint = endpoint_open,
	.scalable_ep = endpoint_open_scalable,
	.cntr_open = cntr_open,
	.poll_open = poll_set_open,
	.stx_ctx = shared_transmit_open,
	.srx_ctx = shared_receive_open,
	.query_atomic = atomic_query,
	.query_collective = UNSUPPORTED,
	.endpoint2 = open_endpoint_with_flags,
};

static int open_protocol(struct api_domain *domain, bool manual_progress)
{
	struct interface_attributes interfaces[INTERFACES_MAX];
	ssize_t count = network_interfaces(&domain->network, interfaces);

	return count < 0 ? (int)count
			 : domain_open(interfaces, count, manual_progress, &domain->domain);
}

int api_domain_open(struct fid_fabric *fabric, struct fi_info *info, struct fid_domain **result,
		    void *context)
{
	if (!info || !info->domain_attr)
		return log_error(-FI_EINVAL, "fi_domain() needs an info from fi_getinfo()");
	if (!offer_meets(&(struct fi_info){.domain_attr = info->domain_attr}, FI_EP_RDM,
			 LOG_LEVEL_WARN))
		return -FI_EINVAL;

	struct api_domain *domain = object_allocate(sizeof(*domain), "a domain");

	if (!domain)
		return -FI_ENOMEM;
	domain->fid.fid = (struct fid){FI_CLASS_DOMAIN, context, &domain_fid_ops};
	domain->fid.ops = &domain_ops;
	domain->fid.mr = &mr_ops;
	domain->opener = getpid();
	domain->fabric = fabric_of(fabric);
	domain->fabric->users++;
	domain->basic_regions = info->domain_attr->mr_mode & (MR_MODE_BASIC | FI_MR_VIRT_ADDR);
	domain->info = fi_dupinfo(info);
	pthread_mutex_init(&domain->mutex, NULL);
	pthread_mutex_init(&domain->trigger_mutex, NULL);
	list_init(&domain->endpoints);
	list_init(&domain->triggering_counters);
	engine_set_open(&domain->engines);
	counter_open(&domain->unread_counter, false, NULL);

	unsigned int progress = info->domain_attr->data_progress;
	bool manual = progress == FI_PROGRESS_MANUAL || progress == PROGRESS_CONTROL_UNIFIED;
	int error = domain->info ? network_of_info(info, &domain->network) : -FI_ENOMEM;

	domain->network.address.port = 0;
	if (!error)
		error = open_protocol(domain, manual);

	uint8_t dscp;

	if (!error && network_dscp(info, &dscp))
		domain_set_dscp(domain->domain, dscp);
	if (error)
		free_domain(domain);
	else
		*result = &domain->fid;
	return error;
}

struct api_domain *api_domain_of(struct fid_domain *domain)
{
	if (!domain || domain->ops != &domain_ops)
		return NULL;
	return container_of(domain, struct api_domain, fid);
}
