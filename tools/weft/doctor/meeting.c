/* SPDX-License-Identifier: BSD-2-Clause OR GPL-2.0-only */
/* Each meeting has an errand on each host, and a socket of its own. */
#include "weft/doctor/meeting.h"

#include <stdlib.h>

#include "base/clock.h"
#include "weft/output.h"

struct verdict {
	uint8_t good;
	double figures[ARRAY_SIZE(((struct meeting *)0)->figures)];
	char said[sizeof(((struct errand *)0)->said)];
};

static bool join(const struct meeting *meeting, struct oob *oob)
{
	if (!meeting->control)
		return oob_fork(oob);
	if (meeting->host)
		return oob_connect(oob, meeting->host, meeting->port,
				   clock_now() + meeting->timeout);
	return oob_listen(oob, meeting->control->local, meeting->port);
}

static bool attend(void *state)
{
	struct meeting *meeting = state;
	struct oob oob;

	unsetenv("FI_WEFT_TRACE");
	if (meeting->links)
		setenv("FI_WEFT_LINKS", meeting->links, 1);
	if (!join(meeting, &oob))
		return false;

	bool good = meeting->work(meeting, &oob);

	return (oob_close(&oob) || meeting->follower_dies) && good;
}

bool meeting_run(struct meeting *meeting, struct errand *errand)
{
	*errand = (struct errand){attend, meeting, sizeof(*meeting), .timeout = meeting->timeout};

	bool follows = meeting->control && !meeting->control->leader;
	struct verdict ours = {.good = errand_run(errand) || (follows && meeting->follower_dies)};
	struct verdict theirs;

	if (!meeting->control)
		return ours.good;
	memcpy(ours.figures, meeting->figures, sizeof(ours.figures));
	memcpy(ours.said, errand->said, sizeof(ours.said));
	if (!oob_swap(meeting->control, &ours, &theirs, sizeof(ours)))
		theirs = (struct verdict){.said = "it has gone"};
	if (follows)
		memcpy(meeting->figures, theirs.figures, sizeof(theirs.figures));
	if (!theirs.good)
		snprintf(errand->said, sizeof(errand->said), "%.480s%son the other host: %.480s",
			 ours.good ? "" : ours.said, ours.good ? "" : "; ", theirs.said);
	return ours.good && theirs.good;
}
