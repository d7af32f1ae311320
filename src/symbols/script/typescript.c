#include "symbols/script/typescript.h"

#include "symbols/position.h"
#include "symbols/script/lexer.h"

bool ls_is_typescript(struct ls_slice path) {
    struct ls_slice suffix = ls_slice_after_last(path, '.');
    return ls_slice_is(suffix, "ts") || ls_slice_is(suffix, "mts") || ls_slice_is(suffix, "cts") ||
           ls_slice_is(suffix, "tsx") || ls_slice_is(suffix, "jsx");
}

static bool has_position(struct ls_slice source, uint64_t position) {
    const char *end = source.data + source.size;
    uint64_t reached = 0;
    for (const char *at = source.data; at < end && reached < position; at++)
        reached = ls_position_after(reached, at, end);
    return reached == position;
}

/* Whether every word of `text` is one that can come before the name in a declaration. */
static bool only_modifiers(struct ls_slice text) {
    static const char *const modifiers[] = {
        "*",        "async",   "const",     "default", "export",   "function", "get",    "let",
        "override", "private", "protected", "public",  "readonly", "set",      "static", "var",
    };
    struct ls_lexer lexer = ls_lexer_of(text);
    for (struct ls_token token;
         (token = ls_lexer_next(&lexer, false, false)).type != LS_TOKEN_END;) {
        size_t i = 0;
        while (i < LS_COUNTOF(modifiers) && !ls_slice_is(token.text, modifiers[i]))
            i++;
        if (i == LS_COUNTOF(modifiers))
            return false;
    }
    return true;
}

enum mention { MENTION_USES, MENTION_MAY_DECLARE, MENTION_DECLARES };

/* Judges a name by the rest of its line. */
static enum mention weigh(struct ls_slice before, struct ls_slice after) {
    before = ls_slice_trim(before);
    after = ls_slice_trim(after);
    bool called = ls_slice_starts_with(after, "(") || ls_slice_starts_with(after, "<");
    bool assigned = ls_slice_starts_with(after, "=") || ls_slice_starts_with(after, ":");
    if (!called && !assigned)
        return MENTION_USES;
    if (before.size > 0 && only_modifiers(before))
        return MENTION_DECLARES;
    bool method = called && ls_slice_find(after, "{") && !ls_slice_find(after, "=>") &&
                  !ls_slice_find(after, "({") && !ls_slice_ends_with(before, ".");
    if (method && before.size == 0 && ls_slice_ends_with(after, "{"))
        return MENTION_DECLARES;
    return method || assigned || ls_slice_ends_with(before, "function") ? MENTION_MAY_DECLARE
                                                                        : MENTION_USES;
}

/* The line that declares `name`, from 1; 0 unless no other line could. */
static uint32_t declaring_line(struct ls_slice source, struct ls_slice name) {
    const char *end = source.data + source.size, *found = NULL;
    for (const char *at = source.data;
         name.size > 0 && (at = memmem(at, (size_t)(end - at), name.data, name.size));
         at += name.size) {
        const char *after = at + name.size;
        if ((at > source.data && ls_is_word_byte(at[-1])) ||
            (after < end && ls_is_word_byte(*after)))
            continue;
        /* Only so much of a line, or a file of one line would take quadratic time. */
        struct ls_slice left = ls_slice_between(at - LS_MIN(at - source.data, 200), at);
        struct ls_slice right = {after, (size_t)LS_MIN(end - after, 200)};
        enum mention mention = weigh(ls_slice_after_last(left, '\n'), ls_slice_before(right, "\n"));
        if (mention == MENTION_MAY_DECLARE || (mention == MENTION_DECLARES && found))
            return 0;
        found = mention == MENTION_DECLARES ? at : found;
    }
    uint64_t position = 0;
    for (const char *at = source.data; found && at < found; at++)
        position = ls_position_after(position, at, end);
    return found ? ls_position_line(position) + 1 : 0;
}

void ls_typescript_check(struct ls_slice source, struct ls_draft *draft) {
    uint32_t declared = declaring_line(source, ls_slice_after_last(draft->function, ' '));
    if (draft->line >= declared &&
        has_position(source, ls_position(draft->line - 1, draft->column - 1)))
        return;
    draft->line = declared;
    draft->column = 0;
    draft->approximate = declared > 0;
}
