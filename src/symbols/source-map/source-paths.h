/* Turns a source's name in a map into the path that its author would look for. */
#ifndef LS_SYMBOLS_SOURCE_PATHS_H
#define LS_SYMBOLS_SOURCE_PATHS_H

#include "symbols/files/paths.h"
#include "symbols/source-map/source-map.h"

/* `map_path` is the map's file, or the script's when it is inline. The result is in `buffer`. */
struct ls_slice ls_source_path(const struct ls_original *origin, const char *map_path,
                               char buffer[PATH_MAX]);

#endif
