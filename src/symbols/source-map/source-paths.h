/* Turns a source's name in a map into the path that its author would look for. */
#ifndef LS_SYMBOLS_SOURCE_PATHS_H
#define LS_SYMBOLS_SOURCE_PATHS_H

#include "symbols/files/cache.h"
#include "symbols/files/paths.h"
#include "symbols/source-map/source-map.h"

/* Where a map was found. */
struct ls_map_place {
    struct ls_cache *cache;
    const char *script_path;
    const char *map_path; /* The script's when the map is inline. */
};

/* The result is in `buffer`. It is never the generated script, whose lines are not the source's. */
struct ls_slice ls_source_path(const struct ls_map_place *place, const struct ls_original *origin,
                               char buffer[PATH_MAX]);

#endif
