#include "core/maps.h"

#include <stdlib.h>
#include <string.h>

/* Takes a field, and the byte that ends it, off the front of a line. */
static size_t take_field(const char **at, const char *end, char separator, char field[24]) {
    const char *stop = memchr(*at, separator, (size_t)(end - *at));
    size_t size = LS_MIN((size_t)((stop ? stop : end) - *at), 23U);
    *(char *)mempcpy(field, *at, size) = '\0';
    *at = stop ? stop + 1 : end;
    return size;
}

static uint64_t take_number(const char **at, const char *end, char separator, int base) {
    char digits[24];
    take_field(at, end, separator, digits);
    return strtoull(digits, NULL, base);
}

bool ls_maps_next(const char **text, const char *end, struct ls_mapping *mapping) {
    static const char deleted[] = " (deleted)";
    if (*text == end)
        return false;
    const char *at = *text, *newline = memchr(at, '\n', (size_t)(end - at));
    *text = newline ? newline + 1 : end;
    end = newline ? newline : end;

    char field[24];
    *mapping = (struct ls_mapping){.start = take_number(&at, end, '-', 16)};
    mapping->end = take_number(&at, end, ' ', 16);
    bool has_modes = take_field(&at, end, ' ', field) > 2;
    mapping->writable = has_modes && field[1] == 'w';
    mapping->executable = has_modes && field[2] == 'x';
    mapping->shared = has_modes && field[3] == 's';
    mapping->offset = take_number(&at, end, ' ', 16);
    take_field(&at, end, ' ', field); /* The device. */
    mapping->inode = take_number(&at, end, ' ', 10);
    while (at < end && *at == ' ')
        at++;
    mapping->path = at;
    mapping->path_size = (size_t)(end - at);
    mapping->deleted = mapping->path_size >= strlen(deleted) &&
                       memcmp(end - strlen(deleted), deleted, strlen(deleted)) == 0;
    mapping->path_size -= mapping->deleted ? strlen(deleted) : 0;
    return true;
}
