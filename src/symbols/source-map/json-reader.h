/* Walks JSON without building a tree. Most of a source map is source text that is never needed,
 * and that may hold what a strict parser refuses, such as half of a surrogate pair. */
#ifndef LS_SYMBOLS_JSON_READER_H
#define LS_SYMBOLS_JSON_READER_H

#include "symbols/slice.h"

/* After a failure every call does nothing, and loops end. */
struct ls_json_reader {
    const char *at, *end;
    bool failed;
};

/* Enters an object ('{') or an array ('['). Any other value is skipped, giving false. */
bool ls_json_enter(struct ls_json_reader *reader, char bracket);

/* Each is true while there is another value, which the caller must then read or skip. */
bool ls_json_next_item(struct ls_json_reader *reader);
bool ls_json_next_member(struct ls_json_reader *reader, struct ls_slice *key);

void ls_json_skip(struct ls_json_reader *reader);

/* A string with its escapes left in. Any other value is skipped, giving NULL data. */
struct ls_slice ls_json_string(struct ls_json_reader *reader);

/* Fails unless the value is a whole number from 0 to INT32_MAX. */
uint32_t ls_json_index(struct ls_json_reader *reader);

/* Decodes a string into `out`, which may be `raw.data` and needs `raw.size` bytes. */
struct ls_slice ls_json_unescape(char *out, struct ls_slice raw);

#endif
