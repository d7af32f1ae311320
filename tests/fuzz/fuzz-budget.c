/* The input is a file of budgets. Each one that is taken reads the same from the text it keeps. */
#include <stdlib.h>
#include <string.h>

#include "query/budget.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct ls_budgets budgets, again;
    budgets.count = again.count = 0;
    FILE *file = size ? fmemopen((void *)data, size, "r") : NULL;
    if (!file)
        return 0;
    struct ls_error err;
    ls_budgets_read(&budgets, file, "input", &err);
    fclose(file);
    for (size_t i = 0; i < budgets.count; i++) {
        const struct ls_budget *budget = &budgets.all[i];
        if (!budget->allowed || !(budget->limit >= 0) || budget->q > 1 ||
            ls_budgets_add(&again, budget->text, &err) < 0 || again.all[i].limit != budget->limit)
            abort();
    }
    return 0;
}
