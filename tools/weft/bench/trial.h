/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/*
 * Times one kind of work at one size, between a leader and a follower, over any transport.
 * contrib/compare runs other libraries through this same code. A function that returns false has
 * said why.
 */
#pragma once

#include "base/compiler.h"

#define WINDOW 64
#define TRIAL_SWAP_MAX 16

enum {
	TAG_DATA = 1,
	TAG_REPLY,
	TAG_CONTROL
};

enum buffer_use {
	BUFFERS_REUSED,	 /* one buffer that nobody touches between messages */
	BUFFERS_TOUCHED, /* the sender writes each message and the receiver reads it */
	BUFFERS_FRESH,	 /* and each lies in newly mapped pages */
};
#define BUFFER_USES "reused|touched|fresh"

struct buffer {
	char *bytes;
	size_t length;
	void *region; /* these two are the transport's */
	void *descriptor;
};

struct transport {
	/* These two only start an operation. A failure shows in wait(). */
	void (*send)(void *self, const struct buffer *buffer, size_t offset, size_t length,
		     uint64_t tag);
	void (*receive)(void *self, const struct buffer *buffer, size_t offset, size_t length,
			uint64_t tag);
	/* Waits for all that were started. */
	bool (*wait)(void *self);
	/* Optional. */
	bool (*register_buffer)(void *self, struct buffer *buffer);
	void (*deregister_buffer)(struct buffer *buffer);
};

struct trial;

struct work {
	bool (*run)(struct trial *trial, uint64_t rounds);
	unsigned int operations; /* in each round */
	unsigned int slots;	 /* messages in flight each way */
	bool one_way;		 /* only the leader sends data */
	/* Optional, for work that does not simply send "out" to the partner's "in". */
	bool (*prepare)(struct trial *trial);
	bool (*conclude)(struct trial *trial);
};

struct trial_settings {
	uint64_t buffers;  /* enum buffer_use */
	uint64_t duration; /* how long to measure, unless the rounds are given */
	uint64_t rounds;
	bool (*count_packets)(uint64_t *packets); /* or NULL */
};

struct trial {
	const struct transport *transport;
	void *self;
	const struct work *work;
	struct trial_settings settings;
	bool leader;
	size_t size;
	/* The rest is trial_run()'s. */
	size_t stride;	     /* between the messages of a window */
	unsigned char stamp; /* the value of every byte in the latest message */
	uint64_t rounds_done;
	struct buffer out;
	struct buffer in;
	struct buffer control;
};

struct figures {
	uint64_t operations;
	uint64_t nanoseconds;
	uint64_t packets;
};

/* Only the leader gets figures. */
bool trial_run(struct trial *trial, struct figures *figures);
/* Swaps up to TRIAL_SWAP_MAX bytes over the transport. The follower returns first. */
bool trial_swap(struct trial *trial, const void *ours, void *theirs, size_t length);
/* Runs on the first or second of these CPUs, or of those allowed if the list is NULL. */
bool trial_pin(const uint64_t cpus[2], bool second);

/* What touched and fresh buffers add: before sending from "out", and after receiving into "in". */
bool trial_produce(struct trial *trial);
bool trial_consume(struct trial *trial);
/* Whether every byte has the stamp's value. */
bool trial_verify(const struct trial *trial, const struct buffer *buffer);
