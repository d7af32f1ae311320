/* This runs in the user's process, so that what it leaves out never reaches the spool. */
#include "core/request.h"

#include <string.h>

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define UPPER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define VOWELS "aeiouyAEIOU"
#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"

enum {
    MOST_SEGMENTS = 3,
    LONGEST_METHOD = 16,
    LONGEST_SEGMENT = 24,
    LONGEST_WORD = 15,
    /* "healthz" has four in a row. Of random letters, most runs of eight have more, or no vowel. */
    MOST_CONSONANTS = 4,
    /* "feedback" and "decade" are words, but eight letters up to `f` are a hash. */
    SHORTEST_HASH = 8,
    MOST_HUMPS = 3,
};

static void append(char route[LS_ROUTE_BYTES], const char *text, size_t size) {
    size_t used = strlen(route);
    *(char *)mempcpy(route + used, text, LS_MIN(size, LS_ROUTE_BYTES - 1 - used)) = '\0';
}

static bool is_version(const char *segment, size_t size) {
    enum { MOST_DIGITS = 2 };
    size_t major = *segment == 'v' ? strspn(segment + 1, DIGITS) : 0;
    const char *rest = segment + 1 + major;
    if (major == 0 || major > MOST_DIGITS)
        return false;
    size_t minor = *rest == '.' ? strspn(rest + 1, DIGITS) : 0;
    return minor <= MOST_DIGITS && size == 1 + major + (minor ? 1 + minor : 0);
}

static bool is_word(const char *word, size_t size) {
    size_t consonants = 0;
    for (size_t i = 0; i < size && consonants <= MOST_CONSONANTS; i++)
        consonants = strchr(VOWELS, word[i]) ? 0 : consonants + 1;
    return size <= LONGEST_WORD && consonants <= MOST_CONSONANTS &&
           (size < SHORTEST_HASH || strspn(word, HEX) < size);
}

/* Words in lower case, joined as in order-items, robots.txt or getById. A token in mixed case has
 * capitals side by side, or many of them, or more than the one part without a vowel that toCsv has.
 */
static bool is_words(const char *segment, size_t size) {
    size_t humps = 0, without_vowel = 0;
    for (const char *at = segment; at < segment + size;) {
        at += strspn(at, "-_.");
        size_t capital = *at && strchr(UPPER, *at), length = capital + strspn(at + capital, LOWER);
        humps += capital;
        without_vowel += capital && strcspn(at, VOWELS) >= length;
        if (length == capital || humps > MOST_HUMPS || without_vowel > 1 || !is_word(at, length))
            return false;
        at += length;
    }
    return size <= LONGEST_SEGMENT;
}

void ls_route_add_path(char route[LS_ROUTE_BYTES], const char *path) {
    const char *host = *path == '/' ? NULL : strstr(path, "://");
    if (host)
        path = host + strlen("://") + strcspn(host + strlen("://"), "/?#");
    size_t count = 0;
    for (size_t size; count < MOST_SEGMENTS && *path == '/'; path += size, count++) {
        path += strspn(path, "/");
        if (!(size = strcspn(path, "/?#;")))
            break;
        bool plain = is_version(path, size) || is_words(path, size);
        append(route, "/", 1);
        append(route, plain ? path : ":id", plain ? size : strlen(":id"));
    }
    if (count == 0)
        append(route, "/", 1);
}

void ls_route_add_template(char route[LS_ROUTE_BYTES], const char *template) {
    size_t used = strlen(route);
    bool at_root = used > 0 && route[used - 1] == '/';
    /* A router's own root is its mount path. */
    if (strcmp(template, "/") != 0 || used == 0 || route[used - 1] == ' ')
        append(route, template + (at_root && *template == '/'),
               strlen(template) - (at_root && *template == '/'));
}

bool ls_route_begin(char route[LS_ROUTE_BYTES], const char *method) {
    size_t size = strspn(method, UPPER "-_");
    *route = '\0';
    if (size == 0 || size > LONGEST_METHOD || method[size])
        return false;
    append(route, method, size);
    append(route, " ", 1);
    return true;
}

/* Returns what follows the field and its dash, or NULL. */
static const char *take_id(const char *at, char *id, size_t digits) {
    if (!at || strspn(at, HEX) != digits || at[digits] != '-' || strspn(at, "0") == digits)
        return NULL;
    memcpy(id, at, digits);
    return at + digits + 1;
}

struct ls_trace_context ls_trace_context_parse(const char *header) {
    struct ls_trace_context context = {0};
    bool has_version =
        strspn(header, HEX) == 2 && header[2] == '-' && strncmp(header, "ff", 2) != 0;
    const char *span =
        take_id(has_version ? header + 3 : NULL, context.trace_id, LS_TRACE_ID_DIGITS);
    const char *flags = take_id(span, context.span_id, LS_SPAN_ID_DIGITS);
    /* A later version may add fields. */
    bool valid = flags && strspn(flags, HEX) == 2 &&
                 (!flags[2] || (flags[2] == '-' && strncmp(header, "00", 2) != 0));
    return valid ? context : (struct ls_trace_context){0};
}
