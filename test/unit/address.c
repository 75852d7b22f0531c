/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Tests of base/address. */
#include "base/address.h"

#include <arpa/inet.h>

#include "unit.h"

static struct address make(const char *ip, uint16_t port)
{
	struct address address = {.family = strchr(ip, ':') ? AF_INET6 : AF_INET, .port = port};

	cr_assert_eq(inet_pton(address.family, ip, address.ip), 1);
	return address;
}

Test(address, survives_a_socket_address_at_any_alignment)
{
	const struct address samples[] = {make("10.1.2.3", 4000), make("fd00::7", 65535)};

	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		union socket_address socket_address;
		socklen_t length = address_to_socket(&samples[i], &socket_address);
		char bytes[1 + sizeof(socket_address)];
		struct address back;

		cr_assert_eq(length, i ? sizeof(socket_address.v6) : sizeof(socket_address.v4));
		cr_assert_eq(socket_address.v4.sin_port, htons(samples[i].port));
		memcpy(bytes + 1, &socket_address, length);
		cr_assert_not(address_from_socket(&back, bytes + 1, length - 1));
		cr_assert(address_from_socket(&back, bytes + 1, length));
		cr_assert(address_equal(&back, &samples[i]));
	}
}

Test(address, ignores_padding_and_refuses_other_families)
{
	struct address expected = make("10.1.2.3", 1);
	union socket_address dirty;
	struct address read;

	address_to_socket(&expected, &dirty);
	memset(dirty.v4.sin_zero, 0xff, sizeof(dirty.v4.sin_zero));
	cr_assert(address_from_socket(&read, &dirty, sizeof(dirty)));
	cr_assert_eq(address_hash(&read), address_hash(&expected));
	dirty.any.sa_family = AF_UNIX;
	cr_assert_not(address_from_socket(&read, &dirty, sizeof(dirty)));
	cr_assert(address_equal(&read, &expected), "a failure leaves the output alone");
}

Test(address, reads_as_text)
{
	struct address four = make("10.0.0.1", 4000);
	struct address six = make("ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", 65535);
	struct address_text texts[] = {address_text(&four), address_text(&six)};

	cr_assert_str_eq(texts[0].text, "10.0.0.1:4000");
	cr_assert_str_eq(texts[1].text, "[ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff]:65535");
}

Test(address, knows_loopback_and_wildcard)
{
	static const struct {
		const char *ip;
		bool loopback;
		bool wildcard;
	} cases[] = {{"127.0.0.1", true, false}, {"127.9.9.9", true, false},
		     {"::1", true, false},	 {"0.0.0.0", false, true},
		     {"::", false, true},	 {"7f00::1", false, false},
		     {"10.0.0.1", false, false}};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct address address = make(cases[i].ip, 9);

		cr_assert_eq(address_is_loopback(&address), cases[i].loopback, "%s", cases[i].ip);
		cr_assert_eq(address_is_wildcard(&address), cases[i].wildcard, "%s", cases[i].ip);
	}
}

Test(address, compares_port_and_family)
{
	struct address first = make("1.2.3.4", 1);
	struct address other_port = make("1.2.3.4", 2);
	struct address same_bytes = make("102:304::", 1);

	cr_assert(address_same_ip(&first, &other_port) && !address_equal(&first, &other_port));
	cr_assert_not(address_same_ip(&first, &same_bytes));
}
