#include "symbols/source-map/json-reader.h"

#include <ctype.h>

#include "core/utf8.h"

/* The next byte that is not white space, or NUL at the end. */
static char peek(struct ls_json_reader *reader) {
    while (reader->at < reader->end && isspace((unsigned char)*reader->at))
        reader->at++;
    reader->failed |= reader->at == reader->end;
    return reader->failed ? '\0' : *reader->at;
}

static bool take(struct ls_json_reader *reader, char expected) {
    bool found = peek(reader) == expected;
    reader->at += found;
    return found;
}

static struct ls_slice rest_of_string(struct ls_json_reader *reader) {
    const char *start = reader->at;
    for (const char *quote = start; (quote = memchr(quote, '"', (size_t)(reader->end - quote)));
         quote++) {
        const char *escapes = quote;
        while (escapes > start && escapes[-1] == '\\')
            escapes--;
        if ((quote - escapes) % 2 == 0) {
            reader->at = quote + 1;
            return ls_slice_between(start, quote);
        }
    }
    reader->failed = true;
    return (struct ls_slice){0};
}

static bool is_scalar_byte(char byte) {
    return isalnum((unsigned char)byte) || byte == '-' || byte == '+' || byte == '.';
}

void ls_json_skip(struct ls_json_reader *reader) {
    size_t depth = 0;
    do {
        char byte = peek(reader);
        if (is_scalar_byte(byte)) {
            while (reader->at < reader->end && is_scalar_byte(*reader->at))
                reader->at++;
        } else if (take(reader, '"')) {
            rest_of_string(reader);
        } else if (take(reader, '{') || take(reader, '[')) {
            depth++;
        } else if (depth > 0 && (take(reader, '}') || take(reader, ']'))) {
            depth--;
        } else if (depth == 0 || !(take(reader, ',') || take(reader, ':'))) {
            reader->failed = true;
        }
    } while (depth > 0 && !reader->failed);
}

bool ls_json_enter(struct ls_json_reader *reader, char bracket) {
    if (take(reader, bracket))
        return true;
    ls_json_skip(reader);
    return false;
}

static bool next_before(struct ls_json_reader *reader, char closer) {
    take(reader, ',');
    return !take(reader, closer) && !reader->failed;
}

bool ls_json_next_item(struct ls_json_reader *reader) {
    return next_before(reader, ']');
}

bool ls_json_next_member(struct ls_json_reader *reader, struct ls_slice *key) {
    if (!next_before(reader, '}'))
        return false;
    *key = ls_json_string(reader);
    if (!key->data || !take(reader, ':'))
        reader->failed = true;
    return !reader->failed;
}

struct ls_slice ls_json_string(struct ls_json_reader *reader) {
    return ls_json_enter(reader, '"') ? rest_of_string(reader) : (struct ls_slice){0};
}

uint32_t ls_json_index(struct ls_json_reader *reader) {
    uint64_t value = 0;
    if (!isdigit((unsigned char)peek(reader)))
        reader->failed = true;
    while (!reader->failed && reader->at < reader->end && isdigit((unsigned char)*reader->at)) {
        value = value * 10 + (uint64_t)(*reader->at++ - '0');
        reader->failed = value > INT32_MAX;
    }
    return (uint32_t)value;
}

/* The value of the \uXXXX at `at`, or -1. */
static int code_unit(const char *at, const char *end) {
    if (end - at < 6 || at[0] != '\\' || at[1] != 'u')
        return -1;
    int high = ls_hex_byte(at + 2), low = ls_hex_byte(at + 4);
    return high < 0 || low < 0 ? -1 : high << 8 | low;
}

struct ls_slice ls_json_unescape(char *out, struct ls_slice raw) {
    static const char letters[] = "bfnrt", controls[] = "\b\f\n\r\t";
    char *next = out;
    for (size_t i = 0; i < raw.size;) {
        const char *at = raw.data + i, *end = raw.data + raw.size;
        int code = code_unit(at, end);
        if (code >= 0) {
            int low = (code & 0xfc00) == 0xd800 ? code_unit(at + 6, end) : -1;
            bool pair = low >= 0xdc00 && low <= 0xdfff;
            code = pair ? 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff)) : code;
            next += ls_utf8_encode((uint32_t)code, next);
            i += pair ? 12 : 6;
        } else if (*at == '\\' && end - at > 1) {
            const char *letter = memchr(letters, at[1], sizeof(letters) - 1);
            *next++ = letter ? controls[letter - letters] : at[1];
            i += 2;
        } else {
            *next++ = raw.data[i++];
        }
    }
    return ls_slice_between(out, next);
}
