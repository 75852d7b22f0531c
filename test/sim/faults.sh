# SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only
# Faults that the simulation must find. Each function puts one into a copy of prov/proto.
# shellcheck shell=bash

# change FILE TEXT NEW_TEXT: fails unless the text is there.
change() {
	local whole
	whole=$(<"$1")
	[[ $whole == *"$2"* ]] || { echo "$1 no longer has: $2" && return 1; }
	echo "${whole/"$2"/"$3"}" >"$1"
}

# An access that the link has no room for counts as under way. Those that come back go before it.
stalled_access_counts() {
	change progress/output.c 'case PATH_RDMA:' \
		'case PATH_RDMA: round_begin(request); request_enter(request, REQUEST_POSTING);' &&
		change progress/output.c '*request = request_first(peer, REQUESTS_CURRENT);' \
			'*request = request_first(peer, REQUESTS_CURRENT), *back = request_first(peer, REQUESTS_QUEUED);
			if (request && request->state == REQUEST_POSTING && back && back->returns &&
			    back->serial < request->serial && peer->engine->ordered)
				return start(back);'
}

# Besides, accesses stand in the queue in the order of their return, and not of their posting.
order_of_return_counts() {
	stalled_access_counts &&
		change state/request.c 'container_of(position, struct request, node)->serial < request->serial' \
			'(request->returns ? container_of(position, struct request, node)->returns
				: container_of(position, struct request, node)->serial < request->serial)'
}

# The queue is not tried again when what it waited for has ended.
queue_is_forgotten() {
	change state/request.c 'unlikely(!list_empty(&peer->tx.requests[REQUESTS_QUEUED]))' false
}
