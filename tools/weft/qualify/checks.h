/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* What weft qualify tries on each adapter. */
#pragma once

#include "weft/doctor/conversation.h"
#include "weft/doctor/meeting.h"

struct qualification {
	const char *topic;
	const char *claim;
	bool (*body)(struct conversation *conversation, void *meeting);
	bool scalable_regions;
};

/* Ends with {0}. */
extern const struct qualification qualifications[];

/* A meeting's work, whose argument is one of those. */
bool qualification_work(struct meeting *meeting, struct oob *oob);
