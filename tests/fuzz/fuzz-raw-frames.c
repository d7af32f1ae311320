/* The input is the payload of a FRAMES record. Whatever it holds, the frames are valid UTF-8. */
#include <stdlib.h>

#include "core/utf8.h"
#include "symbols/files/paths.h"
#include "symbols/raw-frames.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check(const char *text, size_t most) {
    size_t size = strlen(text);
    for (size_t at = 0, length; at < size; at += length) {
        length = ls_utf8_length(text + at, size - at);
        if (length == 0 || size >= most)
            abort();
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct ls_builder builder;
    ls_builder_reset(&builder);
    static struct ls_captured_frames frames;
    ls_raw_frames_read((struct ls_bytes){data, size}, &frames);
    for (size_t i = 0; i < frames.list.count; i++) {
        struct ls_draft draft = frames.list.items[i].draft;
        char path[PATH_MAX];
        draft.file = ls_path_of_url(draft.file, path);
        ls_builder_add(&builder, &draft);
    }
    for (size_t i = 0; i < builder.stack.count; i++) {
        check(builder.stack.frames[i].function, LS_FRAME_MOST_NAME);
        check(builder.stack.frames[i].file, LS_FRAME_MOST_PATH);
    }
    return 0;
}
