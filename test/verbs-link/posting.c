/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What is posted, and when. */
#include "base/settings.h"
#include "exposed.h"
#include "link/verbs/state.h"

TestSuite(posting, .init = pair_set_up, .fini = pair_tear_down);

/* Without a push. As far as the link can tell, no time passes. Returns whether the last waits. */
static bool send_burst(unsigned int length)
{
	bool held = false;

	for (unsigned int i = 0; i < length; i++) {
		cr_assert(side_send(&dialler, 8, false, &held));
		connection_of(dialler.connection)->burst_time = clock_now() + 3600 * SECOND;
	}
	return held;
}

static void compute(void)
{
	connection_of(dialler.connection)->burst_time = clock_now() - SECOND;
}

/* Leaves the dialler all its credits. */
static void settle(void)
{
	await(acceptor.received == dialler.sent);
	await(side_send(&acceptor, 8, false, NULL));
	await(dialler.received == acceptor.sent && verbs_drained(dialler.connection));
	await(wrs_outstanding(connection_of(dialler.connection)) < SIGNAL_INTERVAL);
}

Test(posting, a_burst_of_16_goes_at_once_behind_other_short_ones)
{
	connect_sides(&dialler, &acceptor);
	for (unsigned int before = 0; before <= 12; before += 4) {
		unsigned int sends = census.sends;

		send_burst(before);
		compute();
		cr_assert(!send_burst(16));
		cr_assert_eq(census.sends - sends, before + 16);
		settle();
	}
}

Test(posting, the_end_of_a_longer_burst_waits_only_the_first_time)
{
	static const unsigned int lengths[] = {20, 100, 250};

	connect_sides(&dialler, &acceptor);
	for (unsigned int round = 0; round < 4; round++) {
		for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
			unsigned int sends = census.sends;

			cr_assert_eq(send_burst(lengths[i]), round == 0);
			cr_assert_leq(census.sends - sends, 17 + 3 * (lengths[i] / 64 + 1));
			compute();
			settle();
		}
	}
}

/* Returns the sends that the last window took. */
static unsigned int stream(unsigned int windows)
{
	unsigned int sends = 0;

	while (windows--) {
		sends = census.sends;
		send_burst(64);
		verbs_push(dialler.link);
		sends = census.sends - sends;
		settle();
	}
	return sends;
}

/* One frame goes before the clock is read, so "gap" comes behind it. */
static void check_burst_behind_stream(uint64_t gap)
{
	unsigned int sends = census.sends;

	send_burst(1);
	connection_of(dialler.connection)->burst_time = clock_now() - gap;
	cr_assert(!send_burst(15));
	cr_assert_eq(census.sends - sends, 16);
	settle();
}

Test(posting, a_stream_shares_more_packets_and_a_burst_out_of_its_step_goes_at_once)
{
	connect_sides(&dialler, &acceptor);
	cr_assert_eq(stream(1), 18);
	cr_assert_eq(stream(9), 4);
	/* After a lone message, such as a barrier's. */
	send_burst(1);
	settle();
	check_burst_behind_stream(0);
	/* After computing, or a longer wait than usual. */
	cr_assert_eq(stream(4), 4);
	check_burst_behind_stream(SECOND);
}

/* Its first frames cannot be told from those of the stream's next burst. */
Test(posting, a_burst_in_step_with_a_stream_waits_once)
{
	connect_sides(&dialler, &acceptor);
	cr_assert_eq(stream(9), 4);
	cr_assert(send_burst(9));
	compute();
	settle();
	check_burst_behind_stream(0);
}

Test(posting, small_writes_under_more_share_doorbells_and_completions)
{
	static uint64_t target[32];
	struct link_mr *mr = expose(target, sizeof(target), false, true);

	connect_sides(&dialler, &acceptor);
	for (uint64_t i = 0; i < ARRAY_SIZE(target); i++) {
		/* A run ends with a write that lacks the flag, or else with a push. */
		cr_assert_eq(verbs_transfer(dialler.connection,
					    &(struct transfer){.write = true,
							       .more = i != 19,
							       .local = &i,
							       .length = sizeof(i),
							       .remote = address_in(mr, &target[i]),
							       .rkey = mr->rkeys[0],
							       .token = &target[i]}),
			     sizeof(i));
		cr_assert_eq(census.writes, i < 15 ? 0 : i < 19 ? 16 : 20);
	}
	await(dialler.result_count == ARRAY_SIZE(target));
	cr_assert_eq(census.doorbells, 3);
	cr_assert_eq(census.signalled, 3);
	for (size_t i = 0; i < ARRAY_SIZE(target); i++)
		cr_assert(target[i] == i && dialler.results[i].token == &target[i] &&
			  dialler.results[i].status == TRANSFER_DONE);
	verbs_rdma.withdraw(mr);
}

Test(posting, a_refusal_within_a_chain_is_blamed_on_its_own_write)
{
	static uint8_t target[8];
	struct link_mr *mr = expose(target, sizeof(target), false, true);

	connect_sides(&dialler, &acceptor);
	for (size_t i = 0; i < 5; i++)
		start_transfer(
			(struct transfer){.write = true,
					  .more = true,
					  .local = "x",
					  .length = 1,
					  .remote = address_in(mr, target + (i == 2 ? 8 : i)),
					  .rkey = mr->rkeys[0]});
	await_break_and_connect();
	await(dialler.result_count == 5);
	for (size_t i = 0; i < 5; i++)
		cr_assert_eq(dialler.results[i].status, i < 2	 ? TRANSFER_DONE
							: i == 2 ? TRANSFER_REFUSED
								 : TRANSFER_NOT_RUN);
	cr_assert_str_eq((char *)target, "xx");
	verbs_rdma.withdraw(mr);
}

Test(posting, reads_do_not_wait_for_each_other)
{
	static uint8_t memory[2][32][12 * KIB];
	struct link_mr *mr = expose(memory[0], sizeof(memory[0]), true, false);
	struct ibv_qp_init_attr unused;
	struct ibv_qp_attr attributes;

	connect_sides(&dialler, &acceptor);
	for (size_t i = 0; i < 32; i++)
		cr_assert_eq(
			verbs_transfer(dialler.connection,
				       &(struct transfer){.local = memory[1][i],
							  .length = 12 * KIB,
							  .remote = address_in(
								  mr, memset(memory[0][i],
									     (int)i + 1, 12 * KIB)),
							  .rkey = mr->rkeys[0]}),
			12 * KIB);
	cr_assert_eq(census.reads, 32);
	cr_assert_eq(ibv_query_qp(connection_of(dialler.connection)->qp, &attributes,
				  IBV_QP_MAX_QP_RD_ATOMIC, &unused),
		     0);
	cr_assert_eq(attributes.max_rd_atomic,
		     min_size(32, device_of(device)->limits.max_qp_rd_atom));
	await(dialler.result_count == 32);
	cr_assert(!memcmp(memory[0], memory[1], sizeof(memory[0])));
	verbs_rdma.withdraw(mr);
}

Test(posting, only_the_first_read_behind_a_packet_needs_an_empty_write)
{
	static uint8_t memory[2];
	struct link_mr *mr = expose(memory, 1, true, false);

	connect_sides(&dialler, &acceptor);
	for (unsigned int i = 1; i <= 4; i++) {
		send_burst(1);
		start_transfer((struct transfer){.local = memory + 1,
						 .length = 1,
						 .remote = address_in(mr, memory),
						 .rkey = mr->rkeys[0]});
		await(dialler.result_count == i);
	}
	cr_assert_leq(census.writes, 1);
	verbs_rdma.withdraw(mr);
}

static struct ibv_qp_attr query(struct side *side)
{
	struct ibv_qp_init_attr unused;
	struct ibv_qp_attr attributes;

	cr_assert_eq(ibv_query_qp(connection_of(side->connection)->qp, &attributes,
				  IBV_QP_AV | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT, &unused),
		     0);
	return attributes;
}

static void check_class(const char *setting, int dscp, int expected)
{
	settings.traffic_class = setting;
	pair_reopen(traits);
	if (dscp >= 0)
		verbs_device_set_dscp(device, dscp);
	connect_sides(&dialler, &acceptor);
	cr_assert_eq(query(&dialler).ah_attr.grh.traffic_class, expected);
	cr_assert_eq(query(&acceptor).ah_attr.grh.traffic_class, expected);
}

Test(posting, the_traffic_class_is_the_setting_or_else_the_applications_or_else_106)
{
	if (!device_of(device)->soft_roce)
		cr_skip_test("this host may have a default of its own");
	check_class("", -1, 106);
	check_class("", 40, 162);
	check_class(" 0 ", 40, 0);
	check_class("0x60", -1, 96);
	check_class("256", -1, 106);
}

Test(posting, by_default_a_silent_path_fails_in_a_second)
{
	connect_sides(&dialler, &acceptor);
	for (int i = 0; i < 2; i++) {
		struct ibv_qp_attr qp = query(i ? &acceptor : &dialler);

		cr_assert(qp.timeout && (qp.retry_cnt + 1) << qp.timeout <= 4 << 16);
	}
}

Test(posting, the_acknowledgement_time_out_is_rounded_up)
{
	settings.ack_timeout = 100 * MILLISECOND;
	connect_sides(&dialler, &acceptor);
	cr_assert(query(&dialler).timeout == 15 && query(&acceptor).timeout == 15);
}

Test(posting, buffers_have_relaxed_ordering_and_exposed_memory_has_not)
{
	static uint8_t byte;
	unsigned int relaxed = census.relaxed_mrs;

	cr_assert_eq(relaxed, 2);
	verbs_rdma.withdraw(expose(&byte, 1, true, true));
	cr_assert_eq(census.relaxed_mrs, relaxed);
}
