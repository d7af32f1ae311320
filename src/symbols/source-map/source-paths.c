#include "symbols/source-map/source-paths.h"

#include <stdio.h>

#include "symbols/source-map/source-file.h"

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

/* The `./src/a.js` of `webpack://name/./src/a.js?1f2e`, or the `src/a.js` of
 * `turbopack:///[project]/src/a.js`. Nothing for any other name. */
static struct ls_slice project_path(struct ls_slice name) {
    if (ls_slice_skip(&name, "turbopack:///[project]/") ||
        ls_slice_skip(&name, "turbopack://[project]/"))
        return name;
    if (!ls_has_scheme(name) || ls_slice_starts_with(name, "http"))
        return (struct ls_slice){0};
    name = ls_slice_before(name, "?");
    size_t skipped = LS_MIN(ls_slice_before(name, "/./").size, ls_slice_before(name, "/../").size);
    skipped += skipped < name.size;
    return (struct ls_slice){name.data + skipped, name.size - skipped};
}

/* How likely a file is to be the source, in rising order. */
enum fit { FIT_NOT, FIT_INTERMEDIATE, FIT_PLAUSIBLE, FIT_CERTAIN };

static bool is_package(struct ls_slice folder) {
    char path[PATH_MAX];
    ls_path_join(folder, ls_slice_of("package.json"), path);
    return ls_file_stamp(path).inode != 0;
}

/* An output folder often mirrors the project: dist/app/page.js is built from app/page.js. Going up
 * from the map, `./app/page.js` then meets the bundle before the source, and `./lib/db.js` may meet
 * another bundle. So a file that has a map of its own is taken for output. It can also be what an
 * earlier tool left for the bundler, but then its path starts at a package. */
static enum fit fit_of(const struct ls_map_place *place, const struct ls_original *origin,
                       struct ls_slice folder, const char *path) {
    const struct ls_source_file *file = ls_source_file_get(place->cache, path);
    if (!file)
        return FIT_NOT;
    if (origin->fingerprint && origin->fingerprint == file->fingerprint)
        return FIT_CERTAIN;
    if (!file->generated)
        return FIT_PLAUSIBLE;
    if (strcmp(path, place->script_path) == 0)
        return FIT_NOT;
    if (strstr(path + LS_MIN(folder.size, strlen(path)), dependencies))
        return FIT_PLAUSIBLE;
    return is_package(folder) ? FIT_INTERMEDIATE : FIT_NOT;
}

/* A bundler's paths start at the project, which is the folder above the map whose file fits best,
 * and at least as well as `least`. With none, the path stays relative. */
static struct ls_slice find_in_project(const struct ls_map_place *place,
                                       const struct ls_original *origin, struct ls_slice folder,
                                       struct ls_slice path, unsigned least,
                                       char buffer[PATH_MAX]) {
    enum fit most = origin->fingerprint ? FIT_CERTAIN : FIT_PLAUSIBLE;
    struct ls_slice project = {0};
    for (; least <= most && ls_slice_starts_with(folder, "/"); folder = ls_path_folder(folder)) {
        ls_path_join(folder, path, buffer);
        enum fit fit = fit_of(place, origin, folder, buffer);
        if (fit >= least) {
            project = folder;
            least = fit + 1;
        }
    }
    if (project.size > 0)
        return ls_path_join(project, path, buffer);
    if (ls_slice_starts_with(path, "/"))
        path = ls_slice_after_last(path, '/');
    snprintf(buffer, PATH_MAX, "%.*s", LS_SLICE_ARGS(path));
    return ls_slice_of(buffer);
}

/* Code that is compiled in memory rightly names its own file as its source. A built file does so
 * only because the tool left the folders out, or wrote over its input. */
static bool is_own_output(const struct ls_map_place *place, const struct ls_original *origin,
                          struct ls_slice folder, const char *path) {
    return strcmp(path, place->script_path) == 0 && ls_source_file_get(place->cache, path) &&
           fit_of(place, origin, folder, path) == FIT_NOT;
}

struct ls_slice ls_source_path(const struct ls_map_place *place, const struct ls_original *origin,
                               char buffer[PATH_MAX]) {
    const char *map_path = place->map_path;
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
        path = find_in_project(place, origin, folder, name, FIT_INTERMEDIATE, buffer);
    } else if (ls_has_scheme(name)) {
        path = (struct ls_slice){memcpy(buffer, name.data, name.size), name.size};
    } else {
        path = ls_path_join(folder, name, buffer);
        if (is_own_output(place, origin, folder, buffer))
            path = find_in_project(place, origin, folder, name, FIT_CERTAIN, buffer);
    }

    /* A dependency's code stays the dependency's, wherever its author happened to build it. */
    if (!strstr(map_path, dependencies) || ls_slice_find(path, dependencies))
        return path;
    name = ls_path_join(ls_slice_of(""), name, spelled);
    ls_slice_skip(&name, "/");
    path = ls_path_join(folder, name, buffer);
    if (!is_own_output(place, origin, folder, buffer))
        return path;
    const char *package = strstr(buffer, dependencies);
    return package ? ls_slice_of(package + 1) : path;
}
