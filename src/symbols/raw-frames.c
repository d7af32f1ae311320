#include "symbols/raw-frames.h"

#include "core/segment.h"

bool ls_raw_frames_next(struct ls_bytes *rest, struct ls_draft *draft, uint64_t *address) {
    struct ls_raw_frame raw;
    if (rest->size < sizeof(raw))
        return false;
    memcpy(&raw, rest->data, sizeof(raw));
    if (raw.kind >= LS_FRAME_KIND_COUNT ||
        rest->size - sizeof(raw) < raw.name_size + 0U + raw.file_size)
        return false;

    const char *name = (const char *)rest->data + sizeof(raw);
    *draft = (struct ls_draft){
        .kind = raw.kind,
        .function = {name, raw.name_size},
        .file = {name + raw.name_size, raw.file_size},
        .line = raw.line,
        .column = raw.column,
        .approximate = raw.approximate != 0,
    };
    *address = raw.address;

    /* The last frame's padding may have gone with the record's. */
    size_t taken = LS_MIN(ls_raw_frame_bytes(&raw), rest->size);
    rest->data = (const char *)rest->data + taken;
    rest->size -= taken;
    return true;
}
