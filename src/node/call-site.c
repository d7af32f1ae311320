#include "node/call-site.h"

#include <string.h>

#include "recorder/hash.h"

/* In UTF-16 units. A longer function, such as a whole bundle, has too many calls to tell apart. */
#define WINDOW (64 * 1024)

static uint16_t text[WINDOW];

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

    /* Counting lines reads the script up to the call. The key holds no address, since GC moves
     * them. */
    static struct {
        uint64_t key;
        struct ls_call_site site;
    } known[256];
    uint64_t key = ls_hash_word(ls_hash_word(ls_heap_string_length(caller->source), caller->start),
                                caller->end);
    key = ls_hash(ls_hash(key, caller->file, strlen(caller->file)), name, strlen(name));
    __typeof__(&*known) entry = &known[ls_hash_slot(key, LS_COUNTOF(known))];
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
