#include "symbols/files/cache.h"

#include <limits.h>
#include <stdio.h>
#include <zlib.h>

#define HASH_NONFATAL_OOM 1
#include <uthash.h>

struct ls_cache_entry {
    UT_hash_handle hh;
    const struct ls_cache_type *type;
    void *value;
    size_t bytes;
    struct ls_stamp stamp;
    uint64_t round; /* When it was last used. */
    char key[];
};

static void free_entry(struct ls_cache_entry *entry) {
    if (entry->value)
        entry->type->free(entry->value);
    free(entry);
}

static void unlink_entry(struct ls_cache *cache, struct ls_cache_entry *entry) {
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that uthash moves the head on. */
    HASH_DELETE(hh, cache->entries, entry);
    cache->bytes -= entry->bytes;
}

/* Returns false, having freed the entry, when out of memory. */
static bool link_newest(struct ls_cache *cache, struct ls_cache_entry *entry) {
    entry->round = cache->round;
    entry->bytes = entry->value ? entry->type->bytes(entry->value) : 0;
    HASH_ADD_STR(cache->entries, key, entry);
    if (!entry->hh.tbl) {
        free_entry(entry);
        return false;
    }
    cache->bytes += entry->bytes;
    return true;
}

static bool is_current(const struct ls_cache_entry *entry, const struct ls_stamp *stamp) {
    if (!ls_stamp_equal(&entry->stamp, stamp))
        return false;
    return !entry->value || !entry->type->is_stale || !entry->type->is_stale(entry->value);
}

void *ls_cache_get_given(struct ls_cache *cache, const struct ls_cache_type *type, const char *path,
                         struct ls_slice content) {
    char key[PATH_MAX + 64];
    snprintf(key, sizeof(key), "%c%u:%u:%zu:%lx:%s", type->tag, cache->rights.owner,
             cache->rights.group, content.size,
             crc32_z(0, (const Bytef *)content.data, content.size), path);
    struct ls_cache_entry *entry;
    HASH_FIND_STR(cache->entries, key, entry);
    if (entry && entry->round == cache->round)
        return entry->value;

    struct ls_stamp stamp = content.size ? (struct ls_stamp){0} : ls_file_stamp(path);
    if (entry) {
        unlink_entry(cache, entry);
        if (is_current(entry, &stamp))
            return link_newest(cache, entry) ? entry->value : NULL;
        free_entry(entry);
    }

    /* One stack that names many huge files must not take all memory either. */
    if (cache->bytes > 2 * (size_t)LS_CACHE_MOST_BYTES)
        return NULL;
    size_t key_size = strlen(key) + 1;
    entry = calloc(1, sizeof(*entry) + key_size);
    if (!entry)
        return NULL;
    memcpy(entry->key, key, key_size);
    entry->type = type;
    entry->stamp = stamp;
    entry->value = type->load(&cache->rights, path, content);
    return link_newest(cache, entry) ? entry->value : NULL;
}

void *ls_cache_get(struct ls_cache *cache, const struct ls_cache_type *type, const char *path) {
    return ls_cache_get_given(cache, type, path, (struct ls_slice){0});
}

void ls_cache_begin(struct ls_cache *cache, uid_t owner, gid_t group) {
    cache->round++;
    ls_rights_lower(&cache->rights, owner, group);
}

void ls_cache_end(struct ls_cache *cache) {
    ls_rights_restore(&cache->rights);
    struct ls_cache_entry *entry, *next;
    HASH_ITER (hh, cache->entries, entry, next) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): as in unlink_entry. */
        bool crowded = HASH_COUNT(cache->entries) > LS_CACHE_MOST_ENTRIES;
        /* What this round used may stay, or a huge file would be parsed for every sample. */
        bool fresh = entry->round == cache->round;
        if (cache->bytes <= (fresh ? 2 : 1) * (size_t)LS_CACHE_MOST_BYTES && (fresh || !crowded))
            break;
        unlink_entry(cache, entry);
        free_entry(entry);
    }
}

bool ls_cache_trim(struct ls_cache *cache) {
    size_t before = cache->bytes;
    struct ls_cache_entry *entry, *next;
    HASH_ITER (hh, cache->entries, entry, next) {
        if (cache->bytes <= LS_CACHE_IDLE_BYTES || entry->round > cache->trimmed_round)
            break;
        unlink_entry(cache, entry);
        free_entry(entry);
    }
    cache->trimmed_round = cache->round;
    return cache->bytes < before;
}

void ls_cache_clear(struct ls_cache *cache) {
    struct ls_cache_entry *entry = cache->entries;
    HASH_CLEAR(hh, cache->entries);
    for (struct ls_cache_entry *next; entry; entry = next) {
        next = entry->hh.next;
        free_entry(entry);
    }
    cache->bytes = 0;
}
