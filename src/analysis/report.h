/* The report: the verdict, findings, loops, phases and what was missed. */
#ifndef LS_ANALYSIS_REPORT_H
#define LS_ANALYSIS_REPORT_H

#include "analysis/findings/deaths.h"
#include "analysis/findings/findings.h"
#include "analysis/profile/hot.h"

enum ls_health_status { LS_HEALTH_UNKNOWN, LS_HEALTHY, LS_UNHEALTHY };

struct ls_verdict {
    enum ls_health_status status;
    const char *text;
    bool delayed; /* By a suspension or a full pool, which does not change `status`. */
};

/* Of all the selected loops, and all findings, listed or not. */
struct ls_total {
    uint64_t loops, stalls;
    uint64_t findings[LS_STANDING_NONE]; /* By `enum ls_standing`. */
    struct ls_usage usage;
    struct ls_lag_summary lag;
    bool ran; /* For long enough that lag and the busy share mean something. */
    struct ls_passes passes[LS_PHASE_COUNT];
};

/* Processes that could not be probed, for one program and reason. */
struct ls_unprobed {
    struct ls_note_row note;
    struct ls_unprobed *next;
};

/* Records of one sort that were lost. */
struct ls_loss {
    const char *what;
    uint64_t count;
    struct ls_loss *next;
};

struct ls_report {
    struct ls_scope scope;
    struct ls_casualties deaths;
    struct ls_verdict verdict;
    struct ls_finding *findings; /* Those that are listed, each diagnosed. */
    bool lists_all;              /* They were all asked for. */
    struct ls_hot hot;
    bool hot_matters; /* Lag or load outside stalls is worth a look. */
    struct ls_total total;
    const struct ls_loop_view *lead; /* The loop that kept events waiting most; NULL if none ran. */
    size_t loop_count;
    struct ls_loop_view *loops; /* By id. Of very many, the worst and those that findings name. */
    struct ls_unprobed *unprobed;
    struct ls_loss *losses;
};

#define LS_EVERY_FINDING UINT32_MAX

/* Lists at most the selector's `limit` of faults, and of notes. With a `route`, the findings and
 * `hot` are that route's, and the other figures are still those of whole loops. */
int ls_report_read(struct ls_store *store, const struct ls_selector *selector,
                   struct ls_report *report, struct ls_error *err);

static inline bool ls_report_has_data(const struct ls_report *report) {
    return ls_usage_wall_ns(&report->total.usage) > 0;
}

#endif
