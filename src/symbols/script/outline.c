#include "symbols/script/outline.h"

#include "symbols/position.h"
#include "symbols/script/functions.h"
#include "symbols/script/version.h"
#include "symbols/source-map/source-map.h"

/* In UTF-16 units. A longer function, such as a whole bundle, has too many calls to tell apart. */
#define LONGEST_FUNCTION (64 * 1024)
/* V8 drops its checks for interrupts only from a small loop, and the call that then serves the
 * interrupt comes soon after it. A loop that begins further back, in UTF-16 units, is another. */
#define LOOP_REACH 2048

struct ls_outline {
    struct ls_stamp stamp; /* Zero if the text was given. */
    uint64_t length;
    bool has_mark; /* Of byte order. Some of Node's loaders take it off, and it is not counted. */
    LS_ARRAY(uint64_t) line_starts;
    struct ls_js_functions functions;
    struct ls_js_statements statements;
};

static void free_outline(void *value) {
    struct ls_outline *outline = value;
    free(outline->line_starts.items);
    free(outline->functions.list.items);
    free(outline->statements.calls.items);
    free(outline->statements.loops.items);
    free(outline);
}

static bool find_lines(struct ls_outline *outline, struct ls_slice code) {
    uint64_t position = 0;
    bool found = LS_ARRAY_PUSH(outline->line_starts, 0);
    for (const char *at = code.data, *end = at + code.size; at < end && found; at++) {
        uint64_t next = ls_position_after(position, at, end);
        bool same_line = ls_position_line(next) == ls_position_line(position);
        outline->length += same_line ? next - position : 1;
        found = same_line || LS_ARRAY_PUSH(outline->line_starts, outline->length);
        position = next;
    }
    return found;
}

static void *load_outline(const struct ls_rights *rights, const char *path, struct ls_slice code) {
    char *file = NULL;
    if (code.size == 0)
        code.data = file = ls_file_read(rights, path, LS_SOURCE_MAP_MOST_BYTES, &code.size);
    struct ls_outline *outline = code.data ? calloc(1, sizeof(*outline)) : NULL;
    if (outline) {
        outline->stamp = file ? ls_file_stamp(path) : (struct ls_stamp){0};
        outline->has_mark = ls_slice_skip(&code, LS_UTF8_BOM);
        ls_js_functions_scan(&outline->functions, &outline->statements, code);
    }
    if (outline && !find_lines(outline, code)) {
        free_outline(outline);
        outline = NULL;
    }
    free(file);
    return outline;
}

static size_t outline_bytes(const void *value) {
    const struct ls_outline *outline = value;
    return LS_ARRAY_BYTES(outline->line_starts) + LS_ARRAY_BYTES(outline->functions.list) +
           LS_ARRAY_BYTES(outline->statements.calls) + LS_ARRAY_BYTES(outline->statements.loops);
}

const struct ls_outline *ls_outline_get(struct ls_cache *cache, const char *path,
                                        struct ls_slice text, uint32_t length) {
    static const struct ls_cache_type type = {
        .tag = 'o', .load = load_outline, .bytes = outline_bytes, .free = free_outline};
    const struct ls_outline *outline =
        text.size || *path == '/' ? ls_cache_get_given(cache, &type, path, text) : NULL;
    return outline && length - outline->length <= outline->has_mark ? outline : NULL;
}

static uint64_t position_at(const struct ls_outline *outline, const struct ls_raw_script *function,
                            uint64_t offset) {
    offset = ls_minus(offset, function->length - outline->length);
    size_t line = LS_ARRAY_RANK(outline->line_starts, offset) - 1;
    return ls_position((uint32_t)line, (uint32_t)(offset - outline->line_starts.items[line]));
}

bool ls_outline_fits(const struct ls_outline *outline, const struct ls_capture *capture,
                     const struct ls_raw_script *function) {
    /* A start of 0 is the script's top level, or was not sent. */
    if (ls_version_is_settled(capture, &outline->stamp) || function->start == 0)
        return true;
    uint64_t start = position_at(outline, function, function->start);
    const struct ls_js_function *found = ls_js_function_at(&outline->functions, start);
    return found && found->parameters == start;
}

static size_t calls_before(const struct ls_outline *outline, const struct ls_raw_script *function,
                           uint64_t offset) {
    uint64_t position = position_at(outline, function, offset);
    return position ? LS_ARRAY_RANK(outline->statements.calls, position - 1) : 0;
}

/* Gives the first and the last. */
static bool find_calls(const struct ls_outline *outline, const struct ls_raw_script *function,
                       struct ls_slice callee, uint64_t found[2]) {
    /* An inferred name is a path, such as module.exports.parse. */
    struct ls_slice name = ls_slice_after_last(callee, '.');
    const struct ls_js_statements *statements = &outline->statements;
    if (name.size == 0 || function->end - function->start > LONGEST_FUNCTION)
        return false;
    size_t matches = 0, end = calls_before(outline, function, function->end);
    for (size_t i = calls_before(outline, function, function->start); i < end; i++) {
        if (!ls_js_word_is(&statements->calls.items[i], name))
            continue;
        found[1] = statements->calls.items[i].position;
        found[0] = matches++ ? found[0] : found[1];
    }
    return matches > 0;
}

bool ls_outline_calls(const struct ls_outline *outline, const struct ls_raw_script *function,
                      struct ls_slice callee) {
    uint64_t found[2];
    return find_calls(outline, function, callee, found);
}

/* A script can begin partway through its file, as with the offsets of node:vm. */
static bool set_position(struct ls_draft *frame, const struct ls_raw_script *function,
                         uint64_t position) {
    int64_t line = (int64_t)ls_position_line(position) + function->line_offset;
    int64_t column = (int64_t)ls_position_column(position) +
                     (ls_position_line(position) == 0 ? function->column_offset : 0);
    if (line < 0 || column < 0)
        return false;
    frame->line = (uint32_t)line + 1;
    frame->column = (uint32_t)column + 1;
    return true;
}

static bool get_position(const struct ls_outline *outline, const struct ls_raw_script *function,
                         const struct ls_draft *frame, uint64_t *position) {
    int64_t line = (int64_t)frame->line - 1 - function->line_offset;
    int64_t column = (int64_t)frame->column - 1 - (line == 0 ? function->column_offset : 0);
    *position = ls_position((uint32_t)line, (uint32_t)column);
    return frame->line && line >= 0 && line < (int64_t)outline->line_starts.count && column >= 0;
}

void ls_outline_place(const struct ls_outline *outline, const struct ls_raw_script *function,
                      struct ls_slice callee, struct ls_draft *frame) {
    if (function->start > function->length)
        return;
    uint64_t calls[2] = {0};
    bool exact = find_calls(outline, function, callee, calls) &&
                 ls_position_line(calls[0]) == ls_position_line(calls[1]);
    uint64_t position = exact ? calls[0] : position_at(outline, function, function->start);
    if (set_position(frame, function, position))
        frame->approximate = !exact;
}

void ls_outline_place_at(const struct ls_outline *outline, const struct ls_raw_script *function,
                         uint32_t position, struct ls_draft *frame) {
    uint32_t offset = position ? position : function->start;
    if (offset <= function->length &&
        set_position(frame, function, position_at(outline, function, offset)))
        frame->approximate |= !position;
}

static uint64_t offset_at(const struct ls_outline *outline, uint64_t position) {
    return outline->line_starts.items[ls_position_line(position)] + ls_position_column(position);
}

void ls_outline_doubt_entry(const struct ls_outline *outline, const struct ls_raw_script *function,
                            struct ls_draft *frame) {
    uint64_t position, only = 0;
    if (!get_position(outline, function, frame, &position))
        return;
    const struct ls_js_function *around = ls_js_function_at(&outline->functions, position);
    if (!around || around->parameters != position)
        return;
    frame->approximate = true;
    size_t count = 0, end = LS_ARRAY_RANK(outline->statements.loops, around->end);
    for (size_t i = LS_ARRAY_RANK(outline->statements.loops, position); i < end && count < 2; i++) {
        if (ls_js_function_at(&outline->functions, outline->statements.loops.items[i]) == around) {
            only = outline->statements.loops.items[i];
            count++;
        }
    }
    if (count == 1)
        set_position(frame, function, only);
}

bool ls_outline_move_to_loop(const struct ls_outline *outline, const struct ls_raw_script *function,
                             struct ls_draft *frame) {
    uint64_t position;
    if (!get_position(outline, function, frame, &position))
        return false;
    const struct ls_js_function *around = ls_js_function_at(&outline->functions, position);
    for (size_t i = LS_ARRAY_RANK(outline->statements.loops, position); i-- > 0;) {
        uint64_t loop = outline->statements.loops.items[i];
        if (offset_at(outline, position) - offset_at(outline, loop) > LOOP_REACH)
            break;
        if (ls_js_function_at(&outline->functions, loop) == around)
            return set_position(frame, function, loop);
    }
    return false;
}
