/* pprof's gzipped profile.proto. The fields of a message may come in any order, so strings,
 * functions and locations are written when a sample first needs them. */
#define ZLIB_CONST
#include <inttypes.h>
#include <zlib.h>

#include "export/export.h"
#include "export/protobuf.h"
#include "export/tally.h"

enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
};
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT };
enum {
    MAPPING_ID = 1,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_FILE = 4 };

enum { CHUNK_BYTES = 64 * 1024, ONLY_MAPPING = 1, GZIP_WINDOW = 15 + 16, GZIP_MEMORY = 8 };

/* Numbers things from 1, in the order in which they are first seen. */
struct numbered {
    UT_hash_handle hh;
    uint64_t number;
    char key[];
};

struct profile {
    struct ls_scope *scope;
    FILE *out;
    z_stream gzip;
    struct ls_protobuf pending;
    struct numbered *strings, *functions, *locations;
};

/* Returns whether the key is new. */
static bool number_of(struct profile *profile, struct numbered **table, const void *key,
                      size_t size, uint64_t *number) {
    struct numbered *entry;
    HASH_FIND(hh, *table, key, size, entry);
    *number = entry ? entry->number : HASH_COUNT(*table) + 1;
    if (entry || !(entry = ls_scope_alloc(profile->scope, sizeof(*entry) + size)))
        return false;
    entry->number = *number;
    memcpy(entry->key, key, size);
    HASH_ADD(hh, *table, key, size, entry);
    return true;
}

/* Like the next two, this may write a field of the profile, so no other message may be open. */
static uint64_t string_index(struct profile *profile, const char *text) {
    uint64_t number;
    if (number_of(profile, &profile->strings, text, strlen(text) + 1, &number))
        ls_protobuf_string(&profile->pending, PROFILE_STRING, text);
    return number - 1;
}

static uint64_t function_id(struct profile *profile, const char *name, const char *file) {
    uint64_t key[] = {string_index(profile, name), 0}, id;
    key[1] = string_index(profile, file);
    if (number_of(profile, &profile->functions, key, sizeof(key), &id)) {
        struct ls_protobuf *out = &profile->pending;
        size_t function = ls_protobuf_begin(out, PROFILE_FUNCTION);
        ls_protobuf_uint(out, FUNCTION_ID, id);
        ls_protobuf_uint(out, FUNCTION_NAME, key[0]);
        ls_protobuf_uint(out, FUNCTION_FILE, key[1]);
        ls_protobuf_end(out, function);
    }
    return id;
}

/* `name` and `frame` last as long as the scope, so their addresses identify them. */
static uint64_t location_id(struct profile *profile, const char *name,
                            const struct ls_frame *frame) {
    const void *key[] = {name, frame};
    uint64_t id;
    if (number_of(profile, &profile->locations, key, sizeof(key), &id)) {
        uint64_t function = function_id(profile, name, *frame->file ? frame->file : frame->module);
        struct ls_protobuf *out = &profile->pending;
        size_t location = ls_protobuf_begin(out, PROFILE_LOCATION);
        ls_protobuf_uint(out, LOCATION_ID, id);
        ls_protobuf_uint(out, LOCATION_MAPPING, ONLY_MAPPING);
        size_t line = ls_protobuf_begin(out, LOCATION_LINE);
        ls_protobuf_uint(out, LINE_FUNCTION, function);
        ls_protobuf_uint(out, LINE_NUMBER, frame->line);
        ls_protobuf_end(out, line);
        ls_protobuf_end(out, location);
    }
    return id;
}

static void write_pair(struct ls_protobuf *out, unsigned field, unsigned first_field,
                       uint64_t first, unsigned second_field, uint64_t second) {
    size_t pair = ls_protobuf_begin(out, field);
    ls_protobuf_uint(out, first_field, first);
    ls_protobuf_uint(out, second_field, second);
    ls_protobuf_end(out, pair);
}

static void write_list(struct ls_protobuf *out, unsigned field, const uint64_t *values,
                       size_t count) {
    size_t list = ls_protobuf_begin(out, field);
    for (size_t i = 0; i < count; i++)
        ls_protobuf_varint(out, values[i]);
    ls_protobuf_end(out, list);
}

static void compress_pending(struct profile *profile, int flush) {
    unsigned char chunk[CHUNK_BYTES];
    profile->gzip.next_in = profile->pending.data;
    profile->gzip.avail_in = (uInt)profile->pending.size;
    do {
        profile->gzip.next_out = chunk;
        profile->gzip.avail_out = sizeof(chunk);
        deflate(&profile->gzip, flush);
        fwrite(chunk, 1, sizeof(chunk) - profile->gzip.avail_out, profile->out);
    } while (profile->gzip.avail_out == 0);
    profile->pending.size = 0;
}

static size_t find_locations(struct profile *profile, const struct ls_trace *trace, uint64_t *ids) {
    static const struct ls_frame nowhere = {.function = "(no stack)", .file = "", .module = ""};
    if (trace->count == 0)
        ids[0] = location_id(profile, nowhere.function, &nowhere);
    for (size_t i = 0; i < trace->count; i++)
        ids[i] = location_id(profile, ls_trace_name(trace, i), &trace->sites[i]->frame);
    return LS_MAX(trace->count, 1);
}

static void write_sample(const struct ls_tally *tally, void *context) {
    struct profile *profile = context;
    uint64_t locations[LS_STACK_MOST_FRAMES];
    size_t depth = find_locations(profile, tally->key.trace, locations);

    char loop[24];
    snprintf(loop, sizeof(loop), "%" PRId64, tally->key.loop->id);
    struct {
        const char *key, *text;
        uint64_t key_index, text_index;
    } labels[] = {
        {"phase", .text = tally->key.phase},
        {"queue", .text = tally->key.queue},
        {"kind", .text = tally->key.kind},
        {"route", .text = tally->key.route},
        {"service", .text = tally->key.loop->service},
        {"loop", .text = loop},
    };
    for (size_t i = 0; i < LS_COUNTOF(labels); i++) {
        labels[i].key_index = string_index(profile, labels[i].key);
        labels[i].text_index = labels[i].text ? string_index(profile, labels[i].text) : 0;
    }

    struct ls_protobuf *out = &profile->pending;
    size_t sample = ls_protobuf_begin(out, PROFILE_SAMPLE);
    write_list(out, SAMPLE_LOCATIONS, locations, depth);
    write_list(out, SAMPLE_VALUES, (uint64_t[]){tally->count, tally->weight_ns}, 2);
    for (size_t i = 0; i < LS_COUNTOF(labels); i++) {
        if (labels[i].text_index != 0)
            write_pair(out, SAMPLE_LABEL, LABEL_KEY, labels[i].key_index, LABEL_TEXT,
                       labels[i].text_index);
    }
    ls_protobuf_end(out, sample);
    if (out->size >= CHUNK_BYTES)
        compress_pending(profile, Z_NO_FLUSH);
}

static void write_header(struct profile *profile) {
    static const char *const types[][2] = {{"samples", "count"}, {"wall", "nanoseconds"}};
    const struct ls_scope *scope = profile->scope;
    struct ls_protobuf *out = &profile->pending;
    string_index(profile, "");
    for (size_t i = 0; i < LS_COUNTOF(types); i++) {
        uint64_t name = string_index(profile, types[i][0]),
                 unit = string_index(profile, types[i][1]);
        write_pair(out, PROFILE_SAMPLE_TYPE, TYPE_NAME, name, TYPE_UNIT, unit);
    }
    ls_protobuf_uint(out, PROFILE_TIME, scope->from_ns);
    ls_protobuf_uint(out, PROFILE_DURATION, scope->to_ns - scope->from_ns);

    /* This tells pprof that there is no binary to look for. */
    uint64_t command = string_index(profile, scope->run.command);
    size_t mapping = ls_protobuf_begin(out, PROFILE_MAPPING);
    ls_protobuf_uint(out, MAPPING_ID, ONLY_MAPPING);
    ls_protobuf_uint(out, MAPPING_FILE, command);
    for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_LINES; field++)
        ls_protobuf_uint(out, field, true);
    ls_protobuf_end(out, mapping);
}

static bool write_pprof(struct ls_scope *scope, const struct ls_selector *selector, FILE *out) {
    struct profile profile = {.scope = scope, .out = out};
    if (deflateInit2(&profile.gzip, Z_BEST_SPEED, Z_DEFLATED, GZIP_WINDOW, GZIP_MEMORY,
                     Z_DEFAULT_STRATEGY) != Z_OK) {
        scope->exhausted = true;
        return false;
    }
    write_header(&profile);
    bool any = ls_tally_samples(scope, selector, write_sample, &profile);
    compress_pending(&profile, Z_FINISH);
    scope->exhausted |= profile.pending.failed;

    deflateEnd(&profile.gzip);
    ls_protobuf_free(&profile.pending);
    HASH_CLEAR(hh, profile.strings);
    HASH_CLEAR(hh, profile.functions);
    HASH_CLEAR(hh, profile.locations);
    return any;
}

const struct ls_format ls_format_pprof = {
    .name = "pprof",
    .suffix = ".pb.gz",
    .content_type = "application/gzip",
    .binary = true,
    .by_phase = true,
    .by_route = true,
    .when_empty = LS_NO_SAMPLES,
    .write = write_pprof,
};
