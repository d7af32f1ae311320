/* The report, and the documents that judge reports. */
#ifndef LS_RENDER_JSON_REPORT_H
#define LS_RENDER_JSON_REPORT_H

#include "analysis/check.h"
#include "analysis/diff.h"
#include "render/json/values.h"

json_t *ls_json_report(const struct ls_report *report);
json_t *ls_json_findings(const struct ls_report *report);
json_t *ls_json_diff(const struct ls_diff *diff);
json_t *ls_json_check(const struct ls_check *check);

#endif
