#include "symbols/script/scripts.h"

#include <stdio.h>

#include "symbols/position.h"
#include "symbols/script/names.h"
#include "symbols/source-map/base64.h"
#include "symbols/source-map/source-paths.h"

enum {
    REMEMBERED_NAMES = 1024,
    SOURCE_URL_COMMENT_UNITS = 64, /* Room for `//# sourceURL=` and blank lines, without the URL. */
};

/* Finding a name reads through its original source, which can be megabytes. */
struct remembered_name {
    const struct ls_js_function *function;
    char *engine, *original;
};

struct ls_script {
    struct ls_source_map *map; /* NULL if it has none that can be used. */
    struct ls_js_functions functions;
    struct remembered_name *names; /* By the function's index. May be NULL. */
    uint64_t uncompiled_length;    /* In UTF-16 units, if it is TypeScript with no map; else 0. */
    uint64_t modified_ns;
    struct ls_stamp map_stamp;
    char map_path[]; /* The script's own path when the map is inline. */
};

/* The URL in a comment such as `//# sourceMappingURL=URL` that ends `line`, or nothing. */
static struct ls_slice url_in_line(struct ls_slice line) {
    static const char marker[] = "sourceMappingURL=";
    const char *end = line.data + line.size, *found = NULL;
    for (const char *at = line.data; (at = ls_slice_find(ls_slice_between(at, end), marker)); at++)
        found = at;
    if (!found)
        return (struct ls_slice){0};

    struct ls_slice opener = ls_slice_trim(ls_slice_between(line.data, found));
    struct ls_slice url = ls_slice_between(found + sizeof(marker) - 1, end);
    if (ls_slice_ends_with(opener, "/*#") || ls_slice_ends_with(opener, "/*@"))
        url = ls_slice_before(url, "*/");
    else if (!ls_slice_ends_with(opener, "//#") && !ls_slice_ends_with(opener, "//@"))
        url.size = 0;
    /* Code that writes such comments has the same words in a string. */
    bool quoted = ls_slice_find(url, "\"") || ls_slice_find(url, "`");
    return quoted ? (struct ls_slice){0} : ls_slice_trim(url);
}

/* The comment counts only if no code follows it. Cuts an inline map, and the rest, off `code`. */
static struct ls_slice take_map_url(struct ls_slice *code) {
    for (struct ls_slice rest = ls_slice_trim(*code); rest.size > 0; rest = ls_slice_trim(rest)) {
        struct ls_slice line = ls_slice_after_last(rest, '\n');
        struct ls_slice url = url_in_line(line);
        if (url.size > 0) {
            *code = ls_slice_between(code->data, url.data);
            return url;
        }
        rest.size -= line.size;
        line = ls_slice_trim(line);
        if (!ls_slice_starts_with(line, "//") && !ls_slice_starts_with(line, "/*"))
            break;
    }
    return (struct ls_slice){0};
}

static struct ls_source_map *parse_inline_map(struct ls_slice url) {
    struct ls_slice type = ls_slice_before(url, ",");
    char *json = type.size < url.size ? malloc(url.size) : NULL;
    if (!json)
        return NULL;
    struct ls_slice data = {url.data + type.size + 1, url.size - type.size - 1};
    bool base64 = ls_slice_ends_with(type, ";base64");
    return ls_source_map_parse(json, base64 ? ls_base64_decode(json, data)
                                            : ls_percent_decode(json, data));
}

/* The file that the comment names if that is here; otherwise the one beside the script. */
static void locate_map(const char *script_path, struct ls_slice url, char map_path[PATH_MAX]) {
    char decoded[PATH_MAX];
    struct ls_slice name = ls_path_of_url(url, decoded);
    if (name.size > 0 && name.size < PATH_MAX && !ls_has_scheme(name)) {
        if (name.data != decoded)
            name =
                (struct ls_slice){decoded, ls_percent_decode(decoded, ls_slice_before(name, "?"))};
        ls_path_join(ls_path_folder(ls_slice_of(script_path)), name, map_path);
        if (ls_file_stamp(map_path).inode != 0)
            return;
    }
    snprintf(map_path, PATH_MAX, "%s.map", script_path);
}

static struct ls_script *new_script(const char *map_path) {
    size_t size = strlen(map_path) + 1;
    struct ls_script *script = calloc(1, sizeof(*script) + size);
    if (script)
        memcpy(script->map_path, map_path, size);
    return script;
}

static void index_functions(struct ls_script *script, struct ls_slice code) {
    ls_js_functions_scan(&script->functions, NULL, code);
    script->names = calloc(REMEMBERED_NAMES, sizeof(*script->names));
}

/* A script as the engine saw it. Test runners wrap theirs, so code may follow the comment. */
static void *load_captured(LS_UNUSED const struct ls_rights *rights, const char *path,
                           struct ls_slice code) {
    struct ls_slice url = {0};
    for (struct ls_slice rest = code; rest.size > 0 && !ls_slice_starts_with(url, "data:");) {
        struct ls_slice line = ls_slice_after_last(rest, '\n');
        url = url_in_line(line);
        rest.size = ls_minus(rest.size, line.size + 1);
    }
    struct ls_script *script = ls_slice_starts_with(url, "data:") ? new_script(path) : NULL;
    if (script)
        script->map = parse_inline_map(url);
    if (script && script->map)
        index_functions(script, code);
    return script;
}

static bool needs_compiling(struct ls_slice path) {
    struct ls_slice suffix = ls_slice_after_last(path, '.');
    return ls_slice_is(suffix, "ts") || ls_slice_is(suffix, "mts") || ls_slice_is(suffix, "cts") ||
           ls_slice_is(suffix, "tsx") || ls_slice_is(suffix, "jsx");
}

static void *load_script(const struct ls_rights *rights, const char *path,
                         LS_UNUSED struct ls_slice content) {
    size_t size;
    char *file = ls_file_read(rights, path, LS_SOURCE_MAP_MOST_BYTES, &size);
    if (!file)
        return NULL;
    struct ls_slice code = {file, size}, url = take_map_url(&code);
    bool is_inline = ls_slice_starts_with(url, "data:");
    char map_path[PATH_MAX];
    if (!is_inline)
        locate_map(path, url, map_path);

    struct ls_script *script = new_script(is_inline ? path : map_path);
    if (!script) {
        free(file);
        return NULL;
    }
    script->modified_ns = ls_file_stamp(path).modified_ns;
    script->map_stamp = ls_file_stamp(script->map_path);
    if (is_inline) {
        script->map = parse_inline_map(url);
    } else {
        char *json = ls_file_read(rights, map_path, LS_SOURCE_MAP_MOST_BYTES, &size);
        script->map = json ? ls_source_map_parse(json, size) : NULL;
    }
    if (script->map)
        index_functions(script, code);
    else if (needs_compiling(ls_slice_of(path)))
        script->uncompiled_length = ls_utf16_length(code);
    free(file);
    return script;
}

static bool script_is_stale(const void *value) {
    const struct ls_script *script = value;
    struct ls_stamp stamp = ls_file_stamp(script->map_path);
    return !ls_stamp_equal(&stamp, &script->map_stamp);
}

static size_t script_bytes(const void *value) {
    const struct ls_script *script = value;
    if (!script->map)
        return 0;
    return ls_source_map_bytes(script->map) + LS_ARRAY_BYTES(script->functions.list) +
           REMEMBERED_NAMES * sizeof(*script->names);
}

static void free_script(void *value) {
    struct ls_script *script = value;
    ls_source_map_free(script->map);
    for (size_t i = 0; script->names && i < REMEMBERED_NAMES; i++) {
        free(script->names[i].engine);
        free(script->names[i].original);
    }
    free(script->names);
    free(script->functions.list.items);
    free(script);
}

static const struct ls_cache_type script_type = {
    .tag = 's',
    .load = load_script,
    .is_stale = script_is_stale,
    .bytes = script_bytes,
    .free = free_script,
};

static const struct ls_cache_type captured_type = {
    .tag = 'c',
    .load = load_captured,
    .bytes = script_bytes,
    .free = free_script,
};

/* Prefers the text that the probe captured, which is certainly what ran, to the file. */
static struct ls_script *find_script(struct ls_scripts *scripts, struct ls_slice file,
                                     uint64_t address) {
    if (file.size == 0 || file.size >= PATH_MAX || memchr(file.data, 0, file.size))
        return NULL;
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%.*s", LS_SLICE_ARGS(file));

    const struct ls_capture *capture = scripts->capture;
    if (address != 0 && address != scripts->last_address && capture->script) {
        struct ls_bytes text = capture->script(capture->data, address - 1);
        scripts->last_captured = ls_cache_get_given(scripts->cache, &captured_type, path,
                                                    (struct ls_slice){text.data, text.size});
        scripts->last_address = address;
    }
    if (address != 0 && scripts->last_captured && scripts->last_captured->map)
        return scripts->last_captured;
    return path[0] == '/' ? ls_cache_get(scripts->cache, &script_type, path) : NULL;
}

static char *copy_name(struct ls_slice name) {
    return strndup(name.size ? name.data : "", LS_MIN(name.size, LS_FRAME_MOST_NAME));
}

static struct ls_slice original_name(struct ls_script *script,
                                     const struct ls_js_function *function, struct ls_slice name) {
    struct remembered_name *known =
        &script->names[(size_t)(function - script->functions.list.items) % REMEMBERED_NAMES];
    if (known->function != function || !known->engine || !ls_slice_is(name, known->engine)) {
        char buffer[LS_FRAME_MOST_NAME];
        free(known->engine);
        free(known->original);
        *known = (struct remembered_name){
            function, copy_name(name),
            copy_name(ls_js_original_name(script->map, function, name, buffer))};
    }
    return known->original ? ls_slice_of(known->original) : name;
}

static void apply_map(struct ls_script *script, struct ls_draft *draft, uint64_t start_wall_ns,
                      char path[PATH_MAX]) {
    uint64_t position = ls_position(draft->line - 1, draft->column - 1);
    const struct ls_js_function *function = ls_js_function_at(&script->functions, position);

    /* A script written since the loop started may be a new build, and not the one that runs. */
    bool doubtful = start_wall_ns != 0 && script->modified_ns > start_wall_ns;
    if (doubtful && !(function && ls_js_name_agrees(function, draft->function)))
        return;

    struct ls_original origin;
    if (!ls_source_map_find(script->map, position, &origin))
        return;
    if (function && script->names)
        draft->function = original_name(script, function, draft->function);
    draft->file = ls_source_path(&origin, script->map_path, path);
    draft->line = ls_position_line(origin.position) + 1;
    draft->column = ls_position_column(origin.position) + 1;
}

/* tsx, ts-node and Jest compile a file in memory and run the result under the file's own name. The
 * probe sends that text with its inline map, unless it is too large, and the frame's line is then
 * not the file's. Node's own type stripping does keep lines: it puts blanks for the types, and adds
 * only a comment with the script's URL. So the length of what ran tells the two apart. It is 0
 * if the probe could not read it, and the line is then in doubt too. */
static bool may_be_compiled(const struct ls_script *script, const struct ls_captured_frame *frame) {
    uint64_t length = frame->script.length, own = script->uncompiled_length;
    return frame->has_script && own &&
           (length < own || length > own + SOURCE_URL_COMMENT_UNITS + frame->draft.file.size);
}

void ls_scripts_add_frame(struct ls_scripts *scripts, struct ls_builder *builder,
                          const struct ls_captured_frame *frame) {
    char script_path[PATH_MAX], source_path[PATH_MAX];
    struct ls_draft draft = frame->draft;
    draft.file = ls_path_of_url(draft.file, script_path);
    struct ls_script *script = draft.line > 0 && draft.column > 0
                                   ? find_script(scripts, draft.file, frame->address)
                                   : NULL;
    if (script && script->map) {
        apply_map(script, &draft, scripts->capture->start_wall_ns, source_path);
    } else if (script && may_be_compiled(script, frame)) {
        draft.line = draft.column = 0;
        draft.approximate = false;
    }
    ls_builder_add(builder, &draft);
}
