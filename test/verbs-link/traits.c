/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* The linker's --wrap puts these between the link and libibverbs. */
#include "traits.h"

#include <errno.h>
#include <infiniband/verbs.h>

struct traits traits;

__typeof__(ibv_create_qp) real_create_qp __asm__("__real_ibv_create_qp");
__typeof__(ibv_create_qp) limited_create_qp __asm__("__wrap_ibv_create_qp");
__typeof__(ibv_resize_cq) real_resize_cq __asm__("__real_ibv_resize_cq");
__typeof__(ibv_resize_cq) limited_resize_cq __asm__("__wrap_ibv_resize_cq");

struct ibv_qp *limited_create_qp(struct ibv_pd *protection, struct ibv_qp_init_attr *attributes)
{
	if (traits.inline_limit == INLINE_UNCHANGED ||
	    attributes->cap.max_inline_data <= traits.inline_max)
		return real_create_qp(protection, attributes);
	if (traits.inline_limit == INLINE_REFUSED) {
		errno = EINVAL;
		return NULL;
	}
	attributes->cap.max_inline_data = traits.inline_max;

	struct ibv_qp *pair = real_create_qp(protection, attributes);

	attributes->cap.max_inline_data = traits.inline_max;
	return pair;
}

int limited_resize_cq(struct ibv_cq *queue, int entries)
{
	return traits.fixed_completions ? EOPNOTSUPP : real_resize_cq(queue, entries);
}
