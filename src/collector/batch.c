#include "collector/batch.h"

#include <string.h>

#include "core/script-role.h"
#include "store/withheld.h"

static const char *keep_text(char **end, const char *text) {
    const char *copy = *end;
    *end = stpcpy(*end, text) + 1;
    return copy;
}

struct ls_kept_stack *ls_batch_keep_stack(struct ls_batch *batch, const struct ls_stack *stack) {
    size_t size = sizeof(struct ls_kept_stack) + stack->count * sizeof(struct ls_frame);
    for (const struct ls_frame *frame = stack->frames; frame < stack->frames + stack->count;
         frame++)
        size += strlen(frame->function) + 1 + strlen(frame->file) + 1 + strlen(frame->module) + 1;
    struct ls_kept_stack *kept = malloc(size);
    if (!kept)
        return NULL;
    *kept = (struct ls_kept_stack){.next = batch->stacks, .count = stack->count};
    char *end = (char *)(kept->frames + kept->count);
    for (size_t i = 0; i < kept->count; i++) {
        struct ls_frame *frame = &kept->frames[i];
        *frame = stack->frames[i];
        frame->function = keep_text(&end, frame->function);
        frame->file = keep_text(&end, frame->file);
        frame->module = keep_text(&end, frame->module);
    }
    batch->kept_bytes += size;
    return batch->stacks = kept;
}

const void *ls_batch_keep(struct ls_batch *batch, const void *bytes, size_t size) {
    void *copy = malloc(size);
    if (!copy || !LS_ARRAY_PUSH(batch->copies, copy)) {
        free(copy);
        return NULL;
    }
    batch->kept_bytes += size;
    return memcpy(copy, bytes, size);
}

size_t ls_batch_bytes(const struct ls_batch *batch) {
    return LS_ARRAY_BYTES(batch->stalls) + LS_ARRAY_BYTES(batch->jobs) +
           LS_ARRAY_BYTES(batch->victims) + LS_ARRAY_BYTES(batch->deaths) +
           LS_ARRAY_BYTES(batch->spans) + LS_ARRAY_BYTES(batch->samplings) +
           LS_ARRAY_BYTES(batch->traffic) + batch->kept_bytes;
}

static int64_t intern(struct ls_store *store, struct ls_kept_stack *kept) {
    if (kept && !kept->id) {
        struct ls_stack stack;
        stack.count = kept->count;
        memcpy(stack.frames, kept->frames, kept->count * sizeof(*kept->frames));
        kept->id = ls_store_intern_stack(store, &stack);
    }
    return kept ? kept->id : 0;
}

/* A stack that was cut short may have had the loader in the part that is missing. A native host is
 * sampled outside its loop only while it is not waiting for it. */
static enum ls_sample_sign sign_of(const struct ls_batch *batch,
                                   const struct ls_sampling *sampling) {
    if (!batch->scripted)
        return sampling->sample.phase == LS_PHASE_OUTSIDE ? LS_SIGN_RUNNING : LS_SIGN_NONE;
    bool running = false, cut = false;
    for (size_t i = 0; sampling->stack && i < sampling->stack->count; i++) {
        const struct ls_frame *frame = &sampling->stack->frames[i];
        if (frame->kind == LS_FRAME_JS && ls_script_is_loader(frame->file))
            return LS_SIGN_LOADING;
        running |= frame->kind == LS_FRAME_JS && !ls_script_is_runtime(frame->file);
        cut |= frame->kind == LS_FRAME_OMITTED;
    }
    return running && !cut ? LS_SIGN_RUNNING : LS_SIGN_NONE;
}

static void store_samplings(const struct ls_batch *batch, struct ls_store *store,
                            struct ls_origin origin, uint64_t to_wall_ns) {
    uint64_t number = 0;
    int64_t stall = 0;
    for (struct ls_sampling *each = NULL; (each = LS_ARRAY_NEXT(batch->samplings, each));) {
        if (each->stall_id != number) {
            number = each->stall_id;
            stall = ls_store_find_stall(store, origin.loop, number);
        }
        /* Retention may have deleted the stall since the batch was read. */
        if (number && !stall)
            continue;
        if (each->is_news) {
            ls_store_put_request(store, stall, each->sample.request);
            continue;
        }
        int64_t replaces = intern(store, each->replaces), stack = intern(store, each->stack);
        if (each->replaces) {
            ls_store_refine_samples(store, stall, replaces, stack);
            continue;
        }
        each->sample.sign = sign_of(batch, each);
        each->sample.stall = stall;
        each->sample.stack = stack;
        each->sample.time_ns += to_wall_ns;
        ls_store_add_sample(store, origin, &each->sample);
    }
}

/* Most stalls are one callback or one drain and next to nothing else. That job's row would only
 * repeat the stall's. */
static bool is_whole_stall(const struct ls_long_job *job, const struct ls_stall *stall) {
    enum { NEGLIGIBLE_PART = 50 };
    const uint64_t *ns = job->time_ns;
    uint64_t main_ns =
        LS_MAX(ns[LS_QUEUE_CALLBACK], ns[LS_QUEUE_TICK] + ns[LS_QUEUE_MICROTASK]) + ns[LS_QUEUE_GC];
    return stall->id == job->stall_id && stall->state != LS_STALL_OPEN && stall->long_jobs == 1 &&
           ls_minus(stall->duration_ns, main_ns) <
               LS_MIN(LS_MS, stall->duration_ns / NEGLIGIBLE_PART);
}

/* The loop's thread wrote the jobs and the first of the stalls, both in order. */
static void store_jobs(struct ls_batch *batch, struct ls_store *store, int64_t loop) {
    struct ls_stall *stall = batch->stalls.count ? batch->stalls.items : NULL;
    for (const struct ls_long_job *job = NULL; (job = LS_ARRAY_NEXT(batch->jobs, job));) {
        while (stall && stall->id < job->stall_id)
            stall = LS_ARRAY_NEXT(batch->stalls, stall);
        if (stall && is_whole_stall(job, stall))
            stall->long_jobs = 0;
        else
            ls_store_add_job(store, loop, job);
    }
}

void ls_batch_store(struct ls_batch *batch, struct ls_store *store, struct ls_origin origin,
                    uint64_t to_wall_ns) {
    store_jobs(batch, store, origin.loop);
    for (struct ls_stall *stall = NULL; (stall = LS_ARRAY_NEXT(batch->stalls, stall));) {
        stall->start_ns += to_wall_ns;
        if (ls_store_put_stall(store, origin, stall))
            ls_store_withhold(store, origin.loop, stall);
    }
    for (size_t i = 0; i < batch->victims.count; i++)
        ls_store_set_victims(store, origin.loop, &batch->victims.items[i]);
    for (size_t i = 0; i < batch->traffic.count; i++)
        ls_store_set_traffic(store, origin.loop, &batch->traffic.items[i]);
    for (size_t i = 0; i < batch->spans.count; i++)
        batch->spans.items[i].start_ns += to_wall_ns;
    if (batch->spans.count)
        ls_store_add_spans(store, origin.loop, batch->spans.items, batch->spans.count);
    store_samplings(batch, store, origin, to_wall_ns);

    for (unsigned drop = 0; drop < LS_DROP_COUNT; drop++)
        ls_store_add_drops(store, origin, drop, batch->drops[drop]);
    if (batch->drops[LS_DROP_STALLS])
        ls_store_end_overtaken_stalls(store, origin);
}

void ls_batch_free(struct ls_batch *batch) {
    if (!batch)
        return;
    for (struct ls_kept_stack *next; batch->stacks; batch->stacks = next) {
        next = batch->stacks->next;
        free(batch->stacks);
    }
    for (size_t i = 0; i < batch->copies.count; i++)
        free(batch->copies.items[i]);
    free(batch->copies.items);
    free(batch->traffic.items);
    free(batch->stalls.items);
    free(batch->jobs.items);
    free(batch->victims.items);
    free(batch->deaths.items);
    free(batch->spans.items);
    free(batch->samplings.items);
    free(batch);
}
