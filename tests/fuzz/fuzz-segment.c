/* The whole collector, on a sound segment that the input scribbles over. Each four bytes of input
 * are a 24-bit offset and a value. No segment may fail a pass, and only one of a newer version may
 * stay in the spool. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collector/collector.h"
#include "core/gap.h"
#include "core/spool.h"
#include "launch/files.h"
#include "store/write.h"

enum { RING_BYTES = 2048, HOT_BYTES = offsetof(struct ls_segment, buckets) };

struct image {
    struct ls_segment segment;
    _Alignas(8) uint8_t rings[LS_RING_COUNT][RING_BYTES];
};

static struct image sound;
static char folder[] = "/tmp/loopscope-fuzz-XXXXXX", path[PATH_MAX], aside[PATH_MAX];
static struct ls_collector *collector;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint64_t add(enum ls_ring_id id, enum ls_record_type type, const void *payload,
                    uint32_t size) {
    static uint64_t sequences[LS_RING_COUNT];
    uint64_t position = sound.segment.rings[id].head;
    struct ls_record record = {.size = size, .type = type, .sequence = sequences[id]++};
    memcpy(mempcpy(&sound.rings[id][position], &record, sizeof(record)), payload, size);
    sound.segment.rings[id].head += ls_record_bytes(size);
    return position;
}

static void label_record(enum ls_ring_id id, uint64_t position) {
    struct ls_record *record = (struct ls_record *)&sound.rings[id][position];
    record->labels_size = ls_label_put((char *)(record + 1) + record->size, 0, RING_BYTES,
                                       (struct ls_record_label){"route", "GET /cart", 5, 9});
    record->size += record->labels_size;
    sound.segment.rings[id].head = position + ls_record_bytes(record->size);
}

/* A script with a loop and a native call, and the samples that blame each. */
static void add_script_stacks(void) {
    static const char text[] = "function f() {\n  for (;;) g();\n}";
    struct {
        struct ls_raw_frame frame;
        char text[8];
        struct ls_raw_script script;
        char callee[8];
    } raw = {{1 + add(LS_RING_SAMPLES, LS_RECORD_SCRIPT, text, sizeof(text) - 1), .name_size = 1,
              .file_size = 4, .extra_size = sizeof(raw.script) + 1},
             "fa.js",
             {sizeof(text) - 1, 10, sizeof(text) - 1, .callee_size = 1},
             "g"};
    struct ls_return call = {2,
                             .frames = add(LS_RING_SAMPLES, LS_RECORD_FRAMES, &raw, sizeof(raw))};
    struct ls_sample sample = {2,
                               6,
                               LS_MS,
                               call.frames,
                               LS_NO_RECORD,
                               LS_NO_RECORD,
                               .later = LS_NO_RECORD,
                               .served_by = 1,
                               .running = 2,
                               .running_name = ls_function_hash("f", 1, "a.js", 4),
                               .answered = 1,
                               .witnessed = 1};
    struct {
        struct ls_call_target call;
        char name[8];
    } target = {{1}, "pipe:[1]"};
    struct ls_request_record request = {7, 2};
    label_record(LS_RING_SAMPLES, sample.request = add(LS_RING_SAMPLES, LS_RECORD_REQUEST, &request,
                                                       sizeof(request)));
    sample.target = add(LS_RING_SAMPLES, LS_RECORD_TARGET, &target, sizeof(target));
    add(LS_RING_STALLS, LS_RECORD_TRAFFIC, &(struct ls_traffic){2, 3, 4},
        sizeof(struct ls_traffic));
    for (int i = 0; i < 2; i++)
        label_record(LS_RING_SAMPLES,
                     add(LS_RING_SAMPLES, LS_RECORD_SAMPLE, &sample, sizeof(sample)));
    raw.frame.line = raw.frame.column = 2;
    call.later = add(LS_RING_SAMPLES, LS_RECORD_FRAMES, &raw, sizeof(raw));
    add(LS_RING_SAMPLES, LS_RECORD_RETURN, &call, sizeof(call));
}

static void make_sound_image(void) {
    struct ls_segment *segment = &sound.segment;
    segment->identity = (struct ls_identity){LS_SEGMENT_MAGIC, LS_SEGMENT_VERSION, .pid = 2,
                                             .parent_pid = 2, .start_ns = 1};
    segment->status.seen_ns = segment->activity.since_ns = 1 + LS_SECOND;
    segment->activity.time_ns[LS_PHASE_WAIT][0] = LS_SECOND;
    segment->summaries[LS_METRIC_BUSY] = (struct ls_metric_summary){3 * LS_MS, LS_MS};
    segment->buckets[LS_METRIC_BUSY].counts[ls_bucket_of(LS_MS)] = 3;
    for (unsigned id = 0; id < LS_RING_COUNT; id++)
        segment->rings[id] =
            (struct ls_ring){offsetof(struct image, rings) + id * RING_BYTES, .size = RING_BYTES};

    struct ls_stall ended = {.id = 1, .state = LS_STALL_ENDED, .duration_ns = LS_MS},
                    open = {.id = 2};
    struct ls_span spans[2] = {{10, {5}, .iteration = 1}, {20, {5}, .iteration = 2}};
    struct {
        struct ls_raw_frame frame;
        char text[8];
    } raw = {{.line = 1, .name_size = 1, .file_size = 7}, "fnode:fs"};
    add(LS_RING_STALLS, LS_RECORD_STALL, &ended, sizeof(ended));
    add(LS_RING_STALLS, LS_RECORD_VICTIMS, &(struct ls_victims){1, 4}, sizeof(struct ls_victims));
    add(LS_RING_STALLS, LS_RECORD_DEATH, &(struct ls_death){30, 2, 11}, sizeof(struct ls_death));
    add(LS_RING_SPANS, LS_RECORD_SPANS, spans, sizeof(spans));
    add(LS_RING_SAMPLES, LS_RECORD_STALL, &open, sizeof(open));
    struct ls_refine refine = {2,
                               .frames = add(LS_RING_SAMPLES, LS_RECORD_FRAMES, &raw, sizeof(raw))};
    struct ls_sample sample = {
        2, 5, LS_MS, refine.frames, LS_NO_RECORD, LS_NO_RECORD, .syscall = -1};
    add(LS_RING_SAMPLES, LS_RECORD_SAMPLE, &sample, sizeof(sample));
    raw.frame.line++;
    refine.better = add(LS_RING_SAMPLES, LS_RECORD_FRAMES, &raw, sizeof(raw));
    add(LS_RING_SAMPLES, LS_RECORD_REFINE, &refine, sizeof(refine));
    add_script_stacks();
    segment->status.gaps = 1 << LS_PART_POOL | 1 << LS_GAP_NO_TIMER;
}

static void clean_up(void) {
    ls_remove_tree(folder);
}

static void start(void) {
    struct ls_collector_options options = {.spool = mkdtemp(folder)};
    if (!options.spool || !ls_path_format(path, "%s/fuzz.db", folder) ||
        ls_store_open(path, LS_STORE_WRITE, &options.store, NULL) < 0)
        abort();
    ls_store_begin(options.store, LS_STORE_WRITE);
    options.run = ls_store_open_run(options.store, "run", "fuzz", folder, 0);
    if (ls_store_end(options.store, NULL) < 0 || ls_collector_open(&options, &collector, NULL) < 0)
        abort();
    ls_path_format(path, "%s/1-1" LS_SEGMENT_SUFFIX, folder);
    ls_path_format(aside, "%s.bad", path);
    make_sound_image();
    (void)atexit(clean_up);
}

/* Most offsets land in the header and the rings, where a byte changes the most. */
static size_t offset_of(const uint8_t *edit) {
    size_t number = edit[0] | (size_t)edit[1] << 8 | (size_t)(edit[2] >> 2) << 16;
    if (edit[2] % 4 == 0)
        return number % sizeof(sound);
    return edit[2] % 4 == 1 ? number % HOT_BYTES
                            : offsetof(struct image, rings) + number % sizeof(sound.rings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct image image;
    if (!collector)
        start();
    image = sound;
    for (; size >= 4; data += 4, size -= 4)
        ((uint8_t *)&image)[offset_of(data)] = data[3];
    size_t length = size == 3 ? offset_of(data) : sizeof(image);

    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0 || write(fd, &image, length) != (ssize_t)length || close(fd) < 0 ||
        ls_collector_pass(collector, LS_PASS_LAST, 0, NULL) < 0)
        abort();
    /* The second pass makes the collector forget the name. */
    if (unlink(path) == 0 && (image.segment.identity.version <= LS_SEGMENT_VERSION ||
                              ls_collector_pass(collector, LS_PASS_LAST, 0, NULL) < 0))
        abort();
    unlink(aside);
    return 0;
}
