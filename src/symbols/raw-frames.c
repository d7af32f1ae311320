#include "symbols/raw-frames.h"

static void read_extra(struct ls_bytes rest, const struct ls_raw_frame *raw,
                       struct ls_captured_frame *frame) {
    size_t offset = ls_raw_frame_extra_offset(raw), size = sizeof(frame->script);
    if (!ls_frame_is_script(raw->kind) || raw->extra_size < size ||
        rest.size < offset + raw->extra_size)
        return;
    const char *extra = (const char *)rest.data + offset;
    frame->has_script = true;
    memcpy(&frame->script, extra, size);
    frame->callee =
        (struct ls_slice){extra + size, LS_MIN(frame->script.callee_size, raw->extra_size - size)};
}

static bool take_frame(struct ls_bytes *rest, struct ls_captured_frame *frame) {
    struct ls_raw_frame raw;
    if (rest->size < sizeof(raw))
        return false;
    memcpy(&raw, rest->data, sizeof(raw));
    if (rest->size - sizeof(raw) < raw.name_size + 0U + raw.file_size)
        return false;

    const char *name = (const char *)rest->data + sizeof(raw);
    *frame =
        (struct ls_captured_frame){.address = raw.address, .position = raw.line ? 0 : raw.column};
    frame->draft = (struct ls_draft){
        .kind = raw.kind,
        .function = {name, raw.name_size},
        .file = {name + raw.name_size, raw.file_size},
        .line = raw.line,
        .column = raw.line ? raw.column : 0,
        .approximate = raw.approximate != 0,
    };
    read_extra(*rest, &raw, frame);

    /* The last frame's padding may have gone with the record's. */
    size_t taken = LS_MIN(ls_raw_frame_bytes(&raw), rest->size);
    rest->data = (const char *)rest->data + taken;
    rest->size -= taken;
    return true;
}

void ls_raw_frames_read(struct ls_bytes payload, struct ls_captured_frames *frames) {
    frames->list.count = 0;
    for (struct ls_captured_frame frame; take_frame(&payload, &frame);) {
        if (frame.draft.kind < LS_FRAME_KIND_COUNT && !LS_ARRAY_PUSH(frames->list, frame))
            return;
    }
}
