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
	change progress/output.c 'case METHOD_RDMA:' \
		'case METHOD_RDMA: round_begin(request); request_enter(request, REQUEST_POSTING);' &&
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

# A write's stripes are taken as visible once they are acknowledged.
stripes_are_not_flushed() {
	change lane/stripe.c '(flushed || !lane_works' '(true || !lane_works' &&
		change lane/stripe.c 'whole->transfer.write && !stripe->flushing' false
}

# A NOTICE that has outlived its connection still vouches for the writes before it.
notice_outlives_its_writes() {
	change lane/resend.c 'notice->timing = NOTICE_CUT_OFF' '(void)0'
}

# A side goes on over the next lane before the peer has said how much came over the last.
cursor_is_not_awaited() {
	change connect/failover.c ' && lanes->main->has_peer_cursor' ''
}

# The peer is not told that a lane has ended.
end_is_not_told() {
	change lane/lane.c 'lane->told = false;' '(void)lane;'
}

# Nothing looks after what was sent on the slower link, unless an operation waits for it.
socket_is_not_watched() {
	change connect/failover.c '(watched && !main->type->drained(main))' false
}

# An address that both hosts have makes a path.
bridges_are_paired() {
	change lane/path.c '	drop_shared_addresses(peer, sides);' ''
}

# The link is not told that a lane has yet to open.
joining_lane_is_retired() {
	change lane/lane.c 'connection->joining = true' 'connection->joining = false'
}
