#include "symbols/native/demangle.h"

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

static struct ls_slice without_parameters(struct ls_slice name) {
    const char *open = memrchr(name.data, '(', name.size);
    return open ? ls_slice_between(name.data, open) : name;
}

static struct ls_slice shorten(struct ls_slice name, char buffer[LS_FRAME_MOST_NAME]) {
    /* A thunk's target keeps its parameters. */
    if (ls_slice_skip(&name, "non-virtual thunk to ") || ls_slice_skip(&name, "virtual thunk to "))
        name = without_parameters(name);
    bool fold = name.size > READABLE_BYTES && !ls_slice_starts_with(name, "<");
    size_t used = 0, depth = 0;
    while (name.size > 0 && used < LS_FRAME_MOST_NAME - 1) {
        if (ls_slice_skip(&name, "(anonymous namespace)::"))
            continue;
        char byte = *name.data++;
        name.size--;
        depth -= byte == '>' && depth > 0;
        if (depth == 0)
            buffer[used++] = byte;
        struct ls_slice kept = {buffer, used};
        bool is_operator =
            ls_slice_ends_with(kept, "operator<") || ls_slice_ends_with(kept, "operator<<");
        depth += fold && byte == '<' && !is_operator;
    }
    return (struct ls_slice){buffer, used};
}

struct ls_slice ls_demangle(const char *symbol, char buffer[LS_FRAME_MOST_NAME]) {
    /* Copies and pieces of a function, which are all that function to its author. */
    static const char *const suffixes[] = {
        "@", ".cold", ".constprop.", ".isra.", ".llvm.", ".localalias", ".lto_priv.", ".part.",
    };
    struct ls_slice name = ls_slice_of(symbol);
    for (size_t i = 0; i < LS_COUNTOF(suffixes); i++)
        name = ls_slice_before(name, suffixes[i]);
    char bare[2048];
    snprintf(bare, sizeof(bare), "%.*s", LS_SLICE_ARGS(name));

    /* Rust's older symbols are valid C++ ones too, so it goes first. */
    struct output out;
    out.size = 0;
    bool known = rust_demangle_callback(bare, DMGL_NO_OPTS, collect, &out);
    if (!known) {
        out.size = 0;
        known = cplus_demangle_v3_callback(bare, DMGL_NO_OPTS, collect, &out);
    }
    return shorten(known ? (struct ls_slice){out.text, out.size} : name, buffer);
}
