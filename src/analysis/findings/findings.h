/* A scope's stalls and saturated stretches, grouped by loop, kind and culprit. */
#ifndef LS_FINDINGS_H
#define LS_FINDINGS_H

#include <jansson.h>

#include "analysis/causes/judge.h"
#include "query/intervals/overview.h"

struct ls_finding {
    /* What its stalls have in common. Compared as bytes. */
    struct ls_finding_key {
        const struct ls_loop_row *loop;
        const struct ls_function *function;
        uint32_t kind, standing;
        uint32_t line;  /* Only of an anonymous culprit. */
        uint32_t phase; /* Only for start-up, and where there is no culprit. */
    } key;
    uint64_t count, unfinished, total_ns, max_ns;
    uint64_t first_ns, last_ns;
    int64_t worst;           /* The longest stall; 0 for a saturated loop. */
    uint64_t worst_start_ns; /* Of that stall or stretch. */
    /* Of the findings that differ only in their loop, as a cluster's do, the first. */
    struct ls_finding *leader;
    uint64_t family_loops, family_count, family_ns; /* The leader's: of them all. */
    const struct ls_finding *family_longest;
    UT_hash_handle hh, family_hh;
};

/* Returns the first of a list linked by `hh.next`: faults before notes, then the worst total
 * first. The scope owns them, but ls_findings_free must be called before it is closed. */
struct ls_finding *ls_findings(struct ls_scope *scope);
void ls_findings_free(struct ls_finding *findings);

/* Whether the store counts records of stalls as lost, in a window in which a loop did stall. */
bool ls_stalls_were_lost(struct ls_scope *scope, const struct ls_overview *overview);

static inline bool ls_finding_is_repeat(const struct ls_finding *finding) {
    return finding->leader != finding;
}

/* Its totals with a full description of its worst stall. */
json_t *ls_finding_json(struct ls_scope *scope, const struct ls_finding *finding);

#endif
