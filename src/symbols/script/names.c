#include "symbols/script/names.h"

#include <stdio.h>

#include "symbols/position.h"
#include "symbols/script/lexer.h"

/* The engine says `get size` for an accessor, and `a.b` for `a.prototype.b = function () {}`. */
static struct ls_slice last_word(struct ls_slice name) {
    return ls_slice_after_last(ls_slice_after_last(name, ' '), '.');
}

bool ls_js_name_agrees(const struct ls_js_function *function, struct ls_slice name) {
    return ls_js_word_is(&function->head.name, last_word(name));
}

bool ls_js_name_conflicts(const struct ls_js_function *function, struct ls_slice name) {
    /* For a function with no name the engine makes one up from the code around it, like `a.push.b`.
     */
    return name.size > 0 && function->head.name.hash != 0 && !ls_slice_find(name, ".") &&
           !ls_js_name_agrees(function, name);
}

static bool is_identifier(struct ls_slice text) {
    for (size_t i = 0; i < text.size; i++) {
        if (!ls_is_word_byte(text.data[i]))
            return false;
    }
    return text.size > 0;
}

/* Cuts the original source where the generated code at `position` came from. */
static bool split_original(struct ls_source_map *map, uint64_t position, struct ls_slice *before,
                           struct ls_slice *after) {
    struct ls_original origin;
    if (!ls_source_map_find(map, position, &origin) || !origin.exact || origin.content.size == 0)
        return false;
    ls_slice_skip(&origin.content, LS_UTF8_BOM);
    const char *at = origin.content.data, *end = at + origin.content.size;
    uint64_t reached = 0;
    for (; at < end && reached < origin.position; at++)
        reached = ls_position_after(reached, at, end);
    *before = ls_slice_between(origin.content.data, at);
    *after = ls_slice_between(at, end);
    return reached == origin.position;
}

/* What an identifier that the script spells as `generated` was called. */
static struct ls_slice mapped_word(struct ls_source_map *map, const struct ls_js_word *word,
                                   struct ls_slice generated) {
    struct ls_original origin;
    bool named = ls_source_map_find(map, word->position, &origin) && origin.exact;
    struct ls_slice name = named && is_identifier(origin.name) ? origin.name : generated;

    /* Bundlers decorate a name that would clash, as `_Ledger` or `parse$1`, and maps leave private
     * names out. The text there is believed only if it fits, as a coarse map points anywhere. */
    struct ls_slice before, after;
    if (!split_original(map, word->position, &before, &after))
        return name;
    struct ls_lexer lexer = ls_lexer_of(after);
    struct ls_token token = ls_lexer_next(&lexer, false, false);
    if (ls_slice_is(token.text, "class"))
        token = ls_lexer_next(&lexer, false, false);
    bool fits = token.type == LS_TOKEN_WORD &&
                (token.text.data[0] == '#' ||
                 memmem(name.data, name.size, token.text.data, token.text.size));
    return fits ? token.text : name;
}

/* The NAME of a `function NAME` at the start of `code`, or nothing. */
static struct ls_slice declared_name(struct ls_slice code) {
    struct ls_lexer lexer = ls_lexer_of(code);
    struct ls_token token;
    do {
        token = ls_lexer_next(&lexer, false, false);
    } while (ls_slice_is(token.text, "export") || ls_slice_is(token.text, "default") ||
             ls_slice_is(token.text, "async"));
    if (!ls_slice_is(token.text, "function"))
        return (struct ls_slice){0};
    do {
        token = ls_lexer_next(&lexer, false, false);
    } while (token.type == '*');
    return token.type == LS_TOKEN_WORD ? token.text : (struct ls_slice){0};
}

/* Takes the last word, or else the last byte, off `code`. */
static struct ls_slice take_last(struct ls_slice *code) {
    *code = ls_slice_trim(*code);
    size_t size = code->size;
    while (code->size > 0 && ls_is_word_byte(code->data[code->size - 1]))
        code->size--;
    code->size -= code->size == size && size > 0;
    return (struct ls_slice){code->data + code->size, size - code->size};
}

/* The NAME of a `const NAME =` that ends `before`, if a function follows; or nothing. */
static struct ls_slice assigned_name(struct ls_slice before, struct ls_slice after) {
    struct ls_lexer lexer = ls_lexer_of(after);
    struct ls_token first = ls_lexer_next(&lexer, false, false);
    struct ls_token second = ls_lexer_next(&lexer, false, false);
    bool function = first.type == '(' || second.type == LS_TOKEN_ARROW ||
                    ls_slice_is(first.text, "async") || ls_slice_is(first.text, "function");

    struct ls_slice token = take_last(&before);
    /* An arrow function that lost its parentheses maps to its parameter. */
    if (!function && ls_slice_is(token, "(") && (second.type == ')' || second.type == ':')) {
        function = true;
        token = take_last(&before);
    }
    struct ls_slice name = take_last(&before), keyword = take_last(&before);
    bool declares =
        ls_slice_is(keyword, "const") || ls_slice_is(keyword, "let") || ls_slice_is(keyword, "var");
    return function && ls_slice_is(token, "=") && declares && is_identifier(name)
               ? name
               : (struct ls_slice){0};
}

/* Translates the first and the last word of a name that agrees with the script. */
static struct ls_slice mapped_name(struct ls_source_map *map, const struct ls_js_head *head,
                                   struct ls_slice name, char buffer[LS_FRAME_MOST_NAME]) {
    struct ls_slice last = last_word(name), base = ls_slice_before(name, ".");
    struct ls_slice middle = ls_slice_between(name.data, last.data);
    if (base.size < middle.size && ls_js_word_is(&head->base, base)) {
        middle = ls_slice_between(name.data + base.size, last.data);
        base = mapped_word(map, &head->base, base);
    } else {
        base.size = 0;
    }
    last = mapped_word(map, &head->name, last);
    snprintf(buffer, LS_FRAME_MOST_NAME, "%.*s%.*s%.*s", LS_SLICE_ARGS(base), LS_SLICE_ARGS(middle),
             LS_SLICE_ARGS(last));
    return ls_slice_of(buffer);
}

struct ls_slice ls_js_original_name(struct ls_source_map *map,
                                    const struct ls_js_function *function, struct ls_slice name,
                                    char buffer[LS_FRAME_MOST_NAME]) {
    if (ls_js_name_conflicts(function, name))
        return name;
    bool agrees = ls_js_name_agrees(function, name);

    /* Minifiers move a function that is used once to where it is used, and drop its name. Only the
     * original text still has it. */
    struct ls_slice before, after, found = {0};
    if (split_original(map, function->head.start, &before, &after)) {
        found = declared_name(after);
        if (found.size == 0 && !agrees)
            found = assigned_name(before, after);
    }
    if (found.size > 0)
        return found;
    return agrees ? mapped_name(map, &function->head, name, buffer) : name;
}
