/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Opens a station on each address, since no link but TCP knows a wildcard. */
#include "api/outposts.h"

#include "api/object.h"

/* An address that is not ready for use must not keep the others from being heard. */
static int add(struct outposts *outposts, struct network network,
	       struct station_attributes attributes)
{
	if (address_equal(&network.address, &attributes.address) ||
	    outposts_find(outposts, &network.address))
		return 0;
	attributes.address = network.address;
	attributes.rdma = network.rdma;

	int error = station_open(&attributes, &outposts->stations[outposts->count]);

	if (!error)
		outposts->networks[outposts->count++] = network;
	return error == -FI_EADDRNOTAVAIL || error == -FI_ENODEV ? 0 : error;
}

int outposts_open(struct outposts *outposts, const struct station_attributes *main)
{
	struct network_filter filter = {.family = main->address.family,
					.address.port = main->address.port};
	ssize_t found = network_find(&filter, &outposts->networks);

	if (found < 0)
		return (int)found;
	outposts->stations = object_allocate(found * sizeof(struct station *), "listeners");
	outposts->count = 0;

	int error = outposts->stations ? 0 : -FI_ENOMEM;

	for (ssize_t i = 0; !error && i < found; i++)
		error = add(outposts, outposts->networks[i], *main);
	if (error) {
		outposts_stop(outposts);
		outposts_free(outposts);
	}
	return error;
}

void outposts_listen(struct outposts *outposts, struct event_queue *queue, struct fid *fid)
{
	for (size_t i = 0; i < outposts->count; i++)
		station_listen(outposts->stations[i], queue, fid);
}

const struct network *outposts_find(const struct outposts *outposts, const struct address *name)
{
	for (size_t i = 0; i < outposts->count; i++)
		if (address_equal(&outposts->networks[i].address, name))
			return &outposts->networks[i];
	return NULL;
}

void outposts_stop(struct outposts *outposts)
{
	for (size_t i = 0; i < outposts->count; i++)
		station_close(outposts->stations[i]);
}

void outposts_free(struct outposts *outposts)
{
	free(outposts->networks);
	free(outposts->stations);
	*outposts = (struct outposts){0};
}
