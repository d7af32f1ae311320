#include "node/call-site.h"

#include <string.h>

#include "recorder/hash.h"

/* In UTF-16 units. A longer function, such as a whole bundle, has too many calls to tell apart. */
#define WINDOW (64 * 1024)

#define LOOP_REACH 2048

static uint16_t text[WINDOW];

/* Counting lines reads a script up to the place. A key holds no address, since GC moves them. */
static struct answer {
    uint64_t key;
    struct ls_call_site site;
} known[256];

static struct answer *answer_for(uint64_t key) {
    return &known[ls_hash_slot(key, LS_COUNTOF(known))];
}

static bool is_identifier_part(unsigned unit) {
    return unit == '_' || unit == '$' || unit >= 0x80 || unit - '0' < 10 ||
           (unit | 0x20) - 'a' < 26;
}

static bool is_call(uint32_t at, uint32_t size, const char *name) {
    if (at > 0 && is_identifier_part(text[at - 1]))
        return false;
    for (; *name; name++, at++) {
        if (at == size || text[at] != (unsigned char)*name)
            return false;
    }
    while (at < size && text[at] == ' ')
        at++;
    return at < size && text[at] == '(';
}

/* Returns the position of the first call, if all of them are on one line; else 0. */
static uint32_t find_only_call(const struct ls_heap_function *caller, const char *name,
                               bool *mentioned) {
    uint32_t size = caller->end - caller->start, found = 0;
    if (!*name || size > WINDOW || !ls_heap_read_string(caller->source, caller->start, size, text))
        return 0;
    bool past_its_line = false;
    for (uint32_t at = 1; at < size; at++) {
        past_its_line |= found && text[at] == '\n';
        if (!is_call(at, size, name))
            continue;
        *mentioned = true;
        if (past_its_line)
            return 0;
        found = found ? found : caller->start + at;
    }
    return found;
}

static struct ls_call_site locate(const struct ls_heap_function *caller, uint32_t position) {
    int64_t line = caller->line_offset, line_start = -(int64_t)caller->column_offset;
    for (uint32_t from = 0; from < position; from += WINDOW) {
        uint32_t size = LS_MIN(position - from, (uint32_t)WINDOW);
        if (!ls_heap_read_string(caller->source, from, size, text))
            return (struct ls_call_site){0};
        for (uint32_t at = 0; at < size; at++) {
            if (text[at] == '\n') {
                line++;
                line_start = from + at + 1;
            }
        }
    }
    if (line < 0 || line_start > position)
        return (struct ls_call_site){0};
    return (struct ls_call_site){.line = (uint32_t)line + 1,
                                 .column = (uint32_t)(position - line_start) + 1};
}

struct ls_call_site ls_call_site_find(const struct ls_heap_function *caller, const char *callee) {
    /* An inferred name is a path, such as module.exports.parse. */
    const char *dot = strrchr(callee, '.'), *name = dot ? dot + 1 : callee;

    uint64_t key = ls_hash_word(ls_hash_word(ls_heap_string_length(caller->source), caller->start),
                                caller->end);
    key = ls_hash(ls_hash(key, caller->file, strlen(caller->file)), name, strlen(name));
    struct answer *entry = answer_for(key);
    if (entry->key == key && entry->site.line)
        return entry->site;

    bool mentioned = false;
    uint32_t call = find_only_call(caller, name, &mentioned);
    entry->key = key;
    entry->site = locate(caller, call ? call : caller->start);
    entry->site.approximate = !call;
    entry->site.mentioned = mentioned;
    return entry->site;
}

/* Returns 0 if the text cannot be read. */
static uint32_t position_of(const struct ls_raw_frame *frame) {
    uint32_t length = ls_heap_string_length(frame->address), line = 1;
    for (uint32_t at = 0; at < length; at++) {
        if (line == frame->line)
            return at + frame->column - 1;
        if (at % WINDOW == 0 &&
            !ls_heap_read_string(frame->address, at, LS_MIN(length - at, (uint32_t)WINDOW), text))
            break;
        line += text[at % WINDOW] == '\n';
    }
    return 0;
}

/* Whether the parenthesis at `at` follows `keyword`, and if so where that begins, plus 1. */
static uint32_t after_keyword(uint32_t at, uint32_t size, const char *keyword) {
    while (at > 0 && text[at - 1] == ' ')
        at--;
    uint32_t length = (uint32_t)strlen(keyword);
    return at >= length && is_call(at - length, size, keyword) ? at - length + 1 : 0;
}

/* Reads backwards, to an arrow or to the parameters before a brace that is still open. Returns the
 * loop's index plus 1, or 0. */
static uint32_t find_loop(uint32_t size) {
    unsigned closed_braces = 0, closed_parentheses = 0;
    bool heads_block = false; /* The next parenthesis to open belongs to an open brace. */
    for (uint32_t at = size; at-- > 0;) {
        if (text[at] == '}') {
            closed_braces++;
        } else if (text[at] == ')') {
            closed_parentheses++;
        } else if (text[at] == '{') {
            heads_block =
                closed_braces == 0 && at >= 2 && (text[at - 1] == ')' || text[at - 2] == ')');
            closed_braces -= closed_braces > 0;
        } else if (text[at] == '=' && at + 1 < size && text[at + 1] == '>' && !closed_braces &&
                   !closed_parentheses) {
            return 0;
        } else if (text[at] == '(' && closed_parentheses && --closed_parentheses == 0) {
            uint32_t loop = after_keyword(at, size, "for") + after_keyword(at, size, "while");
            if (loop || (heads_block && !after_keyword(at, size, "if") &&
                         !after_keyword(at, size, "catch") && !after_keyword(at, size, "switch")))
                return loop;
            heads_block = false;
        }
    }
    return 0;
}

struct ls_call_site ls_call_site_loop_before(const struct ls_raw_frame *frame) {
    if (!frame->address)
        return (struct ls_call_site){0};
    uint64_t key = ls_hash_word(ls_hash_word(ls_heap_string_length(frame->address), frame->line),
                                frame->column);
    key = ls_hash(key, ls_raw_frame_file(frame), frame->file_size);
    struct answer *entry = answer_for(key);
    if (entry->key != key) {
        uint32_t end = position_of(frame), size = LS_MIN(end, (uint32_t)LOOP_REACH);
        uint32_t loop =
            ls_heap_read_string(frame->address, end - size, size, text) ? find_loop(size) : 0;
        *entry = (struct answer){.key = key};
        if (loop)
            entry->site =
                locate(&(struct ls_heap_function){.source = frame->address}, end - size + loop - 1);
    }
    return entry->site;
}
