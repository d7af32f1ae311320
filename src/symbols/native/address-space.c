#include "symbols/native/address-space.h"

#include <limits.h>
#include <stdio.h>

struct ls_region {
    uint64_t start, end, offset, inode;
    struct ls_slice path;
    bool executable, looked_up;
    struct ls_module *module;
};

/* Takes a field, and the byte that ends it, off the front of `rest`. */
static struct ls_slice take_field(struct ls_slice *rest, char separator) {
    const char *end = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    struct ls_slice field = end ? ls_slice_between(rest->data, end) : *rest;
    *rest = ls_slice_between(end ? end + 1 : rest->data + rest->size, rest->data + rest->size);
    return field;
}

static uint64_t take_number(struct ls_slice *rest, char separator, int base) {
    struct ls_slice field = take_field(rest, separator);
    char digits[24] = {0};
    memcpy(digits, field.data, LS_MIN(field.size, sizeof(digits) - 1));
    return strtoull(digits, NULL, base);
}

static bool read_region(struct ls_slice line, struct ls_region *region) {
    *region = (struct ls_region){.start = take_number(&line, '-', 16)};
    region->end = take_number(&line, ' ', 16);
    struct ls_slice permissions = take_field(&line, ' ');
    region->executable = permissions.size > 2 && permissions.data[2] == 'x';
    region->offset = take_number(&line, ' ', 16);
    take_field(&line, ' '); /* The device. */
    region->inode = take_number(&line, ' ', 10);
    region->path = ls_slice_trim(line);

    static const char deleted[] = " (deleted)";
    if (ls_slice_ends_with(region->path, deleted))
        region->path.size -= sizeof(deleted) - 1;
    return region->start < region->end && region->path.size < PATH_MAX &&
           (ls_slice_starts_with(region->path, "/") || ls_slice_is(region->path, LS_VDSO));
}

void ls_address_space_read(struct ls_address_space *space, struct ls_cache *cache,
                           struct ls_slice maps) {
    space->cache = cache;
    space->regions.count = 0;
    for (uint64_t reached = 0; maps.size > 0;) {
        struct ls_region region;
        if (read_region(take_field(&maps, '\n'), &region) && region.start >= reached &&
            LS_ARRAY_PUSH(space->regions, region))
            reached = region.end;
    }
}

static struct ls_region *region_at(const struct ls_address_space *space, uint64_t address) {
    size_t rank = LS_ARRAY_RANK(space->regions, address);
    return rank > 0 && address < space->regions.items[rank - 1].end
               ? &space->regions.items[rank - 1]
               : NULL;
}

bool ls_address_space_has_code(const struct ls_address_space *space, uint64_t address) {
    const struct ls_region *region = region_at(space, address);
    return region && region->executable;
}

bool ls_address_space_find(struct ls_address_space *space, uint64_t address,
                           struct ls_place *place) {
    struct ls_region *region = region_at(space, address);
    if (!region)
        return false;
    if (!region->looked_up) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%.*s", LS_SLICE_ARGS(region->path));
        region->module = ls_module_get(space->cache, path, region->inode);
        region->looked_up = true;
    }
    uint64_t offset = address - region->start + region->offset;
    *place = (struct ls_place){.path = region->path, .offset = offset, .address = offset};
    if (region->module && ls_module_address(region->module, offset, &place->address))
        place->module = region->module;
    return true;
}
