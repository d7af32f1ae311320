#include "symbols/builder.h"

#include <stdio.h>
#include <strings.h>

#include "core/fingerprint.h"
#include "core/utf8.h"
#include "symbols/files/paths.h"

void ls_builder_reset(struct ls_builder *builder) {
    builder->stack.count = 0;
    builder->used = 0;
}

static const char *keep(struct ls_builder *builder, struct ls_slice text, size_t most) {
    char *copy = builder->strings + builder->used;
    builder->used += ls_utf8_repair(copy, most, text.data, text.size) + 1;
    return copy;
}

/* A script's URL can hold its whole text, a password or a token. A checksum tells such apart. */
static const char *keep_file(struct ls_builder *builder, struct ls_slice file) {
    char name[LS_FRAME_MOST_PATH];
    if (file.size >= strlen("data:") && strncasecmp(file.data, "data:", strlen("data:")) == 0) {
        snprintf(name, sizeof(name), "data:(%08x)", ls_fingerprint(file.data, file.size));
    } else if (ls_has_scheme(file)) {
        struct ls_slice rest = file,
                        scheme = {file.data, (size_t)(ls_slice_find(file, "://") - file.data)};
        rest = (struct ls_slice){rest.data + scheme.size + 3, rest.size - scheme.size - 3};
        rest = ls_slice_before(ls_slice_before(rest, "?"), "#");
        /* What a bundler puts there may be a scoped package's name. */
        const char *host = ls_slice_starts_with(rest, "@")
                               ? rest.data
                               : ls_slice_after_last(ls_slice_before(rest, "/"), '@').data;
        snprintf(name, sizeof(name), "%.*s://%.*s", LS_SLICE_ARGS(scheme),
                 (int)(rest.data + rest.size - host), host);
    } else {
        return keep(builder, file, LS_FRAME_MOST_PATH);
    }
    return keep(builder, ls_slice_of(name), LS_FRAME_MOST_PATH);
}

void ls_builder_add(struct ls_builder *builder, const struct ls_draft *draft) {
    if (builder->stack.count == LS_STACK_MOST_FRAMES)
        return;
    struct ls_frame *frame = &builder->stack.frames[builder->stack.count++];
    frame->kind = draft->kind;
    frame->function = keep(builder, draft->function, LS_FRAME_MOST_NAME);
    frame->file = keep_file(builder, draft->file);
    frame->module = keep(builder, draft->module, LS_FRAME_MOST_PATH);
    frame->line = draft->line;
    frame->column = draft->column;
    frame->approximate = draft->approximate;
    frame->ignored = draft->ignored;
    frame->fingerprint = draft->fingerprint;
}
