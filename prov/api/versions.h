/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Values that the headers of libfabric 1.17 lack, or that those of 2.x warn of. */
#pragma once

#include <rdma/fabric.h>
#include <rdma/fi_eq.h>

#define MR_MODE_BASIC (1 << 0)
#define MR_MODE_SCALABLE (1 << 1)
#define MR_HOST_ALLOCATED (1ULL << 45)
#define DOMAIN_BIND_REGISTRATIONS (1ULL << 59)
#define FORMAT_SOCKADDR_IP 17
#define PROGRESS_CONTROL_UNIFIED 3
/* The core sets it when a utility provider looks for something to run on. */
#define GETINFO_FOR_LAYERING (1ULL << 59)

enum {
	OPTION_CUDA_API_PERMITTED = 10,
	OPTION_SHARED_MEMORY_PERMITTED,
	OPTION_MAX_MSG_SIZE,
	OPTION_MAX_TAGGED_SIZE,
	OPTION_MAX_RMA_SIZE,
	OPTION_MAX_ATOMIC_SIZE,
	OPTION_INJECT_MSG_SIZE,
	OPTION_INJECT_TAGGED_SIZE,
	OPTION_INJECT_RMA_SIZE,
	OPTION_INJECT_ATOMIC_SIZE,
	SIZE_OPTIONS = OPTION_INJECT_ATOMIC_SIZE - OPTION_MAX_MSG_SIZE + 1
};

/* The end of fi_domain_attr. A field exists if the library that is running has it. */
struct domain_attributes_tail {
	uint32_t tclass;
	size_t max_ep_auth_key;	 /* since 1.20 */
	uint32_t max_group_id;	 /* since 2.0 */
	uint64_t max_cntr_value; /* these two since 2.5 */
	uint64_t max_err_cntr_value;
};

/* The src_addr of fi_cq_err_entry, which callers have from API version 1.20 on. */
static inline fi_addr_t *error_entry_source(struct fi_cq_err_entry *entry)
{
	return (void *)((char *)entry + offsetof(struct fi_cq_err_entry, err_data_size) +
			sizeof(size_t));
}

static inline struct domain_attributes_tail *domain_attributes_tail(struct fi_domain_attr *head)
{
	return (void *)((char *)head + offsetof(struct fi_domain_attr, tclass));
}
