/* V8 serves an interrupt at the next function entry or loop iteration, and there it can be asked
 * for an exact stack. From native code the answer comes late, in whatever runs next, and would
 * blame a bystander. So whenever the thread is seen in native code its stack is read from outside,
 * and the late answer serves only to sharpen the lines of the callers that are still there. */
#include "probe/node/stacks.h"

#include <errno.h>

#include "core/clock.h"
#include "probe/host/peek.h"
#include "probe/host/process.h"
#include "probe/node/outside.h"
#include "probe/node/trace.h"

enum { IDLE, ASKED, ANSWERING, ANSWERED };

/* A native call that ends within this time is too short for its answer to land far away. */
#define SHORT_CALL_NS (15 * LS_US)
/* An answer within this time is a sample wherever it lands. */
#define PROMPT_NS LS_MS
/* One that comes after this much work outside GC is never a sample. */
#define LATE_NS (4 * LS_MS)
#define MOST_PAUSES 3
/* Between the jobs of a drain there is often no frame, so the watchdog asks again. */
#define MOST_RETRIES 20
#define RETRY_WAIT_NS (300 * LS_US)
#define SNAPSHOT_EVERY_NS (25 * LS_MS)

/* V8 asks for an interrupt by setting its stack limit, near the start of the isolate, to this. */
#define INTERRUPT_LIMIT (UINT64_MAX - 1)
#define LIMIT_SEARCH_WORDS 16

/* From this version of V8, optimized loops may serve no interrupts. */
#define UNCHECKED_LOOPS_V8 12

/* This thread's, or NULL: V8 can serve an interrupt after the Environment has ended. */
static LS_THREAD_LOCAL struct ls_stacks *current;

/* Used under the watchdog's lock. */
static struct ls_walk walk_start;
static struct ls_stack_copy stack_copy;
static struct ls_surroundings scratch;

static struct ls_moment moment_of(const struct ls_stacks *stacks) {
    struct ls_moment moment = ls_timeline_moment(stacks->sampler->timeline);
    if (moment.queue == LS_QUEUE_TICK)
        moment.step ^= LS_LOAD(stacks->async_id) << 32;
    return moment;
}

static struct ls_effort effort_of(const struct ls_stacks *stacks) {
    return (struct ls_effort){ls_clock_ns(stacks->sampler->thread->cpu_clock),
                              LS_LOAD(stacks->queues->gc_ns), ls_queues_gc_count(stacks->queues)};
}

/* V8 serves our interrupt at the next function entry or loop edge. If the thread was inside
 * JSON.parse, that is after the call has returned, and the stack shows whatever ran next. So a
 * stack that arrives after more than LATE_NS of work is dropped. GC also delays the interrupt but
 * leaves the stack as it was, so its time does not count, nor does the sweeping that follows a
 * pause that we saw. Many pauses, though, mean that native code went on allocating in between. */
static bool came_late(const struct ls_stacks *stacks) {
    const struct ls_effort *before = &stacks->at_ask, *after = &stacks->at_answer;
    uint64_t work_ns =
        ls_minus(ls_minus(after->cpu_ns, before->cpu_ns), ls_minus(after->gc_ns, before->gc_ns));
    return (work_ns > LATE_NS && !stacks->has_pause) ||
           ls_minus(after->gc_count, before->gc_count) / 2 > MOST_PAUSES;
}

static void answer(void *isolate, void *data LS_UNUSED) {
    struct ls_stacks *stacks = current;
    if (!stacks || isolate != stacks->node.isolate || LS_ACQUIRE(stacks->request) != ASKED)
        return;
    LS_STORE(stacks->request, ANSWERING);
    if (ls_timeline_queue(stacks->sampler->timeline) == LS_QUEUE_TICK)
        LS_STORE(stacks->async_id, (uint64_t)(int64_t)ls_v8.execution_async_id(isolate));
    stacks->answered = moment_of(stacks);
    stacks->at_answer = effort_of(stacks);
    int saved_errno = errno;
    struct ls_walk *walk = &stacks->answer_walk;
    bool in_regexp = ls_outside_start_in_call(isolate, walk) && ls_walk_is_in_regexp(walk);
    ls_trace_take(&stacks->node, in_regexp, &stacks->answer);
    /* Again, since V8 may have collected garbage to make room for the trace. */
    walk = ls_outside_start_in_call(isolate, walk) ? walk : NULL;
    stacks->served_in = walk && ls_v8.major >= UNCHECKED_LOOPS_V8 ? ls_walk_innermost(walk) : 0;
    ls_surroundings_read(stacks->queues, walk, &stacks->answer_scratch, &stacks->answer,
                         &stacks->answer_request);
    errno = saved_errno;
    stacks->answer_cost_ns = ls_monotonic_ns() - stacks->answered.time_ns;
    /* Pairs with the watchdog's load in collect_answer. */
    LS_RELEASE(stacks->request, ANSWERED);
}

static void ask(struct ls_stacks *stacks) {
    stacks->asked = moment_of(stacks);

    stacks->was_native = stacks->has_pause = stacks->in_doubt = false;
    stacks->rough_position = stacks->snapshot_position = LS_NO_RECORD;
    stacks->rough_request = 0;
    /* Pairs with the first load in answer. */
    LS_RELEASE(stacks->request, ASKED);
    ls_v8.request_interrupt(stacks->node.isolate, answer, NULL);
    stacks->at_ask = effort_of(stacks);
}

/* A GC pause has no readable stack of its own, and takes the next one that is found. */
static void submit(struct ls_stacks *stacks, struct ls_observation observation) {
    if (stacks->has_pause) {
        stacks->has_pause = false;
        ls_sampler_submit(
            stacks->sampler,
            &(struct ls_observation){
                .moment = stacks->pause,
                .syscall = -1,
                .frames = observation.frames,
                .request = stacks->pause.job == observation.moment.job ? observation.request : 0,
                .snapshot = LS_NO_RECORD});
    }
    ls_sighting_tell(&stacks->sighting, &observation);
    ls_sampler_submit(stacks->sampler, &observation);
}

static void submit_frames(struct ls_stacks *stacks, struct ls_moment moment, uint64_t frames,
                          uint64_t request) {
    submit(stacks, (struct ls_observation){.moment = moment,
                                           .syscall = -1,
                                           .frames = frames,
                                           .snapshot = LS_NO_RECORD,
                                           .request = request});
}

static uint64_t learn(struct ls_stacks *stacks, const struct ls_request_facts *request) {
    ls_served_learn(&stacks->sampler->served, request);
    return request->id;
}

static bool is_draining(const struct ls_moment *moment) {
    return moment->queue == LS_QUEUE_TICK || moment->queue == LS_QUEUE_MICROTASK;
}

static void refine(struct ls_stacks *stacks) {
    if (stacks->rough_position != LS_NO_RECORD &&
        stacks->answered.stretch_ns == stacks->asked.stretch_ns)
        ls_sampler_return(stacks->sampler, stacks->rough_position,
                          ls_sample_ring_frames(&stacks->sampler->ring, &stacks->answer.frames));
}

static bool is_in_answered_drain(const struct ls_stacks *stacks) {
    struct ls_moment now = moment_of(stacks);
    return stacks->answered.queue == LS_QUEUE_MICROTASK && now.queue == LS_QUEUE_MICROTASK &&
           now.job == stacks->answered.job;
}

/* From V8 12 a short async function, once optimized, serves no interrupts, so every answer comes
 * from between two of its jobs. The job itself tells whose it is, though not at which line. */
static bool submit_job(struct ls_stacks *stacks) {
    static struct ls_js_stack stack;
    uint64_t gc_before = ls_queues_gc_count(stacks->queues);
    if (stacks->answer.has_script || gc_before % 2 || !is_in_answered_drain(stacks))
        return false;
    ls_outside_read_job(stacks->node.isolate, &stack);
    if (!stack.has_script || ls_queues_gc_count(stacks->queues) != gc_before ||
        !is_in_answered_drain(stacks))
        return false;
    ls_scripts_publish(&stacks->scripts, &stacks->sampler->ring, &stack.frames);
    submit_frames(stacks, stacks->answered,
                  ls_sample_ring_frames(&stacks->sampler->ring, &stack.frames),
                  learn(stacks, &stacks->answer_request));
    return true;
}

static void submit_answer(struct ls_stacks *stacks) {
    struct ls_sample_ring *ring = &stacks->sampler->ring;
    const struct ls_moment *asked = &stacks->asked, *answered = &stacks->answered;
    /* A slow answer that comes in the same job was only held up, by GC or by the scheduler, and one
     * job of a drain is as good a sample as the next. In any other callback it would blame a
     * bystander. */
    bool same_job = (uint32_t)answered->step == (uint32_t)asked->step;
    if (answered->time_ns - asked->time_ns >= PROMPT_NS &&
        (answered->stretch_ns != asked->stretch_ns || !(same_job || is_draining(answered)))) {
        submit_frames(stacks, *asked, LS_NO_RECORD, 0);
        return;
    }
    submit(stacks, (struct ls_observation){
                       .moment = *answered,
                       .syscall = -1,
                       .frames = ls_sample_ring_frames(ring, &stacks->answer.frames),
                       .snapshot = LS_NO_RECORD,
                       .answered = stacks->answer.frames.count > 0,
                       .served_by = stacks->served_in,
                       .request = learn(stacks, &stacks->answer_request),
                   });
}

/* Returns true if the answer was no good and is worth asking for again at once. */
static bool collect_answer(struct ls_stacks *stacks, bool may_retry) {
    struct ls_sampler *sampler = stacks->sampler;
    if (LS_ACQUIRE(stacks->request) != ANSWERED)
        return false;
    LS_STORE(stacks->request, IDLE);
    ls_signal_cancel_stack(&stacks->sampler->request);
    sampler->cost_ns = stacks->answer_cost_ns + (stacks->retries ? sampler->cost_ns : 0);
    ls_scripts_publish(&stacks->scripts, &sampler->ring, &stacks->answer.frames);

    if (stacks->in_doubt && !stacks->was_native &&
        stacks->at_answer.cpu_ns > stacks->at_ask.cpu_ns + SHORT_CALL_NS) {
        stacks->was_native = true;
        submit_frames(stacks, stacks->asked, stacks->rough_position, stacks->rough_request);
    }
    if (stacks->was_native || came_late(stacks)) {
        refine(stacks);
        return false;
    }

    if (may_retry && is_draining(&stacks->answered) && !stacks->answer.has_script &&
        !stacks->has_pause && stacks->retries++ < MOST_RETRIES)
        return true;
    if (!submit_job(stacks))
        submit_answer(stacks);
    return false;
}

/* The upper half of a step changes when an interrupt is answered, though the tick may be the same.
 */
static bool is_same_step(struct ls_moment a, struct ls_moment b) {
    return a.stretch_ns == b.stretch_ns && (uint32_t)a.step == (uint32_t)b.step &&
           a.queue == b.queue;
}

/* Decodes `walk_start`, which was copied after `moment`, while the GC count was `gc_before`. */
static bool read_rough(struct ls_stacks *stacks, struct ls_moment moment, uint64_t gc_before) {
    static struct ls_js_stack stack;
    static struct ls_walk walk;
    struct ls_request_facts request;
    walk = walk_start;
    ls_outside_read(&walk_start, &stack);
    size_t size = stack.frames.size, count = stack.frames.count;
    ls_surroundings_read(stacks->queues, &walk, &scratch, &stack, &request);
    if (gc_before % 2 || ls_queues_gc_count(stacks->queues) != gc_before)
        return false;
    /* The stack is a copy, but its surroundings are as they are now. */
    if (!is_same_step(moment, moment_of(stacks))) {
        stack.frames.size = size;
        stack.frames.count = count;
        request.id = 0;
    }
    stacks->rough_request = learn(stacks, &request);
    ls_scripts_publish(&stacks->scripts, &stacks->sampler->ring, &stack.frames);
    stacks->rough_position = ls_sample_ring_frames(&stacks->sampler->ring, &stack.frames);
    return true;
}

static void submit_rough(struct ls_stacks *stacks, struct ls_moment moment,
                         const struct ls_thread_status *status) {
    bool has_snapshot =
        stacks->snapshot_frames == stacks->rough_position && moment.queue != LS_QUEUE_GC;
    stacks->was_native = true;
    submit(stacks,
           (struct ls_observation){
               .moment = moment,
               .state = status->state,
               .syscall = status->syscall,
               .frames = stacks->rough_position,
               .request = stacks->rough_position == LS_NO_RECORD ? 0 : stacks->rough_request,
               .snapshot = has_snapshot ? stacks->snapshot_position : LS_NO_RECORD,
           });
}

/* The native frames end where the JavaScript ones begin, at `frame` if that is known. */
static void keep_snapshot(struct ls_stacks *stacks, uintptr_t frame) {
    if (frame)
        stack_copy.size =
            LS_MIN(stack_copy.size, frame - stack_copy.snapshot.sp + 4 * sizeof(void *));
    stacks->snapshot_position = ls_sample_ring_snapshot(&stacks->sampler->ring, &stack_copy);
    stacks->snapshot_frames = stacks->rough_position;
    stacks->snapshot_ns = ls_monotonic_ns();
}

static void on_snapshot(void *data) {
    struct ls_stacks *stacks = data;
    stacks->signalled.moment = moment_of(stacks);
    stacks->signalled.gc_count = ls_queues_gc_count(stacks->queues);
    stacks->signalled.unanswered = LS_LOAD(stacks->request) == ASKED;
}

static bool collect_snapshot(struct ls_stacks *stacks) {
    return ls_signal_collect_stack(&stacks->sampler->request, &stack_copy) &&
           stacks->signalled.unanswered && stacks->signalled.gc_count % 2 == 0;
}

static void request_snapshot(struct ls_stacks *stacks) {
    ls_sampler_request(stacks->sampler, &stacks->sampler->request, on_snapshot, stacks);
}

/* The thread is in C++, and `walk_start` holds its stack. */
static void sample_call(struct ls_stacks *stacks, const struct ls_thread_status *status,
                        struct ls_moment moment, uint64_t gc_before) {
    uintptr_t exit_frame = walk_start.frame;
    stacks->was_native = true;
    if (!read_rough(stacks, moment, gc_before))
        return;
    if (status->state != LS_STATE_RUNNING) {
        if (ls_thread_copy_blocked(stacks->sampler->thread, status, &stack_copy))
            keep_snapshot(stacks, exit_frame);
    } else {
        if (collect_snapshot(stacks))
            keep_snapshot(stacks, exit_frame);
        if (stacks->snapshot_position == LS_NO_RECORD ||
            moment.time_ns > stacks->snapshot_ns + SNAPSHOT_EVERY_NS)
            request_snapshot(stacks);
    }
    submit_rough(stacks, moment, status);
}

/* No answer and no exit frame: the thread is in one of V8's generated built-ins, or in native code
 * that JavaScript did not call, or it is not running at all. */
static void sample_elsewhere(struct ls_stacks *stacks, const struct ls_thread_status *status,
                             struct ls_moment moment) {
    if (status->state != LS_STATE_RUNNING) {
        stacks->rough_position = LS_NO_RECORD;
        if (ls_thread_copy_blocked(stacks->sampler->thread, status, &stack_copy))
            keep_snapshot(stacks, 0);
        submit_rough(stacks, moment, status);
        return;
    }
    if (collect_snapshot(stacks)) {
        uint64_t gc_now = ls_queues_gc_count(stacks->queues);
        stacks->rough_position = LS_NO_RECORD;
        if (ls_outside_start_in_copy(&stack_copy, &walk_start) &&
            (gc_now == stacks->signalled.gc_count || ls_walk_refresh(&walk_start)))
            read_rough(stacks, stacks->signalled.moment, gc_now);
        keep_snapshot(stacks, stacks->rough_position == LS_NO_RECORD ? 0 : walk_start.frame);
        submit_rough(stacks, stacks->signalled.moment, status);
    }
    request_snapshot(stacks);
}

static void sample_unanswered(struct ls_stacks *stacks, const struct ls_thread_status *status) {
    uint64_t gc_before = ls_queues_gc_count(stacks->queues);
    struct ls_moment moment = moment_of(stacks);
    if (gc_before % 2 && stacks->rough_position != LS_NO_RECORD) {
        submit_rough(stacks, moment, &(struct ls_thread_status){.syscall = -1});
    } else if (gc_before % 2) {
        stacks->pause = moment;
        stacks->has_pause = true;
    } else if (ls_outside_start_in_call(stacks->node.isolate, &walk_start)) {
        if (LS_ACQUIRE(stacks->request) == ASKED)
            sample_call(stacks, status, moment, gc_before);
    } else {
        sample_elsewhere(stacks, status, moment);
    }
}

static bool answer_comes_soon(const struct ls_stacks *stacks) {
    for (uint64_t deadline = ls_monotonic_ns() + SHORT_CALL_NS; ls_monotonic_ns() < deadline;) {
        if (LS_ACQUIRE(stacks->request) != ASKED)
            return true;
    }
    return false;
}

static bool begin_sample(struct ls_stacks *stacks, const struct ls_thread_status *status) {
    if (status->state == LS_STATE_RUNNING && ls_v8.major >= UNCHECKED_LOOPS_V8)
        ls_sighting_step(&stacks->sighting, stacks->sampler, &stack_copy, &walk_start);
    uint64_t gc_before = ls_queues_gc_count(stacks->queues);
    struct ls_moment before = moment_of(stacks);
    bool in_call =
        gc_before % 2 == 0 && ls_outside_start_in_call(stacks->node.isolate, &walk_start);
    stacks->retries = 0;

    ask(stacks);

    if (gc_before % 2) {
        stacks->pause = stacks->asked;
        stacks->has_pause = true;
        return false;
    }
    if (in_call && status->state != LS_STATE_RUNNING) {
        sample_call(stacks, status, before, gc_before);
        return false;
    }
    /* No answer from a thread in a native call can mean a long call, or a short one on a thread
     * that has just lost its CPU. So the stack is read now, and the CPU time until the answer
     * decides. */
    if (in_call && !answer_comes_soon(stacks))
        stacks->in_doubt = read_rough(stacks, before, gc_before);
    return is_draining(&stacks->asked);
}

static bool sample(void *data, const struct ls_thread_status *status) {
    struct ls_stacks *stacks = data;
    if (collect_answer(stacks, !status)) {
        ask(stacks);
        return true;
    }
    uint32_t request = LS_ACQUIRE(stacks->request);
    if (!status)
        return request != IDLE && ls_monotonic_ns() - stacks->asked.time_ns < RETRY_WAIT_NS;
    ls_requests_explain(stacks->queues->requests);
    if (request == IDLE)
        return begin_sample(stacks, status);
    if (request == ASKED)
        sample_unanswered(stacks, status);
    return false;
}

static void settle(void *data) {
    struct ls_stacks *stacks = data;
    collect_answer(stacks, false);
    if (stacks->in_doubt && !stacks->was_native && LS_LOAD(stacks->request) != IDLE)
        submit_frames(stacks, stacks->asked, stacks->rough_position, stacks->rough_request);
    stacks->in_doubt = false;
    ls_sighting_reset(&stacks->sighting);
    if (stacks->has_pause)
        submit_frames(stacks, stacks->pause, LS_NO_RECORD, 0);
    stacks->rough_position = LS_NO_RECORD;
}

/* While a debugger holds the thread, V8 puts interrupts off and leaves the stack limit alone. */
static bool is_paused(void *data) {
    const struct ls_stacks *stacks = data;
    const uint64_t *words = stacks->node.isolate;
    size_t index = LS_LOAD(stacks->limit_index);
    return index && LS_ACQUIRE(stacks->request) == ASKED &&
           ls_queues_gc_count(stacks->queues) % 2 == 0 &&
           LS_LOAD(words[index - 1]) != INTERRUPT_LIMIT;
}

const struct ls_engine ls_stacks_engine = {sample, settle, is_paused};

void ls_stacks_stop(const struct ls_stacks *stacks) {
    if (current == stacks)
        current = NULL;
}

void ls_stacks_init(struct ls_stacks *stacks, struct ls_environment environment,
                    struct ls_sampler *sampler, const struct ls_queues *queues,
                    const char *caller) {
    current = stacks;
    stacks->node = environment;
    stacks->sampler = sampler;
    stacks->scripts.heap = &ls_outside.heap;
    stacks->queues = stacks->sighting.queues = queues;
    stacks->rough_position = stacks->snapshot_position = LS_NO_RECORD;
    if (!ls_process_wants(LS_PART_STACKS))
        return;
    if (!ls_outside_calibrate(stacks->node.isolate, caller) && ls_peek_works())
        ls_timeline_give_up(sampler->timeline, 0, LS_GAP_HEAP_FAILED);
    const uint64_t *words = stacks->node.isolate;
    ls_v8.request_interrupt(stacks->node.isolate, answer, NULL);
    for (size_t i = LIMIT_SEARCH_WORDS; i-- > 0;) {
        if (LS_LOAD(words[i]) == INTERRUPT_LIMIT)
            LS_STORE(stacks->limit_index, i + 1);
    }
}
