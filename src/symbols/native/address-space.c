#include "symbols/native/address-space.h"

#include <limits.h>
#include <stdio.h>

#include "core/maps.h"

struct ls_region {
    uint64_t start, end, offset, inode;
    struct ls_slice path;
    bool executable, looked_up;
    struct ls_module *module;
};

void ls_address_space_read(struct ls_address_space *space, struct ls_cache *cache,
                           struct ls_slice maps) {
    space->cache = cache;
    space->regions.count = 0;
    struct ls_mapping line;
    const char *text = maps.data;
    for (uint64_t reached = 0; maps.size && ls_maps_next(&text, maps.data + maps.size, &line);) {
        struct ls_region region = {line.start,
                                   line.end,
                                   line.offset,
                                   line.inode,
                                   {line.path, line.path_size},
                                   .executable = line.executable};
        bool is_file = region.path.size < PATH_MAX && (ls_slice_starts_with(region.path, "/") ||
                                                       ls_slice_is(region.path, LS_VDSO));
        if (is_file && region.start >= reached && region.start < region.end &&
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
