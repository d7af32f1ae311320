#include "symbols/native/node-names.h"

#include <fnmatch.h>
#include <stdio.h>

bool ls_node_is_builtin(struct ls_slice function) {
    return ls_slice_starts_with(function, "Builtins_");
}

bool ls_node_is_glue(struct ls_slice function) {
    static const char *const patterns[] = {
        "Builtins_*Baseline*",
        "Builtins_*Handler",
        "Builtins_*IC",
        "Builtins_*IC_*",
        "Builtins_*Trampoline*",
        "Builtins_AdaptorWith*",
        "Builtins_CEntry*",
        "Builtins_Call*",
        "Builtins_Construct*",
        "Builtins_DirectCEntry",
        "Builtins_Interpreter*",
        "Builtins_JS*",
        "v8::internal::*HandleApiCall*",
        "v8::internal::Builtin_HandleApi*",
        "v8::internal::FunctionCallbackArguments::Call*",
    };
    if (!ls_node_is_builtin(function) && !ls_slice_starts_with(function, "v8::"))
        return false;
    char name[LS_FRAME_MOST_NAME];
    snprintf(name, sizeof(name), "%.*s", LS_SLICE_ARGS(function));
    for (size_t i = 0; i < LS_COUNTOF(patterns); i++) {
        if (fnmatch(patterns[i], name, 0) == 0)
            return true;
    }
    return false;
}

/* Node's jobs are templates, told apart by their innermost argument, as in
 * `node::crypto::DeriveBitsJob<node::crypto::PBKDF2Traits>`. */
static struct ls_slice class_kind(struct ls_slice name, char buffer[LS_FRAME_MOST_NAME]) {
    static const char *const suffixes[] = {"Traits", "Context", "Job", "Work"};
    name = ls_slice_after_last(ls_slice_before(ls_slice_after_last(name, '<'), ">"), ':');
    for (size_t i = 0; i < LS_COUNTOF(suffixes); i++) {
        if (name.size > strlen(suffixes[i]) && ls_slice_ends_with(name, suffixes[i]))
            name.size -= strlen(suffixes[i]);
    }
    for (size_t i = 0; i < name.size; i++)
        buffer[i] = (char)tolower((unsigned char)name.data[i]);
    return (struct ls_slice){buffer, name.size};
}

struct ls_slice ls_node_job_kind(struct ls_slice name, struct ls_slice module,
                                 char buffer[LS_FRAME_MOST_NAME]) {
    /* An addon's work function is mostly a wrapper's, the same in all of them. */
    if (ls_slice_ends_with(module, ".node"))
        return ls_slice_after_last(module, '/');
    if (!ls_slice_skip(&name, "vtable for "))
        return name;
    if (ls_slice_starts_with(name, "uvimpl::"))
        return ls_slice_of("addon");
    return ls_slice_starts_with(name, "node::") ? class_kind(name, buffer) : name;
}
