#include "symbols/source-map/source-file.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/fingerprint.h"
#include "symbols/source-map/map-url.h"

static void *load_file(const struct ls_rights *rights, const char *path,
                       LS_UNUSED struct ls_slice content) {
    struct ls_source_file *file = calloc(1, sizeof(*file));
    if (!file)
        return NULL;
    char map_path[PATH_MAX];
    snprintf(map_path, sizeof(map_path), "%s.map", path);
    file->generated = ls_file_stamp(map_path).inode != 0;

    size_t size;
    char *text = ls_file_read(rights, path, LS_SOURCE_MOST_BYTES, &size);
    if (text) {
        file->fingerprint = ls_fingerprint(text, size);
        file->generated |= ls_map_url_take(&(struct ls_slice){text, size}).size > 0;
    }
    free(text);
    /* Taken last, so that a write during the read shows. */
    file->stamp = ls_file_stamp(path);
    return file;
}

static size_t file_bytes(LS_UNUSED const void *value) {
    return sizeof(struct ls_source_file);
}

const struct ls_source_file *ls_source_file_get(struct ls_cache *cache, const char *path) {
    static const struct ls_cache_type type = {
        .tag = 'f', .load = load_file, .bytes = file_bytes, .free = free};
    /* Most places that are tried have no file, and would crowd the cache. */
    return *path == '/' && ls_file_stamp(path).inode != 0 ? ls_cache_get(cache, &type, path) : NULL;
}
