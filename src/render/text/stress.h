/* The tables of `loopscope stress`. */
#ifndef LS_RENDER_TEXT_STRESS_H
#define LS_RENDER_TEXT_STRESS_H

#include "analysis/report.h"
#include "render/text/terminal.h"
#include "stress/driver.h"

/* "5,000 jobs of 0.1 ms". */
struct ls_phrase ls_text_load(struct ls_load load);

/* `count` finished stresses of one plan, which differ at most in policy, and the report of each. */
void ls_text_stress(struct ls_terminal *out, const struct ls_stress *stresses,
                    const struct ls_report *reports, size_t count);

#endif
