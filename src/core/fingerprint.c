#include "core/fingerprint.h"

#include <ctype.h>
#include <string.h>
#include <zlib.h>

#define BOM "\ufeff"

uint32_t ls_fingerprint(const char *text, size_t size) {
    while (size > 0 && isspace((unsigned char)text[size - 1]))
        size--;
    size_t at = size >= strlen(BOM) && memcmp(text, BOM, strlen(BOM)) == 0 ? strlen(BOM) : 0;
    uLong sum = 0;
    while (at < size) {
        const char *stop = memchr(text + at, '\r', size - at);
        size_t run = stop ? (size_t)(stop - text) - at : size - at;
        sum = crc32_z(sum, (const Bytef *)text + at, run);
        at += run + 1;
    }
    return LS_MAX((uint32_t)sum, (uint32_t)LS_FINGERPRINT_FIRST);
}
