/* What a reader asks for. The command line and the HTTP API both fill one from names and values. */
#ifndef LS_SELECTOR_H
#define LS_SELECTOR_H

#include "core/error.h"
#include "core/request.h"
#include "query/ignores.h"

enum ls_anchor {
    LS_ANCHOR_NONE,  /* Not given. */
    LS_ANCHOR_EPOCH, /* `ns` after the Unix epoch. */
    LS_ANCHOR_CLOCK, /* The same, for a time of day: when the clock last showed it. */
    LS_ANCHOR_NOW,   /* `ns` before the time of the query. */
    LS_ANCHOR_START, /* `ns` after the start of the selected run. */
};

struct ls_instant {
    enum ls_anchor anchor;
    uint64_t ns;
};

enum ls_order { LS_ORDER_WORST, LS_ORDER_NEWEST, LS_ORDER_OLDEST };

enum { LS_RUN_PREVIOUS = -1, LS_MOST_LIMIT = 10000 };

/* Zero-initialised, it selects the latest run, or the last 15 minutes of a daemon's data. It owns
 * no memory and may be copied. */
struct ls_selector {
    /* Every query uses these. */
    int64_t run, loop;
    char service[256];
    struct ls_instant since, until;

    /* Only the queries that name them use these. */
    bool has_metric, has_phase, has_kind;
    unsigned metric;            /* enum ls_metric */
    unsigned phase;             /* enum ls_phase */
    unsigned kind;              /* enum ls_kind */
    char route[LS_ROUTE_BYTES]; /* "GET /orders/:id" or "/orders/:id"; empty for any. */
    int64_t stall;
    uint64_t step_ns, limit, offset;
    enum ls_order order;
    const struct ls_ignores *ignores; /* Causes to leave out of findings, or NULL. */
};

/* Sets the field called `name`. Fails with -EINVAL for an unknown name or a bad value.
 *
 *   run            a number, `latest` or `previous`
 *   loop, stall    a number
 *   service        a name
 *   since, until   `15m` (ago), `+2s` (into the run), `now`, `10:00`, `2027-01-02T10:00[:00][Z]`,
 *                  or seconds or milliseconds since the Unix epoch
 *   metric, phase, kind   a name
 *   route          `/orders/:id`, with or without a method before it
 *   step           a duration
 *   limit, offset  a number
 *   order          `worst`, `newest` or `oldest` */
int ls_selector_set(struct ls_selector *selector, const char *name, const char *value,
                    struct ls_error *err);

#endif
