/* Knows V8's C++ objects by their looks, in a process that cannot be asked where they are. */
#ifndef LS_V8_ISOLATE_H
#define LS_V8_ISOLATE_H

#include "target/target.h"

enum { LS_ISOLATE_SIGN_WORDS = 6 };

/* Whether `words`, read at `address`, begin the isolate of the thread whose stack may reach over
 * [low, high). */
bool ls_isolate_is_at(uint64_t address, const uint64_t words[LS_ISOLATE_SIGN_WORDS], uint64_t low,
                      uint64_t high);

/* The v8::MicrotaskQueue that is being drained through the entry frame `drain`, or 0. */
uint64_t ls_microtask_queue_find(const struct ls_target *target, uint64_t drain);

/* v8::internal::MicrotaskQueue, as in V8 10 to 14, in words. */
enum {
    LS_MICROTASKS_VTABLE,
    LS_MICROTASKS_SIZE,
    LS_MICROTASKS_CAPACITY,
    LS_MICROTASKS_START,
    LS_MICROTASKS_RING,
    LS_MICROTASKS_FINISHED,
    LS_MICROTASKS_NEXT,
    LS_MICROTASKS_PREVIOUS,
    LS_MICROTASKS_WORDS
};

#endif
