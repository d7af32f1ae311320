/* Keeps what was parsed out of files, dropping the least recently used. Each user has entries of
 * their own, so nobody is served from a file that they could not read. */
#ifndef LS_SYMBOLS_CACHE_H
#define LS_SYMBOLS_CACHE_H

#include "core/user-file.h"
#include "symbols/slice.h"

enum {
    LS_CACHE_MOST_BYTES = 256 << 20,
    LS_CACHE_IDLE_BYTES = 16 << 20, /* What is not in use is kept only below this. */
    LS_CACHE_MOST_ENTRIES = 4096,
};

/* How one sort of file is cached. */
struct ls_cache_type {
    char tag; /* Unique to the type. */
    /* Returns NULL if the file is of no use, which is remembered too. `content` is empty
     * unless it was given. */
    void *(*load)(const struct ls_rights *rights, const char *path, struct ls_slice content);
    /* Whether the value is out of date, although the file itself has not changed. Optional. */
    bool (*is_stale)(const void *value);
    size_t (*bytes)(const void *value);
    void (*free)(void *value);
};

/* Zero-initialised is empty. */
struct ls_cache {
    struct ls_cache_entry *entries; /* Least recently used first. */
    size_t bytes;
    uint64_t round;
    uint64_t trimmed_round; /* The last one before the last trim. */
    struct ls_rights rights;
};

/* A round of lookups on behalf of one user. Values stay valid until it ends. */
void ls_cache_begin(struct ls_cache *cache, uid_t owner, gid_t group);
void ls_cache_end(struct ls_cache *cache);

/* The value for the file as it is now, or NULL. */
void *ls_cache_get(struct ls_cache *cache, const struct ls_cache_type *type, const char *path);

/* The value for a file whose content is given, and need not be what is on disk; or NULL. */
void *ls_cache_get_given(struct ls_cache *cache, const struct ls_cache_type *type, const char *path,
                         struct ls_slice content);

/* Between rounds, drops what no round has used since the last call, down to LS_CACHE_IDLE_BYTES.
 * Returns whether it dropped anything. */
bool ls_cache_trim(struct ls_cache *cache);

void ls_cache_clear(struct ls_cache *cache);

#endif
