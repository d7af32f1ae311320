/* The recorder of one loop: it puts a segment, a timeline, libuv's phases, a sampler and the
 * watchdog together, and hands each runtime the parts that it feeds.
 *
 * Functions are called on the loop's thread. They all keep errno. */
#ifndef LS_RECORDER_H
#define LS_RECORDER_H

#include "core/jobs.h"
#include "probe/sampler/sampler.h"
#include "probe/uv/phases.h"

struct ls_recorder;

struct ls_recorder_options {
    enum ls_source source;
    uv_loop_t *loop;
    const char *version;          /* Of the runtime, with its name. */
    const char *script, *service; /* May be NULL. */
    unsigned measures;            /* Those the runtime adds to what libuv's hooks measure. */
    struct ls_runtime runtime;
    const struct ls_engine *engine; /* NULL for native stacks. */
    void *engine_data;
    const struct ls_jobs *jobs; /* Names the jobs in native stacks; may be NULL. */
};

/* Hooks the libuv that made the loop, on first use, and starts a segment. Returns NULL, after
 * leaving a note if it can, when nothing can be recorded. */
struct ls_recorder *ls_recorder_open(const struct ls_recorder_options *options);

/* They last as long as the recorder. */
struct ls_phases *ls_recorder_phases(struct ls_recorder *recorder);
struct ls_timeline *ls_recorder_timeline(struct ls_recorder *recorder);
struct ls_sampler *ls_recorder_sampler(struct ls_recorder *recorder);

/* Has the watchdog watch the loop on the calling thread, from which point it may call the engine.
 * Cheap to repeat, for a loop that may move between threads or be forked. */
void ls_recorder_watch(struct ls_recorder *recorder);

/* Watches the loop and calls ls_phases_run. Accepts NULL. */
int ls_recorder_run(struct ls_recorder *recorder, __typeof__(uv_run) *run, uv_loop_t *loop,
                    uv_run_mode mode);

/* Ends the series. A stall in progress is recorded as cut. Safe to repeat, and the loop may go on
 * running afterwards. */
void ls_recorder_finish(struct ls_recorder *recorder);

/* On another thread: ends the series of a loop that is stuck, as of the watchdog's last look. The
 * loop's own thread must still close the recorder. */
void ls_recorder_abandon(struct ls_recorder *recorder);

/* Finishes and frees. Touches no loop, so that may have been freed. */
void ls_recorder_close(struct ls_recorder *recorder);

#endif
