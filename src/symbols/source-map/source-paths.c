#include "symbols/source-map/source-paths.h"

#include <stdio.h>

#include "core/user-file.h"

static const char dependencies[] = "/node_modules/";

/* The source behind its root, with the slashes of a map built on Windows turned round. */
static struct ls_slice full_name(const struct ls_original *origin, char buffer[PATH_MAX]) {
    struct ls_slice root = origin->root;
    if (ls_has_scheme(origin->source) || ls_slice_starts_with(origin->source, "/"))
        root.size = 0;
    const char *slash = root.size == 0 || ls_slice_ends_with(root, "/") ? "" : "/";
    snprintf(buffer, PATH_MAX, "%.*s%s%.*s", LS_SLICE_ARGS(root), slash,
             LS_SLICE_ARGS(origin->source));
    for (char *at = buffer; (at = strchr(at, '\\'));)
        *at = '/';
    return ls_slice_of(buffer);
}

/* The `./src/a.js` of `webpack://name/./src/a.js?1f2e`, or nothing for any other name. */
static struct ls_slice project_path(struct ls_slice name) {
    if (!ls_has_scheme(name) || ls_slice_starts_with(name, "http"))
        return (struct ls_slice){0};
    name = ls_slice_before(name, "?");
    size_t skipped = LS_MIN(ls_slice_before(name, "/./").size, ls_slice_before(name, "/../").size);
    skipped += skipped < name.size;
    return (struct ls_slice){name.data + skipped, name.size - skipped};
}

/* A bundler's paths start at the project, which is the folder above the map that has the file. */
static struct ls_slice find_in_project(struct ls_slice folder, struct ls_slice path,
                                       char buffer[PATH_MAX]) {
    for (; ls_slice_starts_with(folder, "/"); folder = ls_path_folder(folder)) {
        struct ls_slice found = ls_path_join(folder, path, buffer);
        if (ls_file_stamp(buffer).inode != 0)
            return found;
    }
    snprintf(buffer, PATH_MAX, "%.*s", LS_SLICE_ARGS(path));
    return ls_slice_of(buffer);
}

struct ls_slice ls_source_path(const struct ls_original *origin, const char *map_path,
                               char buffer[PATH_MAX]) {
    char spelled[PATH_MAX], decoded[PATH_MAX];
    /* A script that was compiled in memory can have any name. */
    struct ls_slice folder =
        map_path[0] == '/' ? ls_path_folder(ls_slice_of(map_path)) : ls_slice_of(".");
    struct ls_slice name = ls_path_of_url(full_name(origin, spelled), decoded);
    if (name.data != decoded)
        name = (struct ls_slice){decoded, ls_percent_decode(decoded, name)};

    struct ls_slice path, relative = project_path(name);
    if (relative.size > 0) {
        name = relative;
        path = find_in_project(folder, name, buffer);
    } else if (ls_has_scheme(name)) {
        path = (struct ls_slice){memcpy(buffer, name.data, name.size), name.size};
    } else {
        path = ls_path_join(folder, name, buffer);
    }

    /* A dependency's code stays the dependency's, wherever its author happened to build it. */
    if (!strstr(map_path, dependencies) || ls_slice_find(path, dependencies))
        return path;
    name = ls_path_join(ls_slice_of(""), name, spelled);
    ls_slice_skip(&name, "/");
    return ls_path_join(folder, name, buffer);
}
