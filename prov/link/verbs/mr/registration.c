/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Registers memory within the memlock limit, and with no key that is in quarantine. */
#include "link/verbs/mr/registration.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/memlock.h"
#include "link/verbs/device.h"

#define NO_LIMIT (SIZE_MAX / 4)
#define WINDOW_MAX (64 * MIB)
#define DRAWS_MAX 16

pthread_mutex_t registration_mutex = PTHREAD_MUTEX_INITIALIZER;

static _Atomic size_t limit = NO_LIMIT;
static size_t pinned[PIN_FOR_USER + 1];

static void read_limit(void)
{
	store_relaxed(&limit, min_size(memlock_limit(), NO_LIMIT));
}

/* A child has pinned nothing. */
static void forget_in_child(void)
{
	pthread_mutex_init(&registration_mutex, NULL);
	memset(pinned, 0, sizeof(pinned));
	cache_forget_in_child();
}

static void register_fork_handlers(void)
{
	pthread_atfork(NULL, NULL, forget_in_child);
}

void registration_start(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, register_fork_handlers);
	read_limit();
}

size_t pin_window(void)
{
	size_t share = max_size(load_relaxed(&limit) / 8, 16 * KIB);

	return min_size((size_t)1 << (63 - __builtin_clzl(share)), WINDOW_MAX);
}

size_t registration_buffer_room(void)
{
	size_t share = load_relaxed(&limit) / 8 * 3;

	pthread_mutex_lock(&registration_mutex);

	size_t room = share - min_size(share, pinned[PIN_FOR_BUFFERS]);

	pthread_mutex_unlock(&registration_mutex);
	return room;
}

void registration_report_limit(size_t need)
{
	static atomic_bool reported;
	size_t memlock = memlock_limit();

	if (memlock == SIZE_MAX) {
		log_warn("out of memory for %zu KiB of RDMA buffers", need / KIB);
		return;
	}
	pthread_mutex_lock(&registration_mutex);

	size_t used = pinned[PIN_FOR_BUFFERS] + pinned[PIN_FOR_USER];

	pthread_mutex_unlock(&registration_mutex);
	log_write(
		atomic_exchange(&reported, true) ? LOG_LEVEL_WARN : LOG_LEVEL_ALERT, __func__,
		__LINE__,
		"the memlock limit is %zu KiB, of which %zu are in use, and an endpoint needs %zu "
		"KiB for RDMA: raise the limit with ulimit -l or in /etc/security/limits.conf",
		memlock / KIB, used / KIB, need / KIB);
}

static size_t footprint(const struct pin *pin)
{
	size_t page = (size_t)getpagesize();

	return align_up(pin->end, page) - align_down(pin->start, page);
}

/* Users' pages leave a quarter of the limit to later endpoints, queues and other libraries. */
static bool charge(const struct pin *pin)
{
	size_t ceiling = pin->purpose == PIN_FOR_USER ? load_relaxed(&limit) / 4 * 3 : NO_LIMIT;
	bool fits;

	if (footprint(pin) > ceiling)
		return false;
	do {
		pthread_mutex_lock(&registration_mutex);
		fits = pinned[PIN_FOR_BUFFERS] + pinned[PIN_FOR_USER] + footprint(pin) <= ceiling;
		if (fits)
			pinned[pin->purpose] += footprint(pin);
		pthread_mutex_unlock(&registration_mutex);
	} while (!fits && cache_evict());
	return fits;
}

static void refund(const struct pin *pin)
{
	pthread_mutex_lock(&registration_mutex);
	pinned[pin->purpose] -= footprint(pin);
	pthread_mutex_unlock(&registration_mutex);
}

static struct ibv_mr *register_pages(const struct pin *pin)
{
	struct ibv_mr *mr;
	int error;

	do {
		mr = ibv_reg_mr(pin->device->pd, (void *)pin->start, pin->end - pin->start,
				pin->access);
		error = errno;
	} while (!mr && error == ENOMEM && cache_evict());
	errno = error;
	return mr;
}

static bool in_quarantine(struct verbs_device *device, uint32_t key)
{
	pthread_mutex_lock(&registration_mutex);

	bool found = hash_find(&device->registrations.quarantine, key);

	pthread_mutex_unlock(&registration_mutex);
	return found;
}

static struct ibv_mr *register_with_fresh_key(const struct pin *pin)
{
	struct verbs_device *device = pin->device;
	struct ibv_mr *blockers[DRAWS_MAX];
	struct ibv_mr *mr;
	int draws = 0;

	while ((mr = register_pages(pin)) && in_quarantine(device, mr->rkey)) {
		ibv_dereg_mr(mr);
		mr = NULL;
		errno = EBUSY;
		if (draws == DRAWS_MAX)
			break;
		/* Takes the key that an adapter might hand out again, and grants nothing with it.
		 */
		blockers[draws++] = ibv_reg_mr(device->pd, &device->flush_byte, 1, 0);
	}

	int error = errno;

	while (draws--)
		if (blockers[draws])
			ibv_dereg_mr(blockers[draws]);
	errno = error;
	return mr;
}

struct pin *registration_open(struct verbs_device *device, const void *address, size_t length,
			      unsigned int access, enum pin_purpose purpose)
{
	struct pin *pin = malloc(sizeof(*pin));

	if (!pin)
		return NULL;
	/* Pinning for writing ends copy-on-write, which could leave the adapter the old pages. */
	*pin = (struct pin){.device = device,
			    .start = (uintptr_t)address,
			    .end = (uintptr_t)address + length,
			    .access = access | IBV_ACCESS_LOCAL_WRITE,
			    .purpose = purpose};
	if (length > device->limits.max_mr_size || length > NO_LIMIT || !charge(pin)) {
		free(pin);
		errno = ENOMEM;
		return NULL;
	}
	pin->mr = register_with_fresh_key(pin);
	if (!pin->mr && errno == EFAULT && pin->access != access) {
		pin->access = access;
		pin->mr = register_with_fresh_key(pin);
	}
	if (pin->mr) {
		pin->base = (struct link_mr){&device->base, pin->mr->rkey, 0};
		trace_event(REGISTER, (struct trace_subject){.link = LINK_VERBS}, 0, 0, length, 0);
		return pin;
	}

	int error = errno ? errno : EIO;

	if (error == ENOMEM)
		read_limit();
	refund(pin);
	free(pin);
	errno = error;
	return NULL;
}

void registration_close(struct pin *pin)
{
	trace_event(DEREGISTER, (struct trace_subject){.link = LINK_VERBS}, 0, 0,
		    pin->end - pin->start, 0);
	errno = ibv_dereg_mr(pin->mr);
	if (errno && !load_relaxed(&pin->device->failed))
		log_errno("deregister memory");
	refund(pin);
	free(pin);
}

void registrations_close(struct verbs_device *device)
{
	cache_forget_device(device);
	hash_clear(&device->registrations.quarantine);
}

struct link_mr *pin_expose(struct link_device *device, void *address, size_t length, bool read,
			   bool write)
{
	unsigned int access = (read ? IBV_ACCESS_REMOTE_READ : 0) |
			      (write ? IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_LOCAL_WRITE : 0);
	struct pin *pin =
		registration_open(device_of(device), address, length, access, PIN_FOR_USER);

	return pin ? &pin->base : NULL;
}

void pin_withdraw(struct link_mr *mr)
{
	registration_close(container_of(mr, struct pin, base));
}

bool pin_quarantine(struct link_device *base, uint32_t key)
{
	struct verbs_device *device = device_of(base);

	pthread_mutex_lock(&registration_mutex);

	uintptr_t count = (uintptr_t)hash_find(&device->registrations.quarantine, key);
	bool done = hash_set(&device->registrations.quarantine, key, (void *)(count + 1));

	pthread_mutex_unlock(&registration_mutex);
	return done;
}

void pin_end_quarantine(struct link_device *base, uint32_t key)
{
	struct verbs_device *device = device_of(base);

	pthread_mutex_lock(&registration_mutex);

	uintptr_t count = (uintptr_t)hash_find(&device->registrations.quarantine, key);

	if (count > 1)
		hash_set(&device->registrations.quarantine, key, (void *)(count - 1));
	else
		hash_remove(&device->registrations.quarantine, key);
	pthread_mutex_unlock(&registration_mutex);
}
