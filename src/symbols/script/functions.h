/* Finds the functions of a script, and the token that gives each its name. A source map can only
 * translate tokens, and a frame does not say where its function's name is. */
#ifndef LS_SYMBOLS_FUNCTIONS_H
#define LS_SYMBOLS_FUNCTIONS_H

#include "core/array.h"
#include "symbols/slice.h"

/* An identifier, by hash, so that the script need not be kept. All zero when there is none. */
struct ls_js_word {
    uint64_t position;
    uint64_t hash;
};

/* All numbers are positions. */
struct ls_js_head {
    uint64_t start;         /* Its first token. */
    struct ls_js_word name; /* Its own, its class's, or that of what it is assigned to. */
    struct ls_js_word base; /* The `a` of `a.b.name = function () {}`. */
};

struct ls_js_function {
    uint64_t end;        /* Its last position. */
    uint64_t parameters; /* Its first one, as V8 counts. */
    struct ls_js_head head;
};

struct ls_js_functions {
    LS_ARRAY(struct ls_js_function) list; /* By end. */
};

/* What functions do. Both lists are by position. */
struct ls_js_statements {
    LS_ARRAY(struct ls_js_word) calls; /* Each name before a `(`, but after no `function`. */
    LS_ARRAY(uint64_t) loops;          /* Each `for` and `while`. */
};

/* Fills a zeroed `functions`, and `statements` unless that is NULL. If the brackets do not match or
 * memory runs out there are no functions, and no loops either, since none could be given to one. */
void ls_js_functions_scan(struct ls_js_functions *functions, struct ls_js_statements *statements,
                          struct ls_slice code);

/* The innermost function around `position`, or NULL. */
const struct ls_js_function *ls_js_function_at(const struct ls_js_functions *functions,
                                               uint64_t position);

bool ls_js_word_is(const struct ls_js_word *word, struct ls_slice text);

#endif
