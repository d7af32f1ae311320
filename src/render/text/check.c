#include "render/text/check.h"

#include "render/text/parts.h"

enum { BUDGET_COLUMN = 9, MOST_BUDGET_COLUMNS = 36 };

static const struct {
    const char *label;
    enum ls_style style;
} statuses[] = {
    [LS_CHECK_PASS] = {"ok", LS_GOOD},
    [LS_CHECK_UNKNOWN] = {"NO DATA", LS_WARNING},
    [LS_CHECK_FAIL] = {"OVER", LS_BAD},
};

void ls_text_check(struct ls_terminal *out, const struct ls_check *check) {
    unsigned widest = 0;
    for (size_t i = 0; i < check->count; i++)
        widest = LS_MAX(widest, ls_text_width(check->results[i].budget->text));
    for (size_t i = 0; i < check->count; i++) {
        const struct ls_budget_result *result = &check->results[i];
        ls_print(out, statuses[result->status].style, "%s", statuses[result->status].label);
        ls_pad(out, BUDGET_COLUMN);
        ls_print(out, LS_PLAIN, "%s  ", result->budget->text);
        struct ls_text value = ls_show_amount(result->unit, result->value);
        struct ls_phrase detail = {""};
        ls_phrase_add(&detail, "%s", result->reason ? result->reason : value.text);
        if (result->status == LS_CHECK_FAIL && result->loop &&
            ls_scope_loop_count(&check->scope) > 1)
            ls_phrase_add(&detail, " in %s", ls_text_process(result->loop).text);
        ls_paragraph(out, LS_PLAIN, BUDGET_COLUMN + LS_MIN(widest, MOST_BUDGET_COLUMNS) + 2, "%s",
                     detail.text);
    }
    if (check->scope.ignored)
        ls_print(out, LS_DIM, "Ignored: %s cause%s of stalls.\n",
                 ls_format_count(check->scope.ignored).text, ls_plural(check->scope.ignored));
    ls_text_widening(out, &check->scope);
}
