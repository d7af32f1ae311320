/* The kinds of finding. */
#ifndef LS_KIND_H
#define LS_KIND_H

#include "core/base.h"

enum ls_kind {
    LS_KIND_BLOCKED_CALLBACK,
    LS_KIND_TICK_STARVATION,
    LS_KIND_MICROTASK_STARVATION,
    LS_KIND_CALLBACK_FLOOD,
    LS_KIND_GC,
    LS_KIND_SATURATED,
    LS_KIND_THREADPOOL,
    LS_KIND_SUSPENDED,
    LS_KIND_COUNT,
};

struct ls_kind_info {
    const char *name;
    const char *title;
    bool note;      /* Shown under the verdict, and fails no budget that does not name it. */
    unsigned needs; /* The `enum ls_measure` bits without which it cannot be recognised. */
};

extern const struct ls_kind_info ls_kinds[LS_KIND_COUNT];

/* Whether loops with these measures can tell this kind. */
static inline bool ls_kind_is_measured(unsigned kind, unsigned measures) {
    return (measures & ls_kinds[kind].needs) == ls_kinds[kind].needs;
}

#endif
