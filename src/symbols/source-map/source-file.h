/* What is known of a file that may be one of a map's sources. */
#ifndef LS_SYMBOLS_SOURCE_FILE_H
#define LS_SYMBOLS_SOURCE_FILE_H

#include "symbols/files/cache.h"

struct ls_source_file {
    struct ls_stamp stamp;
    uint32_t fingerprint; /* LS_FINGERPRINT_NONE if it cannot be read. */
    bool generated;       /* It has a source map of its own. */
};

/* NULL if there is no such file. Valid until the cache's round ends. */
const struct ls_source_file *ls_source_file_get(struct ls_cache *cache, const char *path);

#endif
