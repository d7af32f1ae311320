#include "symbols/demangle.h"

#include <stdio.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

enum { READABLE_BYTES = 120 };

struct output {
    size_t size;
    char text[16 * 1024];
};

static void collect(const char *text, size_t size, void *context) {
    struct output *out = context;
    size = LS_MIN(size, sizeof(out->text) - out->size);
    memcpy(out->text + out->size, text, size);
    out->size += size;
}

static struct ls_text without_parameters(struct ls_text name) {
    const char *open = memrchr(name.data, '(', name.size);
    return open ? ls_text_between(name.data, open) : name;
}

static struct ls_text shorten(struct ls_text name, char buffer[LS_FRAME_MOST_NAME]) {
    /* A thunk's target keeps its parameters. */
    if (ls_text_skip(&name, "non-virtual thunk to ") || ls_text_skip(&name, "virtual thunk to "))
        name = without_parameters(name);
    bool fold = name.size > READABLE_BYTES && !ls_text_starts_with(name, "<");
    size_t used = 0, depth = 0;
    while (name.size > 0 && used < LS_FRAME_MOST_NAME - 1) {
        if (ls_text_skip(&name, "(anonymous namespace)::"))
            continue;
        char byte = *name.data++;
        name.size--;
        depth -= byte == '>' && depth > 0;
        if (depth == 0)
            buffer[used++] = byte;
        struct ls_text kept = {buffer, used};
        bool is_operator =
            ls_text_ends_with(kept, "operator<") || ls_text_ends_with(kept, "operator<<");
        depth += fold && byte == '<' && !is_operator;
    }
    return (struct ls_text){buffer, used};
}

struct ls_text ls_demangle(const char *symbol, char buffer[LS_FRAME_MOST_NAME]) {
    /* Copies and pieces of a function, which are all that function to its author. */
    static const char *const suffixes[] = {
        "@", ".cold", ".constprop.", ".isra.", ".llvm.", ".localalias", ".lto_priv.", ".part.",
    };
    struct ls_text name = ls_text_of(symbol);
    for (size_t i = 0; i < LS_COUNTOF(suffixes); i++)
        name = ls_text_before(name, suffixes[i]);
    char bare[2048];
    snprintf(bare, sizeof(bare), "%.*s", LS_TEXT_ARGS(name));

    /* Rust's older symbols are valid C++ ones too, so it goes first. */
    struct output out;
    out.size = 0;
    bool known = rust_demangle_callback(bare, DMGL_NO_OPTS, collect, &out);
    if (!known) {
        out.size = 0;
        known = cplus_demangle_v3_callback(bare, DMGL_NO_OPTS, collect, &out);
    }
    return shorten(known ? (struct ls_text){out.text, out.size} : name, buffer);
}
