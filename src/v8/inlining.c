#include "v8/inlining.h"

#include "core/hash.h"

/* In feedback slots. V8 inlines nothing nearly this large. */
#define LARGEST_INLINED 192
/* Of feedback vectors in one search, which bounds it at about a millisecond. */
#define MOST_VISITS 96

struct search {
    const struct ls_heap *heap;
    ls_tagged callee;
    struct ls_inlined path, found;
    unsigned visits, matches;
};

static bool is_on_path(const struct ls_inlined *path, ls_tagged shared) {
    for (size_t i = 0; i < path->count; i++) {
        if (path->shared[i] == shared)
            return true;
    }
    return false;
}

static void visit(struct search *search, ls_tagged feedback) {
    struct ls_heap_callee targets[32];
    size_t most_slots = search->path.count ? LARGEST_INLINED : SIZE_MAX;
    size_t count =
        ls_heap_callees(search->heap, feedback, most_slots, targets, LS_COUNTOF(targets));
    search->visits++;
    for (size_t i = 0; i < count; i++) {
        if (targets[i].shared == search->callee) {
            search->found = search->path;
            search->matches++;
            return;
        }
    }
    for (size_t i = 0; i < count && search->path.count < LS_MOST_INLINED; i++) {
        if (search->matches > 1 || search->visits > MOST_VISITS)
            return;
        if (!targets[i].feedback || is_on_path(&search->path, targets[i].shared))
            continue;
        search->path.shared[search->path.count++] = targets[i].shared;
        visit(search, targets[i].feedback);
        search->path.count--;
    }
}

struct ls_inlined ls_inlined_between(const struct ls_heap *heap, struct ls_inlining_cache *cache,
                                     struct ls_heap_callee caller, ls_tagged callee) {
    uint64_t key = ls_hash_word(ls_hash_word(cache->epoch, caller.shared), callee);
    struct ls_known_inlining *entry = &cache->known[ls_hash_slot(key, LS_COUNTOF(cache->known))];
    if (entry->key != key) {
        struct search search = {.heap = heap, .callee = callee};
        visit(&search, caller.feedback);
        bool certain = search.matches == 1 && search.visits <= MOST_VISITS;
        entry->key = key;
        entry->inlined = certain ? search.found : (struct ls_inlined){0};
    }
    return entry->inlined;
}
