/* The input is a copy of a process's memory, as test-v8 makes one. Whatever it holds, a walk ends
 * and its names are strings. */
#include <stdlib.h>

#include "../unit/memory-image.h"
#include "target/image.h"
#include "v8/awaiters.h"
#include "v8/isolate.h"
#include "v8/jobs.h"
#include "v8/values.h"
#include "v8/walk.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool check(void *heap, const struct ls_walk_frame *frame) {
    char text[256];
    if (strlen(frame->function->name) >= LS_FRAME_MOST_NAME ||
        strlen(frame->function->file) >= LS_FRAME_MOST_PATH ||
        strlen(frame->callee) >= LS_FRAME_MOST_NAME ||
        ls_heap_read_text(heap, frame->function->source, text, sizeof(text)) >= sizeof(text))
        abort();
    return true;
}

static bool check_awaiter(void *heap, const struct ls_awaiter *awaiter) {
    return check(heap, &(struct ls_walk_frame){.function = awaiter->function, .callee = ""}) &&
           awaiter->position % 2;
}

static void check_stopped(void *heap, const struct ls_walk_frame *frame, uint64_t from LS_UNUSED,
                          uint64_t to LS_UNUSED) {
    check(heap, frame);
}

static bool pass_over(void *unused LS_UNUSED, const ls_tagged *values, size_t count) {
    return count > 0 && values[count - 1] == 0;
}

static void read_as_anything(struct ls_heap *heap, ls_tagged value, const ls_tagged *scopes,
                             size_t scope_count) {
    ls_tagged values[LS_MOST_FIELDS];
    ls_job_function(heap, value);
    ls_job_position(heap, value, (int32_t)value);
    ls_entry_find(heap, value, 0);
    if (ls_array_read(heap, value, 1, values, LS_MOST_FIELDS) > LS_MOST_FIELDS ||
        ls_fields_read(heap, value, values) > LS_MOST_FIELDS)
        abort();
    struct ls_running_job running = {value, value - 1, scopes, scope_count};
    ls_awaiters_find(heap, &running, check_awaiter, heap);
    ls_awaiters_find_arguments(heap, &running, pass_over, NULL);
    ls_object_has_value(heap, value, 1);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static struct image image;
    memset(&image, 0, sizeof(image));
    memcpy(&image, data, LS_MIN(size, sizeof(image)));
    struct imaging imaging = {.image = &image};
    struct ls_heap heap;
    struct ls_walk walk;
    struct ls_heap_function caller;
    if (!ls_heap_open(&heap, image_target(&imaging)) || !ls_walk_start(&walk, &heap, image.frame))
        return 0;
    if (ls_walk_exit_caller(&walk, &caller))
        ls_heap_find_source_url(&heap, caller.script, caller.file);
    ls_tagged scopes[8];
    size_t scope_count = ls_walk_scopes(&walk, scopes, LS_COUNTOF(scopes));
    for (size_t i = 0; i < 64; i++)
        read_as_anything(&heap, image.blocks[i].address + 1, scopes, i ? 0 : scope_count);
    ls_walk_running(&walk);
    ls_walk_innermost(&walk);
    ls_walk_frames(&walk, &(struct ls_inlining_cache){0}, check, &heap);
    ls_walk_refresh(&walk);
    image_read_stopped(&heap, image.frame, check_stopped, &heap);
    ls_microtask_queue_find(&heap.target, image.frame);

    struct ls_image library;
    if (ls_image_open(&library, &heap.target, image.blocks[0].address))
        ls_image_symbol(&library, &heap.target, "uv_run");
    return 0;
}
