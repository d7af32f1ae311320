/* The documents of `loopscope stress`. */
#ifndef LS_RENDER_JSON_STRESS_H
#define LS_RENDER_JSON_STRESS_H

#include "analysis/report.h"
#include "render/json/values.h"
#include "stress/driver.h"

/* `count` finished stresses of one plan, which differ at most in policy, and the report of each. */
json_t *ls_json_stress(const struct ls_stress *stresses, const struct ls_report *reports,
                       size_t count);

/* Storms that were injected into a program. */
json_t *ls_json_injection(const struct ls_stress_plan *plan, const struct ls_injection *injection,
                          const struct ls_report *report);

#endif
