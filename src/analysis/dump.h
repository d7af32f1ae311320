/* A moment of one process: what each of its loops' threads is doing, and the findings. */
#ifndef LS_ANALYSIS_DUMP_H
#define LS_ANALYSIS_DUMP_H

#include "analysis/report.h"
#include "core/sighting.h"

enum ls_thread_activity { LS_ACTIVITY_WAITING, LS_ACTIVITY_WORKING };

struct ls_dumped_thread {
    struct ls_thread_sighting seen;
    const struct ls_loop_row *loop;
    enum ls_thread_activity activity;
    const struct ls_trace *trace; /* The stack that stands for it; NULL if it has none. */
    const struct ls_cause *cause; /* What holds it, if it is not turning and that is known. */
    const char **sources;         /* For each frame of `trace`, its line of source or NULL. */
};

struct ls_dump {
    struct ls_report report;           /* Its scope holds all the rest. */
    const struct ls_loop_row *process; /* Any one of its loops. */
    size_t count;
    struct ls_dumped_thread *threads;
};

/* `sightings` are of the loops of `run`, which has at least one. */
int ls_dump_read(struct ls_store *store, int64_t run, const struct ls_thread_sighting *sightings,
                 size_t count, struct ls_dump *dump, struct ls_error *err);

#endif
