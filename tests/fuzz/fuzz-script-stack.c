/* The input is a script, then a NUL, then six bytes for each frame in it. Frames go by turns to the
 * stack during a native call and to the one after it. The whole input is also read as labels. */
#include <stdlib.h>
#include <unistd.h>

#include "core/segment.h"
#include "symbols/position.h"
#include "symbols/symbols.h"

enum { MOST_FRAMES = 32, FRAME_BYTES = 6 };

struct frame {
    struct ls_raw_frame raw;
    char text[8];
    struct ls_raw_script script;
    char callee[8];
};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct ls_bytes sent_script(void *data, LS_UNUSED uint64_t position) {
    const struct ls_slice *code = data;
    return (struct ls_bytes){code->data, code->size};
}

static struct frame frame_of(const uint8_t *bytes, uint32_t length) {
    uint8_t flags = bytes[0];
    return (struct frame){
        {1, .line = flags & 1 ? bytes[1] % 8 : 0, .column = bytes[2], .name_size = 1,
         .file_size = 4, .extra_size = sizeof(struct ls_raw_script) + 1},
        {(char)('a' + bytes[3] % 4), 'a', '.', 'j', 's'},
        {length + (flags >> 1 & 1), bytes[1], bytes[2], flags & 4 ? (int8_t)bytes[4] : 0,
         (int8_t)bytes[5], .callee_size = 1, .inferred = flags & 8},
        {(char)('a' + bytes[3] / 4 % 4)},
    };
}

static void read_labels(const uint8_t *data, size_t size) {
    struct ls_record *record = size ? malloc(sizeof(*record) + size) : NULL;
    if (!record)
        return;
    *record = (struct ls_record){.size = (uint32_t)size, .labels_size = data[0]};
    const char *end = mempcpy(record + 1, data, size);
    struct ls_record_label label;
    for (size_t at = 0; ls_label_next(record, &at, &label);) {
        if (label.key < end - record->labels_size || label.value + label.value_size > end)
            abort();
    }
    free(record);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct ls_symbols *symbols;
    if (!symbols && !(symbols = ls_symbols_new()))
        abort();
    read_labels(data, size);
    struct ls_slice code = {(const char *)data, strnlen((const char *)data, size)};
    struct frame frames[2][MOST_FRAMES / 2];
    size_t count = LS_MIN(ls_minus(size, code.size + 1) / FRAME_BYTES, MOST_FRAMES);
    for (size_t i = 0; i < count; i++)
        frames[i % 2][i / 2] =
            frame_of(data + code.size + 1 + i * FRAME_BYTES, (uint32_t)ls_utf16_length(code));

    struct ls_capture capture = {
        .frames = {frames[0], (count + 1) / 2 * sizeof(struct frame)},
        .later = {frames[1], count / 2 * sizeof(struct frame)},
        .unseen = ls_function_hash("a", 1, "a.js", 4),
        .owner = geteuid(),
        .script = sent_script,
        .data = &code,
    };
    if (ls_symbols_resolve(symbols, &capture)->count > count)
        abort();
    return 0;
}
