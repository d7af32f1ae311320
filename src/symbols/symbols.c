#include "symbols/symbols.h"

#include <stdlib.h>

#include "symbols/paths.h"
#include "symbols/raw-frames.h"

struct ls_symbols {
    struct ls_builder builder;
};

struct ls_symbols *ls_symbols_new(void) {
    return calloc(1, sizeof(struct ls_symbols));
}

void ls_symbols_free(struct ls_symbols *symbols) {
    free(symbols);
}

const struct ls_stack *ls_symbols_resolve(struct ls_symbols *symbols,
                                          const struct ls_capture *capture) {
    ls_builder_reset(&symbols->builder);
    struct ls_bytes rest = capture->frames;
    struct ls_draft draft;
    uint64_t address;
    while (ls_raw_frames_next(&rest, &draft, &address)) {
        char path[PATH_MAX];
        draft.file = ls_path_of_url(draft.file, path);
        ls_builder_add(&symbols->builder, &draft);
    }
    return &symbols->builder.stack;
}
