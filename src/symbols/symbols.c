#include "symbols/symbols.h"

#include <malloc.h>

#include "symbols/native/native.h"
#include "symbols/native/phase.h"
#include "symbols/raw-frames.h"
#include "symbols/script/scripts.h"
#include "symbols/script/stack.h"

/* What a full stack of raw frames leaves for the native ones. */
enum { LEAST_NATIVE_ROOM = 64 };

struct ls_symbols {
    struct ls_cache cache;
    struct ls_address_space space;
    struct ls_captured_frames frames, later;
    struct ls_builder builder;
};

struct ls_symbols *ls_symbols_new(void) {
    return calloc(1, sizeof(struct ls_symbols));
}

void ls_symbols_free(struct ls_symbols *symbols) {
    if (!symbols)
        return;
    ls_cache_clear(&symbols->cache);
    free(symbols->space.regions.items);
    free(symbols->frames.list.items);
    free(symbols->later.list.items);
    free(symbols);
}

void ls_symbols_trim(struct ls_symbols *symbols) {
    if (symbols && ls_cache_trim(&symbols->cache))
        malloc_trim(0);
}

struct survey {
    size_t count;
    bool has_scripts, has_addresses;
};

static struct survey survey_frames(const struct ls_captured_frames *frames) {
    struct survey survey = {.count = frames->list.count};
    for (size_t i = 0; i < survey.count; i++) {
        const struct ls_captured_frame *frame = &frames->list.items[i];
        survey.has_scripts |= frame->draft.kind == LS_FRAME_JS;
        survey.has_addresses |= !ls_frame_is_script(frame->draft.kind) && frame->address != 0;
    }
    return survey;
}

/* Frames that do not fit are cut from the middle: the outermost ones are often the program's. */
static void add_raw_frames(struct ls_symbols *symbols, const struct ls_capture *capture,
                           size_t count) {
    struct ls_builder *builder = &symbols->builder;
    size_t room = LS_STACK_MOST_FRAMES - builder->stack.count;
    size_t cut = count > room ? room / 2 : count,
           resume = count > room ? count - (room - cut - 1) : count;

    struct ls_scripts scripts = {.cache = &symbols->cache, .capture = capture};
    for (size_t i = 0; i < count; i++) {
        const struct ls_captured_frame *frame = &symbols->frames.list.items[i];
        if (i == cut)
            ls_builder_add(builder, &(struct ls_draft){.kind = LS_FRAME_OMITTED});
        if (i >= cut && i < resume)
            continue;
        if (ls_frame_is_script(frame->draft.kind))
            ls_scripts_add_frame(&scripts, builder, frame);
        else
            ls_native_add_job(&symbols->space, builder, frame->draft, frame->address);
    }
}

const struct ls_stack *ls_symbols_resolve(struct ls_symbols *symbols,
                                          const struct ls_capture *capture) {
    ls_builder_reset(&symbols->builder);
    ls_cache_begin(&symbols->cache, capture->owner, capture->group);

    ls_raw_frames_read(capture->frames, &symbols->frames);
    ls_raw_frames_read(capture->later, &symbols->later);
    ls_js_stack_complete(&symbols->cache, capture, &symbols->frames, &symbols->later);

    struct survey survey = survey_frames(&symbols->frames);
    bool needs_maps = survey.has_addresses || capture->snapshot.size > 0;
    struct ls_slice maps = {capture->maps.data, needs_maps ? capture->maps.size : 0};
    ls_address_space_read(&symbols->space, &symbols->cache, maps);

    size_t room = LS_MAX(ls_minus(LS_STACK_MOST_FRAMES, survey.count), LEAST_NATIVE_ROOM);
    ls_native_add_stack(&symbols->space, &symbols->builder, capture->snapshot, survey.has_scripts,
                        room);
    add_raw_frames(symbols, capture, survey.count);

    ls_cache_end(&symbols->cache);
    return &symbols->builder.stack;
}

static struct ls_address_space *begin_native(struct ls_symbols *symbols,
                                             const struct ls_capture *capture) {
    ls_cache_begin(&symbols->cache, capture->owner, capture->group);
    ls_address_space_read(&symbols->space, &symbols->cache,
                          (struct ls_slice){capture->maps.data, capture->maps.size});
    return &symbols->space;
}

int ls_symbols_phase(struct ls_symbols *symbols, const struct ls_capture *capture) {
    int phase = ls_native_phase(begin_native(symbols, capture), capture->snapshot);
    ls_cache_end(&symbols->cache);
    return phase;
}

bool ls_symbols_is_collecting(struct ls_symbols *symbols, const struct ls_capture *capture) {
    bool is_collecting = ls_native_is_collecting(begin_native(symbols, capture), capture->snapshot);
    ls_cache_end(&symbols->cache);
    return is_collecting;
}
