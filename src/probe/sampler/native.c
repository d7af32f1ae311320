#include "probe/sampler/native.h"

#include <string.h>

#include "probe/host/peek.h"

/* After this many snapshots of a stall, their size sets the pace: about a megabyte a second. */
#define FREE_SNAPSHOTS 8
#define COST_NS_PER_BYTE 5

/* Used under the watchdog's lock. */
static struct ls_stack_copy copy;
static struct ls_frames frames;

static struct ls_job_label load_label(const struct ls_job_label *label) {
    return (struct ls_job_label){LS_LOAD(label->name), LS_LOAD(label->function)};
}

static struct ls_native_moment observe(const struct ls_native *native) {
    struct ls_native_moment seen = {.moment = ls_timeline_moment(native->sampler->timeline)};
    const struct ls_jobs *jobs = native->jobs;
    if (jobs) {
        seen.moment.step += LS_LOAD(jobs->ticks);
        seen.running = load_label(&jobs->running);
        seen.queued_by = load_label(&jobs->queued_by);
    }
    return seen;
}

static void on_snapshot(void *data) {
    struct ls_native *native = data;
    native->signalled = observe(native);
}

static void add_label(enum ls_frame_kind kind, struct ls_job_label label) {
    char name[128];
    size_t size = label.name ? ls_peek((uintptr_t)label.name, name, sizeof(name)) : 0;
    struct ls_raw_frame frame = {.kind = kind,
                                 .address = (uintptr_t)label.function,
                                 .name_size = (uint16_t)strnlen(name, size)};
    if (frame.address || frame.name_size)
        ls_frames_add(&frames, &frame, name, "", NULL);
}

static void submit(struct ls_native *native, const struct ls_native_moment *seen, bool copied,
                   enum ls_thread_state state, int syscall) {
    struct ls_sampler *sampler = native->sampler;
    ls_frames_clear(&frames);
    add_label(LS_FRAME_TASK, seen->running);
    add_label(LS_FRAME_QUEUED_BY, seen->queued_by);
    uint64_t head = sampler->ring.writer.head;
    struct ls_observation observation = {
        .moment = seen->moment,
        .state = state,
        .syscall = syscall,
        .frames = ls_sample_ring_frames(&sampler->ring, &frames),
        .snapshot = copied ? ls_sample_ring_snapshot(&sampler->ring, &copy) : LS_NO_RECORD,
        .has_addresses = frames.count > 0,
    };
    if (++native->taken > FREE_SNAPSHOTS)
        sampler->cost_ns = (sampler->ring.writer.head - head) * COST_NS_PER_BYTE;
    ls_sampler_submit(sampler, &observation);
}

static void collect(struct ls_native *native) {
    if (ls_signal_collect_stack(&native->sampler->request, &copy))
        submit(native, &native->signalled, true, LS_STATE_RUNNING, -1);
}

static bool sample(void *data, const struct ls_thread_status *status) {
    struct ls_native *native = data;
    collect(native);
    if (status->state == LS_STATE_RUNNING &&
        ls_sampler_request(native->sampler, &native->sampler->request, on_snapshot, native))
        return false;

    struct ls_native_moment seen = observe(native);
    submit(native, &seen, ls_thread_copy_blocked(native->sampler->thread, status, &copy),
           status->state, status->syscall);
    return false;
}

static void settle(void *data) {
    struct ls_native *native = data;
    collect(native);
    /* When profiling, the snapshot is as good in the next stretch as in this one. */
    if (!ls_sampler_is_profiling(native->sampler))
        ls_signal_cancel_stack(&native->sampler->request);
    native->taken = 0;
}

const struct ls_engine ls_native_engine = {.sample = sample, .settle = settle};
