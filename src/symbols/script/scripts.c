#include "symbols/script/scripts.h"

#include <stdio.h>

#include "core/fingerprint.h"
#include "symbols/position.h"
#include "symbols/script/names.h"
#include "symbols/script/version.h"
#include "symbols/source-map/base64.h"
#include "symbols/source-map/map-url.h"
#include "symbols/source-map/source-file.h"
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
    struct ls_script_file file;    /* Of a captured script, only the fingerprint is set. */
    bool captured;
    struct ls_stamp map_stamp;
    char map_path[]; /* The script's own path when the map is inline. */
};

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
    if (code.size == 0)
        return NULL;
    struct ls_slice url = {0};
    for (struct ls_slice rest = code; rest.size > 0 && !ls_slice_starts_with(url, "data:");) {
        struct ls_slice line = ls_slice_after_last(rest, '\n');
        url = ls_map_url_in_line(line);
        rest.size = ls_minus(rest.size, line.size + 1);
    }
    struct ls_script *script = new_script(path);
    if (!script)
        return NULL;
    script->captured = true;
    script->file.text.fingerprint = ls_fingerprint(code.data, code.size);
    if (ls_slice_starts_with(url, "data:"))
        script->map = parse_inline_map(url);
    if (script->map)
        index_functions(script, code);
    return script;
}

static bool needs_compiling(struct ls_slice path) {
    struct ls_slice suffix = ls_slice_after_last(path, '.');
    return ls_slice_is(suffix, "ts") || ls_slice_is(suffix, "mts") || ls_slice_is(suffix, "cts") ||
           ls_slice_is(suffix, "tsx") || ls_slice_is(suffix, "jsx");
}

static struct ls_script_file describe_file(const char *path, struct ls_slice text) {
    struct ls_script_file file = {
        .stamp = ls_file_stamp(path),
        .text = {ls_utf16_length(text), ls_fingerprint(text.data, text.size)},
    };
    file.has_mark = ls_slice_skip(&text, LS_UTF8_BOM);
    if (ls_slice_starts_with(text, "#!"))
        file.shebang_length = ls_utf16_length(ls_slice_before(ls_slice_before(text, "\n"), "\r"));
    return file;
}

static void *load_script(const struct ls_rights *rights, const char *path,
                         LS_UNUSED struct ls_slice content) {
    size_t size;
    char *file = ls_file_read(rights, path, LS_SOURCE_MAP_MOST_BYTES, &size);
    if (!file)
        return NULL;
    struct ls_slice code = {file, size}, url = ls_map_url_take(&code);
    bool is_inline = ls_slice_starts_with(url, "data:");
    char map_path[PATH_MAX];
    if (!is_inline)
        locate_map(path, url, map_path);

    struct ls_script *script = new_script(is_inline ? path : map_path);
    if (!script) {
        free(file);
        return NULL;
    }
    script->file = describe_file(path, (struct ls_slice){file, size});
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
                                     uint64_t address, char path[PATH_MAX]) {
    if (file.size == 0 || file.size >= PATH_MAX || memchr(file.data, 0, file.size))
        return NULL;
    snprintf(path, PATH_MAX, "%.*s", LS_SLICE_ARGS(file));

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

static enum ls_version version_of(const struct ls_scripts *scripts, const struct ls_script *script,
                                  const char *path, const struct ls_captured_frame *frame) {
    if (script->captured)
        return LS_VERSION_SAME;
    struct ls_script_text ran = {.length = frame->script.length};
    if (frame->address != 0 && scripts->last_captured)
        ran.fingerprint = scripts->last_captured->file.text.fingerprint;
    return ls_version_of(scripts->capture, path, &script->file, ran);
}

/* Whether the script has, at the frame's position, the function that the engine named. */
static bool frame_fits(enum ls_version version, const struct ls_js_function *function,
                       struct ls_slice name) {
    switch (version) {
    case LS_VERSION_SAME:
        return true;
    case LS_VERSION_LIKELY:
        return !function || !ls_js_name_conflicts(function, name);
    case LS_VERSION_UNKNOWN:
        return function && ls_js_name_agrees(function, name);
    default:
        return false;
    }
}

static bool starts_segment(struct ls_source_map *map, uint64_t position) {
    struct ls_original origin;
    return ls_source_map_find(map, position, &origin) && origin.exact;
}

/* A deploy copies one file at a time, so a new map can lie beside the old script. A map that was
 * made for the script has a segment at the function's name, or at its start if it has none. */
static bool map_fits(struct ls_source_map *map, const struct ls_js_function *function) {
    return function && starts_segment(map, function->head.name.hash ? function->head.name.position
                                                                    : function->head.start);
}

/* For a source whose text the map leaves out. One that is as settled as the script came with it. */
static uint32_t fingerprint_on_disk(const struct ls_scripts *scripts, const char *script_path,
                                    struct ls_slice source) {
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%.*s", LS_SLICE_ARGS(source));
    const struct ls_source_file *file = ls_source_file_get(scripts->cache, path);
    if (!file)
        return LS_FINGERPRINT_NONE;
    if (ls_version_is_untouched(scripts->capture, &file->stamp))
        return file->fingerprint;
    struct ls_stamp script = ls_file_stamp(script_path);
    bool together = ls_version_is_settled(scripts->capture, &file->stamp) &&
                    !ls_version_is_untouched(scripts->capture, &script) &&
                    strcmp(path, script_path) != 0;
    return together ? file->fingerprint : LS_FINGERPRINT_DOUBTFUL;
}

static void apply_map(const struct ls_scripts *scripts, struct ls_script *script,
                      const char *script_path, enum ls_version version, struct ls_draft *draft,
                      char path[PATH_MAX]) {
    uint64_t position = ls_position(draft->line - 1, draft->column - 1);
    const struct ls_js_function *function = ls_js_function_at(&script->functions, position);
    bool new_map = !script->captured && strcmp(script->map_path, script_path) != 0 &&
                   !ls_version_is_settled(scripts->capture, &script->map_stamp);
    bool map_alone = new_map && ls_version_is_settled(scripts->capture, &script->file.stamp);

    struct ls_original origin;
    if (!frame_fits(version, function, draft->function) ||
        (map_alone && !map_fits(script->map, function)) ||
        !ls_source_map_find(script->map, position, &origin))
        return;
    if (function && script->names)
        draft->function = original_name(script, function, draft->function);
    struct ls_map_place place = {scripts->cache, script_path, script->map_path};
    draft->file = ls_source_path(&place, &origin, path);
    draft->line = ls_position_line(origin.position) + 1;
    draft->column = ls_position_column(origin.position) + 1;
    draft->ignored = origin.ignored;
    if (version != LS_VERSION_SAME || map_alone)
        draft->fingerprint = LS_FINGERPRINT_DOUBTFUL;
    else if (origin.fingerprint)
        draft->fingerprint = origin.fingerprint;
    else
        draft->fingerprint = fingerprint_on_disk(scripts, script_path, draft->file);
}

/* Of the script itself, for a frame that keeps its generated position. */
static uint32_t own_fingerprint(const struct ls_script *script, enum ls_version version) {
    if (version == LS_VERSION_SAME)
        return script->file.text.fingerprint;
    /* TypeScript never runs at its own length, so a difference there proves nothing. */
    return version == LS_VERSION_OTHER && !script->uncompiled_length ? LS_FINGERPRINT_OTHER
                                                                     : LS_FINGERPRINT_DOUBTFUL;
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
    char decoded[PATH_MAX], script_path[PATH_MAX], source_path[PATH_MAX];
    struct ls_draft draft = frame->draft;
    draft.file = ls_path_of_url(draft.file, decoded);
    struct ls_script *script = draft.line > 0 && draft.column > 0
                                   ? find_script(scripts, draft.file, frame->address, script_path)
                                   : NULL;
    if (script && may_be_compiled(script, frame)) {
        draft.line = draft.column = 0;
        draft.approximate = false;
    } else if (script) {
        enum ls_version version = version_of(scripts, script, script_path, frame);
        draft.fingerprint = own_fingerprint(script, version);
        if (script->map)
            apply_map(scripts, script, script_path, version, &draft, source_path);
    }
    ls_builder_add(builder, &draft);
}
