/* Holds a selection against budgets. */
#ifndef LS_ANALYSIS_CHECK_H
#define LS_ANALYSIS_CHECK_H

#include "analysis/amount.h"
#include "query/budget.h"
#include "query/scope.h"

/* In rising order of which decides the whole. */
enum ls_check_status { LS_CHECK_PASS, LS_CHECK_UNKNOWN, LS_CHECK_FAIL };

struct ls_budget_result {
    const struct ls_budget *budget;
    enum ls_check_status status;
    enum ls_unit unit;              /* Of the value and the budget's limit. */
    double value;                   /* NAN if no loop gave one. */
    const struct ls_loop_row *loop; /* The worst; NULL for a figure that adds up over loops. */
    const char *reason;             /* Why the status is unknown; otherwise NULL. */
};

struct ls_check {
    struct ls_scope scope;
    enum ls_check_status status;
    size_t count;
    struct ls_budget_result results[LS_MOST_BUDGETS];
};

/* The budgets must outlast the result. */
int ls_check_read(struct ls_store *store, const struct ls_selector *selector,
                  const struct ls_budgets *budgets, struct ls_check *check, struct ls_error *err);

#endif
