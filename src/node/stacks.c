/* V8 serves an interrupt at the next function entry or loop iteration, and there it can be asked
 * for an exact stack. From native code the answer comes late, in whatever runs next, and would
 * blame a bystander. So whenever the thread is seen in native code its stack is read from outside,
 * and the late answer serves only to sharpen the lines of the callers that are still there. */
#include "node/stacks.h"

#include "core/clock.h"
#include "node/node.h"
#include "node/trace.h"
#include "node/walk.h"
#include "recorder/peek.h"
#include "recorder/process.h"

enum { IDLE, ASKED, ANSWERING, ANSWERED };

/* A native call that ends within this time is too short for its answer to land far away. */
#define SHORT_CALL_NS (15 * LS_US)
/* An answer within this time is a sample wherever it lands. */
#define PROMPT_NS LS_MS
/* One that comes after this much work outside GC is never a sample. */
#define LATE_NS (4 * LS_MS)
#define MOST_PAUSES 3
/* Between the jobs of a drain there is often no frame, so the watchdog asks again. */
#define MOST_RETRIES 40
#define RETRY_WAIT_NS (300 * LS_US)
#define SNAPSHOT_EVERY_NS (25 * LS_MS)

/* V8 asks for an interrupt by setting its stack limit, near the start of the isolate, to this. */
#define INTERRUPT_LIMIT (UINT64_MAX - 1)
#define LIMIT_SEARCH_WORDS 16

/* Used under the watchdog's lock. */
static struct ls_walk_start walk_start;
static struct ls_stack_copy stack_copy;

static struct ls_moment moment_of(const struct ls_node *node) {
    struct ls_moment moment = ls_sampler_moment(node->recorder);
    if (moment.queue == LS_QUEUE_TICK)
        moment.job ^= LS_LOAD(node->stacks.async_id) << 32;
    return moment;
}

static struct ls_effort effort_of(const struct ls_node *node) {
    return (struct ls_effort){ls_clock_ns(node->recorder->thread.cpu_clock),
                              LS_LOAD(node->queues.gc_ns), ls_queues_gc_count(&node->queues)};
}

/* A pause or two can hold up an answer, and so can the sweeping after a long one. Anything more is
 * the work of code that serves none. */
static bool came_late(const struct ls_stacks *stacks) {
    const struct ls_effort *before = &stacks->at_ask, *after = &stacks->at_answer;
    uint64_t work_ns =
        ls_minus(ls_minus(after->cpu_ns, before->cpu_ns), ls_minus(after->gc_ns, before->gc_ns));
    return (work_ns > LATE_NS && !stacks->has_pause) ||
           ls_minus(after->gc_count, before->gc_count) / 2 > MOST_PAUSES;
}

static void answer(void *isolate, void *data LS_UNUSED) {
    struct ls_node *node = ls_node;
    if (!node || LS_ACQUIRE(node->stacks.request) != ASKED)
        return;
    struct ls_stacks *stacks = &node->stacks;
    LS_STORE(stacks->request, ANSWERING);
    if (node->recorder->ledger.queue == LS_QUEUE_TICK)
        LS_STORE(stacks->async_id, (uint64_t)(int64_t)ls_v8.execution_async_id(isolate));
    stacks->answered = moment_of(node);
    stacks->at_answer = effort_of(node);
    stacks->served_in = stacks->witness.needed ? ls_walk_calling(isolate) : 0;
    ls_trace_take(node, &stacks->answer);
    stacks->answer_cost_ns = ls_monotonic_ns() - stacks->answered.time_ns;
    /* Pairs with the watchdog's load in collect_answer. */
    LS_RELEASE(stacks->request, ANSWERED);
}

static void ask(struct ls_node *node) {
    struct ls_stacks *stacks = &node->stacks;
    stacks->asked = moment_of(node);

    stacks->was_native = stacks->has_pause = stacks->in_doubt = false;
    stacks->rough_position = stacks->snapshot_position = LS_NO_RECORD;
    /* Pairs with the first load in answer. */
    LS_RELEASE(stacks->request, ASKED);
    ls_v8.request_interrupt(node->isolate, answer, NULL);
    stacks->at_ask = effort_of(node);
}

/* A GC pause has no readable stack of its own, and takes the next one that is found. */
static void submit(struct ls_node *node, struct ls_observation observation) {
    struct ls_stacks *stacks = &node->stacks;
    if (stacks->has_pause) {
        stacks->has_pause = false;
        ls_sampler_submit(node->recorder, &(struct ls_observation){.moment = stacks->pause,
                                                                   .syscall = -1,
                                                                   .frames = observation.frames,
                                                                   .snapshot = LS_NO_RECORD});
    }
    ls_witness_tell(&stacks->witness, &observation);
    ls_sampler_submit(node->recorder, &observation);
}

static void submit_frames(struct ls_node *node, struct ls_moment moment, uint64_t frames) {
    submit(node, (struct ls_observation){
                     .moment = moment, .syscall = -1, .frames = frames, .snapshot = LS_NO_RECORD});
}

static bool is_draining(const struct ls_moment *moment) {
    return moment->queue == LS_QUEUE_TICK || moment->queue == LS_QUEUE_MICROTASK;
}

static void refine(struct ls_node *node) {
    struct ls_stacks *stacks = &node->stacks;
    if (stacks->rough_position != LS_NO_RECORD &&
        stacks->answered.stretch_ns == stacks->asked.stretch_ns)
        ls_sampler_return(
            node->recorder, stacks->rough_position,
            ls_sample_ring_frames(&node->recorder->sampler.ring, &stacks->answer.frames));
}

static void submit_answer(struct ls_node *node) {
    struct ls_stacks *stacks = &node->stacks;
    struct ls_sample_ring *ring = &node->recorder->sampler.ring;
    const struct ls_moment *asked = &stacks->asked, *answered = &stacks->answered;
    /* A slow answer in the same job was held up by GC, or by the scheduler. */
    bool same_job = (uint32_t)answered->job == (uint32_t)asked->job;
    if (answered->time_ns - asked->time_ns >= PROMPT_NS &&
        (answered->stretch_ns != asked->stretch_ns || !(same_job || is_draining(answered)))) {
        submit_frames(node, *asked, LS_NO_RECORD);
        return;
    }
    submit(node, (struct ls_observation){
                     .moment = *answered,
                     .syscall = -1,
                     .frames = ls_sample_ring_frames(ring, &stacks->answer.frames),
                     .snapshot = LS_NO_RECORD,
                     .answered = stacks->answer.frames.count > 0,
                     .served_by = stacks->served_in,
                 });
}

/* Returns true if the answer was no good and is worth asking for again at once. */
static bool collect_answer(struct ls_node *node, bool may_retry) {
    struct ls_stacks *stacks = &node->stacks;
    struct ls_sampler *sampler = &node->recorder->sampler;
    if (LS_ACQUIRE(stacks->request) != ANSWERED)
        return false;
    LS_STORE(stacks->request, IDLE);
    ls_signal_cancel_stack(&node->recorder->native.request);
    sampler->cost_ns = stacks->answer_cost_ns + (stacks->retries ? sampler->cost_ns : 0);
    ls_scripts_publish(&stacks->scripts, &sampler->ring, &stacks->answer.frames);

    if (stacks->in_doubt && !stacks->was_native &&
        stacks->at_answer.cpu_ns > stacks->at_ask.cpu_ns + SHORT_CALL_NS) {
        stacks->was_native = true;
        submit_frames(node, stacks->asked, stacks->rough_position);
    }
    if (stacks->was_native || came_late(stacks)) {
        refine(node);
        return false;
    }

    if (may_retry && is_draining(&stacks->answered) && !stacks->answer.has_script &&
        !stacks->has_pause && stacks->retries++ < MOST_RETRIES)
        return true;
    submit_answer(node);
    return false;
}

/* Decodes `walk_start`, which was copied while the GC count was `gc_before`. */
static bool read_rough(struct ls_node *node, uint64_t gc_before) {
    static struct ls_js_stack stack;
    ls_walk(&walk_start, &stack);
    if (gc_before % 2 || ls_queues_gc_count(&node->queues) != gc_before)
        return false;
    struct ls_stacks *stacks = &node->stacks;
    ls_scripts_publish(&stacks->scripts, &node->recorder->sampler.ring, &stack.frames);
    stacks->rough_position = ls_sample_ring_frames(&node->recorder->sampler.ring, &stack.frames);
    return true;
}

static void submit_rough(struct ls_node *node, struct ls_moment moment,
                         const struct ls_thread_status *status) {
    struct ls_stacks *stacks = &node->stacks;
    bool has_snapshot =
        stacks->snapshot_frames == stacks->rough_position && moment.queue != LS_QUEUE_GC;
    stacks->was_native = true;
    submit(node, (struct ls_observation){
                     .moment = moment,
                     .state = status->state,
                     .syscall = status->syscall,
                     .frames = stacks->rough_position,
                     .snapshot = has_snapshot ? stacks->snapshot_position : LS_NO_RECORD,
                 });
}

/* The native frames end where the JavaScript ones begin, at `frame` if that is known. */
static void keep_snapshot(struct ls_node *node, uintptr_t frame) {
    struct ls_stacks *stacks = &node->stacks;
    if (frame)
        stack_copy.size =
            LS_MIN(stack_copy.size, frame - stack_copy.snapshot.sp + 4 * sizeof(void *));
    stacks->snapshot_position = ls_sample_ring_snapshot(&node->recorder->sampler.ring, &stack_copy);
    stacks->snapshot_frames = stacks->rough_position;
    stacks->snapshot_ns = ls_monotonic_ns();
}

static void on_snapshot(void *data) {
    struct ls_node *node = data;
    node->stacks.signalled.moment = moment_of(node);
    node->stacks.signalled.gc_count = ls_queues_gc_count(&node->queues);
    node->stacks.signalled.unanswered = LS_LOAD(node->stacks.request) == ASKED;
}

static bool collect_snapshot(struct ls_node *node) {
    return ls_signal_collect_stack(&node->recorder->native.request, &stack_copy) &&
           node->stacks.signalled.unanswered && node->stacks.signalled.gc_count % 2 == 0;
}

static void request_snapshot(struct ls_node *node) {
    ls_native_request(node->recorder, &node->recorder->native.request, on_snapshot, node);
}

/* The thread is in C++, and `walk_start` holds its stack. */
static void sample_call(struct ls_node *node, const struct ls_thread_status *status,
                        struct ls_moment moment, uint64_t gc_before) {
    struct ls_stacks *stacks = &node->stacks;
    uintptr_t exit_frame = walk_start.frame;
    stacks->was_native = true;
    if (!read_rough(node, gc_before))
        return;
    if (status->state != LS_STATE_RUNNING) {
        if (ls_thread_copy_blocked(&node->recorder->thread, status, &stack_copy))
            keep_snapshot(node, exit_frame);
    } else {
        if (collect_snapshot(node))
            keep_snapshot(node, exit_frame);
        if (stacks->snapshot_position == LS_NO_RECORD ||
            moment.time_ns > stacks->snapshot_ns + SNAPSHOT_EVERY_NS)
            request_snapshot(node);
    }
    submit_rough(node, moment, status);
}

/* No answer and no exit frame: the thread is in one of V8's generated built-ins, or in native code
 * that JavaScript did not call, or it is not running at all. */
static void sample_elsewhere(struct ls_node *node, const struct ls_thread_status *status,
                             struct ls_moment moment) {
    struct ls_stacks *stacks = &node->stacks;
    const struct ls_snapshot *snapshot = &stack_copy.snapshot;
    if (status->state != LS_STATE_RUNNING) {
        stacks->rough_position = LS_NO_RECORD;
        if (ls_thread_copy_blocked(&node->recorder->thread, status, &stack_copy))
            keep_snapshot(node, 0);
        submit_rough(node, moment, status);
        return;
    }
    if (collect_snapshot(node)) {
        uint64_t gc_now = ls_queues_gc_count(&node->queues);
        stacks->rough_position = LS_NO_RECORD;
        if (ls_walk_start_at(ls_snapshot_frame_pointer(snapshot), snapshot->sp, stack_copy.bytes,
                             stack_copy.size, &walk_start) &&
            (gc_now == stacks->signalled.gc_count || ls_walk_refresh(&walk_start)))
            read_rough(node, gc_now);
        keep_snapshot(node, stacks->rough_position == LS_NO_RECORD ? 0 : walk_start.frame);
        submit_rough(node, stacks->signalled.moment, status);
    }
    request_snapshot(node);
}

static void sample_unanswered(struct ls_node *node, const struct ls_thread_status *status) {
    struct ls_stacks *stacks = &node->stacks;
    uint64_t gc_before = ls_queues_gc_count(&node->queues);
    struct ls_moment moment = moment_of(node);
    if (gc_before % 2 && stacks->rough_position != LS_NO_RECORD) {
        submit_rough(node, moment, &(struct ls_thread_status){.syscall = -1});
    } else if (gc_before % 2) {
        stacks->pause = moment;
        stacks->has_pause = true;
    } else if (ls_walk_start_in_call(node->isolate, &walk_start)) {
        if (LS_ACQUIRE(stacks->request) == ASKED)
            sample_call(node, status, moment, gc_before);
    } else {
        sample_elsewhere(node, status, moment);
    }
}

static bool answer_comes_soon(const struct ls_stacks *stacks) {
    for (uint64_t deadline = ls_monotonic_ns() + SHORT_CALL_NS; ls_monotonic_ns() < deadline;) {
        if (LS_ACQUIRE(stacks->request) != ASKED)
            return true;
    }
    return false;
}

static bool begin_sample(struct ls_node *node, const struct ls_thread_status *status) {
    struct ls_stacks *stacks = &node->stacks;
    if (status->state == LS_STATE_RUNNING)
        ls_witness_step(node, &stack_copy, &walk_start);
    uint64_t gc_before = ls_queues_gc_count(&node->queues);
    bool in_call = gc_before % 2 == 0 && ls_walk_start_in_call(node->isolate, &walk_start);
    stacks->retries = 0;

    ask(node);

    if (gc_before % 2) {
        stacks->pause = stacks->asked;
        stacks->has_pause = true;
        return false;
    }
    if (in_call && status->state != LS_STATE_RUNNING) {
        sample_call(node, status, stacks->asked, gc_before);
        return false;
    }
    /* The thread may only have been off the CPU, so its CPU time until the answer decides. */
    if (in_call && !answer_comes_soon(stacks))
        stacks->in_doubt = read_rough(node, gc_before);
    return is_draining(&stacks->asked);
}

bool ls_stacks_sample(struct ls_recorder *recorder, const struct ls_thread_status *status) {
    struct ls_node *node = recorder->data;
    struct ls_stacks *stacks = &node->stacks;
    if (collect_answer(node, !status)) {
        ask(node);
        return true;
    }
    uint32_t request = LS_ACQUIRE(stacks->request);
    if (!status)
        return request != IDLE && ls_monotonic_ns() - stacks->asked.time_ns < RETRY_WAIT_NS;
    if (request == IDLE)
        return begin_sample(node, status);
    if (request == ASKED)
        sample_unanswered(node, status);
    return false;
}

void ls_stacks_settle(struct ls_recorder *recorder) {
    struct ls_node *node = recorder->data;
    collect_answer(node, false);
    if (node->stacks.in_doubt && !node->stacks.was_native && LS_LOAD(node->stacks.request) != IDLE)
        submit_frames(node, node->stacks.asked, node->stacks.rough_position);
    node->stacks.in_doubt = false;
    ls_witness_reset(&node->stacks.witness);
    if (node->stacks.has_pause)
        submit_frames(node, node->stacks.pause, LS_NO_RECORD);
    node->stacks.rough_position = LS_NO_RECORD;
}

/* While a debugger holds the thread, V8 puts interrupts off and leaves the stack limit alone. */
bool ls_stacks_is_paused(const struct ls_recorder *recorder) {
    const struct ls_node *node = recorder->data;
    const uint64_t *words = node->isolate;
    size_t index = LS_LOAD(node->stacks.limit_index);
    return index && LS_ACQUIRE(node->stacks.request) == ASKED &&
           ls_queues_gc_count(&node->queues) % 2 == 0 &&
           LS_LOAD(words[index - 1]) != INTERRUPT_LIMIT;
}

void ls_stacks_init(struct ls_node *node, const char *caller) {
    if (!ls_process_wants(LS_PART_STACKS))
        return;
    if (!ls_walk_calibrate(node->isolate, caller) && ls_peek_works())
        ls_recorder_give_up(node->recorder, 0, LS_GAP_HEAP_FAILED);
    node->stacks.witness.needed = ls_v8.major >= 12;
    const uint64_t *words = node->isolate;
    ls_v8.request_interrupt(node->isolate, answer, NULL);
    for (size_t i = LIMIT_SEARCH_WORDS; i-- > 0;) {
        if (LS_LOAD(words[i]) == INTERRUPT_LIMIT)
            LS_STORE(node->stacks.limit_index, i + 1);
    }
}
