/* Decodes a source map (ECMA-426), plain or indexed. Nothing here touches a file. */
#ifndef LS_SYMBOLS_SOURCE_MAP_H
#define LS_SYMBOLS_SOURCE_MAP_H

#include "symbols/slice.h"

enum { LS_SOURCE_MAP_MOST_BYTES = 256 << 20 };

struct ls_source_map;

/* Where generated code came from. The strings belong to the map. */
struct ls_original {
    struct ls_slice root, source; /* As the map spells them. */
    struct ls_slice name;         /* Empty if the map gives none. */
    struct ls_slice content;      /* The source's text; empty if the map leaves it out. */
    uint32_t fingerprint;         /* Of `content`, or LS_FINGERPRINT_NONE. */
    bool ignored; /* The map's ignore list has the source: it is third-party code. */
    uint64_t position;
    bool exact; /* A segment starts at the very position that was looked up. */
};

/* Takes `json`, which must come from malloc, even when it fails. Returns NULL for a broken map. */
struct ls_source_map *ls_source_map_parse(char *json, size_t size);

/* Accepts NULL. */
void ls_source_map_free(struct ls_source_map *map);

size_t ls_source_map_bytes(const struct ls_source_map *map);

/* Returns false if the code at `position` has no original. */
bool ls_source_map_find(struct ls_source_map *map, uint64_t position, struct ls_original *origin);

#endif
