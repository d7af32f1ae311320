/* A scope's causes, grouped by kind and culprit. The scope owns the findings. */
#ifndef LS_ANALYSIS_FINDINGS_FINDINGS_H
#define LS_ANALYSIS_FINDINGS_FINDINGS_H

#include "analysis/causes/diagnosis.h"
#include "analysis/findings/breakdown.h"
#include "analysis/findings/trend.h"
#include "analysis/profile/routes.h"
#include "query/intervals/overview.h"

/* A cause that is still going after this long is a hang. Shorter ones come and go all the time. */
#define LS_HANG_NS LS_SECOND

/* Some causes added up. */
struct ls_toll {
    uint64_t count, total_ns, max_ns;
    uint64_t own_total_ns, own_max_ns; /* Without waits for a CPU: what is compared and gated on. */
    int64_t stall;                     /* The longest; 0 for a saturated loop. */
};

/* Of two that are equally long, the first stays the longest. */
void ls_toll_add(struct ls_toll *into, const struct ls_toll *from);

enum { LS_FINDING_SERVICES = 12 };

struct ls_finding {
    /* What its causes have in common. Compared as bytes. */
    struct ls_finding_key {
        const struct ls_loop_row *loop; /* NULL unless findings are kept apart by loop. */
        /* Either the culprit, or for a package's code with none of the application's: */
        const struct ls_function *function;
        const char *package;
        const struct ls_route *route;
        uint64_t service; /* A hash; 0 where the application's function says enough. */
        uint32_t kind, standing;
        uint32_t line;  /* Only of an anonymous culprit. */
        uint32_t phase; /* Only for start-up, and where there is no culprit. */
    } key;
    const struct ls_loop_row *loop; /* Of its longest cause. */
    uint64_t loops;
    const char *services[LS_FINDING_SERVICES]; /* Those in which it was seen first, then NULLs. */
    struct ls_toll toll;
    struct ls_toll stalls; /* Whole stalls, each of which counts for one finding. */
    uint64_t busy_ns;      /* How much of their own time lay in the loop's phases. */
    size_t worst_cause;    /* Within `toll.stall`. */
    uint64_t unfinished;
    struct ls_hang {
        const struct ls_loop_row *loop; /* NULL if there is none. */
        int64_t stall;
        uint64_t ns;
    } hang;                               /* The longest in progress. */
    uint64_t first_ns, last_ns, worst_ns; /* When those causes started. */
    struct ls_stack_times times;
    struct ls_route_times routes;
    struct ls_growth growth; /* In the loop where it is the most. */
    bool is_late; /* Some cause came after its process had had a client, or had rested. */

    /* NULL until ls_finding_diagnose. */
    const struct ls_diagnosis *worst;
    const struct ls_breakdown *breakdown;
    struct ls_finding *next;
};

enum ls_grouping { LS_ACROSS_LOOPS, LS_BY_LOOP };

/* Returns the first of a list: faults before notes, hangs in progress, then the worst total; but
 * where a server has a fault, those of young processes without clients come after it. Causes that
 * the scope ignores, or that lack its route, are left out. A stall that reaches over the window's
 * edge counts whole, so the overview's longest lags and phases are raised to it. */
struct ls_finding *ls_findings(struct ls_scope *scope, struct ls_overview *overview,
                               enum ls_grouping grouping);

/* Sets `worst` and `breakdown`. False if the scope has failed. */
bool ls_finding_diagnose(struct ls_scope *scope, struct ls_finding *finding);

/* Whether the store counts records of stalls as lost, in a window in which a loop did stall. */
bool ls_stalls_were_lost(struct ls_scope *scope, const struct ls_overview *overview);

#endif
