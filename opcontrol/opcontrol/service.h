/* What opcontrol says of the service, which runs beside the user's own daemon. */
#ifndef OPCONTROL_SERVICE_H
#define OPCONTROL_SERVICE_H

#include "opcontrol/opcontrol/state.h"

/* To a user who has no daemon, and may have meant the service: tells of it, if it is running. */
void service_mention(const struct state *state);
/* A dump is for the report that follows, so turns `state` to the history if that would be read. */
void service_take_dump(const struct arguments *arguments, struct state *state);
/* Says how much of the history a reset is about to erase. */
void service_announce_reset(const struct state *state);

#endif
