#include "symbols/source-map/source-map.h"

#include "core/fingerprint.h"
#include "symbols/position.h"
#include "symbols/source-map/json-reader.h"
#include "symbols/source-map/mappings.h"

enum { MOST_NESTING = 8, MOST_STRINGS = 4 << 20, MOST_SECTIONS = 256 << 10 };

/* A string within the JSON. It is decoded in place when first needed. */
struct string {
    uint32_t offset;
    uint32_t size : 30;
    uint32_t decoded : 1;
    uint32_t ignored : 1; /* For a source's name. */
    uint32_t fingerprint; /* For a source's text, once it has been needed. */
};

/* A run of `ls_source_map.strings`. */
struct list {
    size_t first, count;
};

/* A plain map is one section. */
struct section {
    uint64_t start; /* A position. */
    struct ls_mappings mappings;
    struct string root;
    struct list sources, names, contents;
};

struct ls_source_map {
    char *json;
    size_t size;
    LS_ARRAY(struct string) strings;
    LS_ARRAY(struct section) sections;
};

static struct string read_string(const struct ls_source_map *map, struct ls_json_reader *reader) {
    struct ls_slice raw = ls_json_string(reader);
    return (struct string){.offset = raw.data ? (uint32_t)(raw.data - map->json) : 0,
                           .size = (uint32_t)raw.size};
}

static struct ls_slice text_of(struct ls_source_map *map, struct string *string) {
    struct ls_slice text = {map->json + string->offset, string->size};
    if (!string->decoded && memchr(text.data, '\\', text.size))
        text = ls_json_unescape(map->json + string->offset, text);
    string->size = (uint32_t)text.size;
    string->decoded = true;
    return text;
}

static struct list read_list(struct ls_source_map *map, struct ls_json_reader *reader) {
    struct list list = {.first = map->strings.count};
    if (!ls_json_enter(reader, '['))
        return list;
    while (ls_json_next_item(reader)) {
        struct string string = read_string(map, reader);
        if (map->strings.count == MOST_STRINGS || !LS_ARRAY_PUSH(map->strings, string))
            reader->failed = true;
    }
    list.count = map->strings.count - list.first;
    return list;
}

/* `list` stands before an array of indexes into `sources`. Anything else in it is passed over. */
static void mark_ignored(struct ls_source_map *map, struct list sources,
                         struct ls_json_reader list) {
    if (!list.at || !ls_json_enter(&list, '['))
        return;
    while (ls_json_next_item(&list)) {
        struct ls_json_reader item = list;
        uint32_t index = ls_json_index(&item);
        ls_json_skip(&list);
        if (!item.failed && item.at == list.at && index < sources.count)
            map->strings.items[sources.first + index].ignored = true;
    }
}

static uint64_t read_offset(struct ls_json_reader *reader) {
    uint32_t line = 0, column = 0;
    struct ls_slice key;
    if (!ls_json_enter(reader, '{'))
        reader->failed = true;
    while (ls_json_next_member(reader, &key)) {
        if (ls_slice_is(key, "line"))
            line = ls_json_index(reader);
        else if (ls_slice_is(key, "column"))
            column = ls_json_index(reader);
        else
            ls_json_skip(reader);
    }
    return ls_position(line, column);
}

/* Keeps a section whose mappings are broken, empty, so that its neighbour does not claim its code.
 */
static bool add_section(struct ls_source_map *map, struct section *section) {
    if (!ls_mappings_index(&section->mappings))
        section->mappings.saved.count = 0;
    if (map->sections.count < MOST_SECTIONS && LS_ARRAY_PUSH(map->sections, *section))
        return true;
    free(section->mappings.saved.items);
    return false;
}

static void read_map(struct ls_source_map *map, struct ls_json_reader *reader, unsigned depth);

static void read_section(struct ls_source_map *map, struct ls_json_reader *reader, unsigned depth) {
    size_t first = map->sections.count;
    uint64_t offset = 0;
    struct ls_slice key;
    if (!ls_json_enter(reader, '{'))
        reader->failed = true;
    while (ls_json_next_member(reader, &key)) {
        if (ls_slice_is(key, "offset"))
            offset = read_offset(reader);
        else if (ls_slice_is(key, "map"))
            read_map(map, reader, depth + 1);
        else
            ls_json_skip(reader);
    }
    if (map->sections.count == first && !add_section(map, &(struct section){0}))
        reader->failed = true;

    /* The offset's column moves the first line only. */
    for (size_t i = first; i < map->sections.count; i++) {
        uint64_t *start = &map->sections.items[i].start;
        *start += ls_position_line(*start) == 0 ? offset : ls_position(ls_position_line(offset), 0);
    }
}

static void read_map(struct ls_source_map *map, struct ls_json_reader *reader, unsigned depth) {
    struct section section = {0};
    struct ls_json_reader ignore_list = {0}; /* Read last, since it may come before the sources. */
    struct ls_slice key;
    if (depth > MOST_NESTING || !ls_json_enter(reader, '{'))
        reader->failed = true;
    while (ls_json_next_member(reader, &key)) {
        if (ls_slice_is(key, "mappings")) {
            struct string mappings = read_string(map, reader);
            section.mappings.text = text_of(map, &mappings);
        } else if (ls_slice_is(key, "sourceRoot")) {
            section.root = read_string(map, reader);
        } else if (ls_slice_is(key, "sources")) {
            section.sources = read_list(map, reader);
        } else if (ls_slice_is(key, "names")) {
            section.names = read_list(map, reader);
        } else if (ls_slice_is(key, "sourcesContent")) {
            section.contents = read_list(map, reader);
        } else if (ls_slice_is(key, "ignoreList") ||
                   (ls_slice_is(key, "x_google_ignoreList") && !ignore_list.at)) {
            ignore_list = *reader;
            ls_json_skip(reader);
        } else if (!ls_slice_is(key, "sections")) {
            ls_json_skip(reader);
        } else if (ls_json_enter(reader, '[')) {
            while (ls_json_next_item(reader))
                read_section(map, reader, depth);
        }
    }
    if (!reader->failed)
        mark_ignored(map, section.sources, ignore_list);
    if (!reader->failed && section.mappings.text.size > 0 && !add_section(map, &section))
        reader->failed = true;
}

struct ls_source_map *ls_source_map_parse(char *json, size_t size) {
    struct ls_source_map *map = size <= LS_SOURCE_MAP_MOST_BYTES ? calloc(1, sizeof(*map)) : NULL;
    if (!map) {
        free(json);
        return NULL;
    }
    map->json = json;
    map->size = size;

    struct ls_slice text = {json, size};
    ls_slice_skip(&text, LS_UTF8_BOM);
    /* Servers put this line first so that the map cannot be run as a script. */
    size_t guard = ls_slice_starts_with(text, ")]}") ? ls_slice_before(text, "{").size : 0;
    struct ls_json_reader reader = {.at = text.data + guard, .end = json + size};
    read_map(map, &reader, 0);
    if (reader.failed || map->sections.count == 0) {
        ls_source_map_free(map);
        return NULL;
    }
    qsort(map->sections.items, map->sections.count, sizeof(struct section), ls_array_by_key);
    return map;
}

void ls_source_map_free(struct ls_source_map *map) {
    if (!map)
        return;
    for (size_t i = 0; i < map->sections.count; i++)
        free(map->sections.items[i].mappings.saved.items);
    free(map->sections.items);
    free(map->strings.items);
    free(map->json);
    free(map);
}

size_t ls_source_map_bytes(const struct ls_source_map *map) {
    enum { TEXT_PER_SAVED_BYTE = 8 }; /* Roughly, for the saved states of the mappings. */
    return map->size + map->size / TEXT_PER_SAVED_BYTE + LS_ARRAY_BYTES(map->strings) +
           LS_ARRAY_BYTES(map->sections);
}

static struct ls_slice item_of(struct ls_source_map *map, struct list list, uint32_t index) {
    if (index >= list.count)
        return (struct ls_slice){0};
    return text_of(map, &map->strings.items[list.first + index]);
}

static uint32_t fingerprint_of(struct ls_source_map *map, struct list contents, uint32_t index) {
    struct ls_slice text = item_of(map, contents, index);
    if (text.size == 0)
        return LS_FINGERPRINT_NONE;
    struct string *string = &map->strings.items[contents.first + index];
    if (string->fingerprint == LS_FINGERPRINT_NONE)
        string->fingerprint = ls_fingerprint(text.data, text.size);
    return string->fingerprint;
}

bool ls_source_map_find(struct ls_source_map *map, uint64_t position, struct ls_original *origin) {
    size_t rank = LS_ARRAY_RANK(map->sections, position);
    if (rank == 0)
        return false;
    struct section *section = &map->sections.items[rank - 1];
    uint32_t first_line = ls_position_line(section->start);
    position -=
        ls_position_line(position) == first_line ? section->start : ls_position(first_line, 0);

    struct ls_mapping mapping;
    if (!ls_mappings_find(&section->mappings, position, &mapping) || mapping.fields < 4)
        return false;
    *origin = (struct ls_original){
        .root = text_of(map, &section->root),
        .source = item_of(map, section->sources, mapping.source),
        .name = item_of(map, section->names, mapping.fields == 5 ? mapping.name : UINT32_MAX),
        .content = item_of(map, section->contents, mapping.source),
        .fingerprint = fingerprint_of(map, section->contents, mapping.source),
        .ignored = mapping.source < section->sources.count &&
                   map->strings.items[section->sources.first + mapping.source].ignored,
        .position = ls_position(mapping.line, mapping.column),
        .exact = mapping.generated == position,
    };
    return origin->source.size > 0;
}
