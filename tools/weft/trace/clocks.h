/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Puts the clocks of a trace's hosts on one scale. The replay corrects what is left. */
#pragma once

#include "weft/trace/model.h"

/* Gives each process its host, and each host the rate of its ticks and the time of day. */
void clocks_find(struct trace *trace);
/* Offers a message that has just been counted. */
void clocks_sample(struct channel_end *end, const struct fi_weft_event *event);
/* Shifts the hosts by what the samples say, and makes the first event's time 0. */
void clocks_align(struct trace *trace);
