/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens a station on each address, since no link but TCP knows a wildcard. */
#include "api/wildcard.h"

#include "api/object.h"

/* An address that is not ready for use must not keep the others from being heard. */
static int add(struct wildcard *wildcard, struct network network,
	       struct station_attributes attributes)
{
	if (address_equal(&network.address, &attributes.address) ||
	    wildcard_find(wildcard, &network.address))
		return 0;
	attributes.address = network.address;
	attributes.rdma = network.rdma;

	int error = station_open(&attributes, &wildcard->stations[wildcard->count]);

	if (!error)
		wildcard->networks[wildcard->count++] = network;
	return error == -FI_EADDRNOTAVAIL || error == -FI_ENODEV ? 0 : error;
}

int wildcard_open(struct wildcard *wildcard, const struct station_attributes *main)
{
	struct network_filter filter = {.family = main->address.family,
					.address.port = main->address.port};
	ssize_t found = network_find(&filter, &wildcard->networks);

	if (found < 0)
		return (int)found;
	wildcard->stations = object_allocate(found * sizeof(struct station *), "listeners");
	wildcard->count = 0;

	int error = wildcard->stations ? 0 : -FI_ENOMEM;

	for (ssize_t i = 0; !error && i < found; i++)
		error = add(wildcard, wildcard->networks[i], *main);
	if (error) {
		wildcard_stop(wildcard);
		wildcard_free(wildcard);
	}
	return error;
}

void wildcard_listen(struct wildcard *wildcard, struct event_queue *queue, struct fid *fid)
{
	for (size_t i = 0; i < wildcard->count; i++)
		station_listen(wildcard->stations[i], queue, fid);
}

const struct network *wildcard_find(const struct wildcard *wildcard, const struct address *name)
{
	for (size_t i = 0; i < wildcard->count; i++)
		if (address_equal(&wildcard->networks[i].address, name))
			return &wildcard->networks[i];
	return NULL;
}

void wildcard_stop(struct wildcard *wildcard)
{
	for (size_t i = 0; i < wildcard->count; i++)
		station_close(wildcard->stations[i]);
}

void wildcard_free(struct wildcard *wildcard)
{
	free(wildcard->networks);
	free(wildcard->stations);
	*wildcard = (struct wildcard){0};
}
