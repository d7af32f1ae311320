/* Finds where startup ends: when the entry script's evaluation first returns or awaits. It concerns
 * the calling thread's Environment. */
#ifndef LS_STARTUP_H
#define LS_STARTUP_H

#include "probe/node/api.h"
#include "probe/uv/phases.h"

/* `entry_is_pending` is a function: is the entry script yet to come, as an ES module? `evaluations`
 * is how many graphs of ES modules remain, the entry's among them. */
void ls_startup_begin(struct ls_environment node, struct ls_phases *phases,
                      napi_value entry_is_pending, int evaluations);

/* Call during startup whenever ticks or microtasks are about to run. */
void ls_startup_drain_begins(void);

/* The Environment is ending. */
void ls_startup_cancel(void);

#endif
