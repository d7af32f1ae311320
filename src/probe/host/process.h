/* What holds for the whole of the user's process. Any thread. */
#ifndef LS_PROCESS_H
#define LS_PROCESS_H

#include "core/part.h"

/* Reads from the environment where the probe may write and what it may do. Only the first call
 * does anything: a program can change its environment later, and one under Node's permission model
 * must have no say in either. The next three call it themselves. */
void ls_process_configure(void);

/* NAME=VALUE strings, end to end, and then an empty one. */
enum { LS_SETTINGS_BYTES = 8192 };

/* Configures afresh, with `settings`, which name a spool, before the environment. No loop may be
 * being recorded. */
void ls_process_adopt(const char *settings);

/* As getenv, with those. */
const char *ls_process_variable(const char *name);

/* The spool's path; or NULL, with errno set. */
const char *ls_process_spool(void);

/* The parts that are switched off, as bits, with those that cannot work without them. */
unsigned ls_process_without(void);

static inline bool ls_process_wants(enum ls_part part) {
    return !(ls_process_without() >> part & 1);
}

/* When it started, on the wall clock, if its recording began later; else 0. */
uint64_t ls_process_born_ns(void);

/* Whether busy time outside stalls is to be sampled. */
bool ls_process_profiles(void);

/* A process can hold two copies of the probe, one preloaded and one required, and a thread's Node
 * loop must be recorded once. Being exported, this is the preloaded copy's function in both. Sets
 * the thread's claim, and returns whether it had none. */
LS_EXPORT bool loopscope_claim_thread(bool claim);

/* ThreadSanitizer stands in for much of libc. A signal that it did not hold back could enter it
 * again under its own lock, and it would take a private descriptor for the program's of that
 * number.
 */
bool ls_process_has_tsan(void);

/* From now on ls_process_is_clone can tell. Call once. */
void ls_process_mark(void);

extern bool *ls_process_is_marked __attribute__((visibility("hidden")));

/* Whether this is the child of a raw clone or of _Fork. No fork handler has run in it, so the
 * probe's locks may be held by a thread that does not exist, and its segments are the parent's. */
static inline bool ls_process_is_clone(void) {
    return !*LS_ACQUIRE(ls_process_is_marked);
}

#endif
