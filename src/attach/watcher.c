#include "attach/watcher.h"

#include <errno.h>
#include <stdio.h>

#include "attach/proc.h"
#include "attach/stretch.h"
#include "core/clock.h"
#include "core/user-file.h"
#include "probe/ledger/stall.h"
#include "probe/node/scripts.h"
#include "probe/spool/segment-file.h"
#include "symbols/symbols.h"

/* Fractions of the threshold: how often to look, which is also the error of a stall's length; and
 * how long to wait before stopping the thread for a sample. */
#define PERIOD_PARTS 10
#define PATIENCE_PARTS 2
#define SHORTEST_PERIOD_NS LS_MS
#define LONGEST_PERIOD_NS (50 * LS_MS)
/* A long stall is sampled, and written as open, at this fraction of the time that it was watched.
 */
#define AGE_PARTS 20
#define LONGEST_GAP_NS (250 * LS_MS)

struct ls_watcher {
    const struct ls_watcher_options *options;
    struct ls_loop_site site;
    struct ls_segment *segment;
    struct ls_sample_ring ring;
    struct ls_sent_scripts scripts;
    char maps_path[32];

    uint64_t looked_ns, progress;
    uint64_t
        resting_turns; /* The thread's count when it was found in Atomics.wait, plus 1; or 0. */
    struct ls_stretch stretch;
    uint64_t due_ns; /* Of the next sample. */
    bool is_published, has_gone;

    struct ls_thread_sighting sighting;
    unsigned phases[LS_PHASE_COUNT], queues[LS_QUEUE_COUNT], states[LS_STATE_PAUSED + 1];
    size_t pause_count;
    uint64_t pauses_ns[32];
};

uint64_t ls_watcher_period_ns(uint64_t threshold_ns) {
    return LS_MIN(LS_MAX(threshold_ns / PERIOD_PARTS, SHORTEST_PERIOD_NS), LONGEST_PERIOD_NS);
}

const struct ls_loop_site *ls_watcher_site(const struct ls_watcher *watcher) {
    return &watcher->site;
}

static bool is_waiting(const struct ls_watcher *watcher, const struct ls_thread_status *status,
                       const struct ls_loop_reading *reading) {
    return status->state == LS_STATE_BLOCKED &&
           (ls_call_is_poll(status->syscall, status->arguments[0], reading->poll_fd) ||
            watcher->resting_turns == status->times.turns + 1);
}

/* The collector reads what the stacks name with the rights of the segment's owner. */
static struct ls_segment *create_segment(const struct ls_subject *subject,
                                         const struct ls_identity *identity) {
    struct ls_rights rights;
    ls_rights_lower(&rights, subject->owner, subject->group);
    struct ls_segment *segment = ls_segment_create(identity);
    int cause = errno;
    ls_rights_restore(&rights);
    errno = cause;
    return segment;
}

struct ls_watcher *ls_watcher_open(const struct ls_watcher_options *options,
                                   const struct ls_loop_site *site) {
    const struct ls_subject *subject = options->subject;
    struct ls_watcher *watcher = calloc(1, sizeof(*watcher));
    if (!watcher)
        return NULL;
    watcher->options = options;
    watcher->site = *site;
    watcher->sighting.tid = (uint32_t)site->tid;

    /* A stall that is under way began when the loop last read the clock. */
    struct ls_thread_status status;
    struct ls_loop_reading reading = {0};
    uint64_t now = ls_monotonic_ns(), start_ns = now,
             age_ns = ls_minus(ls_wall_ns(), subject->born_wall_ns);
    if (ls_proc_examine(subject->tasks, site->tid, &status) &&
        ls_loop_read(subject, site, &reading) && !is_waiting(watcher, &status, &reading)) {
        start_ns = LS_MAX(LS_MIN(reading.time_ns, now), ls_minus(now, age_ns));
        ls_stretch_begin(&watcher->stretch, start_ns, now, &status);
    }
    watcher->looked_ns = now;
    watcher->progress = reading.progress;

    struct ls_identity identity = options->identity;
    identity.tid = (uint32_t)site->tid;
    identity.thread = site->tid == subject->pid ? LS_THREAD_MAIN : LS_THREAD_WORKER;
    identity.start_ns = start_ns;
    identity.start_wall_ns = ls_wall_ns() - (now - start_ns);
    if (!(watcher->segment = create_segment(subject, &identity))) {
        free(watcher);
        return NULL;
    }
    struct ls_status *header = &watcher->segment->status;
    watcher->segment->activity.phase = start_ns < now ? LS_PHASE_POLL : LS_PHASE_WAIT;
    header->measures = LS_MEASURES_FROM_OUTSIDE | LS_MEASURES_STACKS;
    snprintf(header->note, sizeof(header->note), "%s", options->note);
    ls_sample_ring_init(&watcher->ring, watcher->segment);
    snprintf(watcher->maps_path, sizeof(watcher->maps_path), "%s/maps", subject->path);
    watcher->ring.maps_path = watcher->maps_path;
    watcher->scripts.heap = ls_glimpser_heap(options->glimpser);
    return watcher;
}

/* The time since the last look goes where that look found the loop. */
static void book(struct ls_watcher *watcher, uint64_t now, bool waits) {
    struct ls_activity *activity = &watcher->segment->activity;
    activity->time_ns[activity->phase][LS_QUEUE_CALLBACK] += now - activity->since_ns;
    activity->since_ns = now;
    activity->phase = waits ? LS_PHASE_WAIT : LS_PHASE_POLL;
    LS_STORE(watcher->segment->status.seen_ns, now);
    watcher->looked_ns = now;
}

static uint64_t stall_id(const struct ls_watcher *watcher) {
    return ls_stall_id(watcher->segment, LS_STALL_BUSY, watcher->stretch.start_ns);
}

/* Outside its loop, a thread that runs no script may be doing anything, with no event waiting. */
static void publish(struct ls_watcher *watcher, uint64_t end_ns, enum ls_stall_state state) {
    const struct ls_stretch *stretch = &watcher->stretch;
    bool is_elsewhere = stretch->top_step.phase >= LS_PHASE_OUTSIDE && !stretch->has_scripts;
    if (!stretch->start_ns ||
        end_ns - stretch->start_ns < watcher->options->identity.threshold_ns ||
        (is_elsewhere && !watcher->is_published))
        return;
    struct ls_stall stall = ls_stretch_describe(stretch, end_ns, state);
    stall.id = stall_id(watcher);
    ls_ring_write(&watcher->ring.writer, LS_RECORD_STALL, &stall, sizeof(stall));
    watcher->is_published = true;
}

static void count(struct ls_watcher *watcher, const struct ls_glimpse *glimpse) {
    watcher->sighting.samples++;
    if (glimpse->phase >= 0)
        watcher->phases[glimpse->phase]++;
    watcher->queues[glimpse->queue]++;
    watcher->states[glimpse->status.state]++;
    if (glimpse->status.syscall >= 0)
        watcher->sighting.syscall = ls_syscall_name(glimpse->status.syscall);
    if (glimpse->paused_ns && watcher->pause_count < LS_COUNTOF(watcher->pauses_ns))
        watcher->pauses_ns[watcher->pause_count++] = glimpse->paused_ns;
}

static void write_sample(struct ls_watcher *watcher, struct ls_glimpse *glimpse,
                         struct ls_sample sample) {
    struct ls_sample_ring *ring = &watcher->ring;
    if (watcher->scripts.heap)
        ls_scripts_publish(&watcher->scripts, ring, &glimpse->scripts.frames);
    sample.frames = ls_sample_ring_frames(ring, &glimpse->scripts.frames);
    sample.snapshot =
        glimpse->native.size ? ls_sample_ring_snapshot(ring, &glimpse->native) : LS_NO_RECORD;
    sample.maps = ls_sample_ring_maps(ring);
    sample.target =
        ls_sample_ring_share(ring, LS_RECORD_TARGET, &glimpse->call, glimpse->call_size);
    sample.later = sample.request = LS_NO_RECORD;
    sample.queue = glimpse->queue;
    sample.state = glimpse->status.state;
    sample.syscall = glimpse->status.syscall;
    ls_ring_write(&ring->writer, LS_RECORD_SAMPLE, &sample, sizeof(sample));
    sample.stall_id = 0;
    if (watcher->options->samples_all_work)
        ls_ring_write(&ring->writer, LS_RECORD_SAMPLE, &sample, sizeof(sample));
}

static void sample(struct ls_watcher *watcher, uint64_t now, uint64_t gap_ns) {
    const struct ls_watcher_options *options = watcher->options;
    uint32_t *measures = &watcher->segment->status.measures;
    struct ls_loop_reading reading;
    struct ls_glimpse *glimpse = ls_glimpse_take(options->glimpser, &watcher->site);
    if (!glimpse || !ls_loop_read(options->subject, &watcher->site, &reading))
        return;
    if (glimpse->is_resting) {
        watcher->resting_turns = glimpse->status.times.turns + 1;
        publish(watcher, watcher->is_published ? now : watcher->stretch.start_ns, LS_STALL_ENDED);
        watcher->stretch.start_ns = 0;
        return;
    }
    /* A loop that has turned meanwhile gives a sample of its work, but not of this stretch. */
    bool has_turned = reading.progress != watcher->progress;
    if (is_waiting(watcher, &glimpse->status, &reading) ||
        (has_turned && !options->samples_all_work) ||
        (glimpse->phase < 0 && *measures & LS_MEASURES_STALL_PHASES))
        return;
    *measures |= glimpse->phase < 0 ? 0 : LS_MEASURES_STALL_PHASES;
    unsigned phase = glimpse->phase < 0 ? LS_PHASE_POLL : (unsigned)glimpse->phase;
    count(watcher, glimpse);
    uint64_t weight_ns =
        has_turned ? gap_ns : ls_stretch_add(&watcher->stretch, now, 2 * gap_ns, glimpse, phase);
    write_sample(
        watcher, glimpse,
        (struct ls_sample){has_turned ? 0 : stall_id(watcher), now, weight_ns, .phase = phase});
}

static void follow_stretch(struct ls_watcher *watcher, uint64_t now) {
    const struct ls_stretch *stretch = &watcher->stretch;
    uint64_t threshold_ns = watcher->options->identity.threshold_ns;
    if (now < watcher->due_ns || (!watcher->options->samples_all_work &&
                                  now - stretch->start_ns < threshold_ns / PATIENCE_PARTS))
        return;
    uint64_t period_ns = ls_watcher_period_ns(threshold_ns);
    uint64_t gap_ns =
        LS_MAX(period_ns, LS_MIN((now - stretch->first_ns) / AGE_PARTS, LONGEST_GAP_NS));
    watcher->due_ns = now + gap_ns - period_ns / 2;
    sample(watcher, now, gap_ns);
    publish(watcher, now, LS_STALL_OPEN);
}

bool ls_watcher_look(struct ls_watcher *watcher) {
    const struct ls_subject *subject = watcher->options->subject;
    struct ls_stretch *stretch = &watcher->stretch;
    struct ls_thread_status status;
    struct ls_loop_reading reading;
    uint64_t now = ls_monotonic_ns(), before_ns = watcher->looked_ns;
    if (!ls_proc_examine(subject->tasks, watcher->site.tid, &status) ||
        !ls_loop_read(subject, &watcher->site, &reading)) {
        watcher->has_gone = true;
        return false;
    }
    bool waits = is_waiting(watcher, &status, &reading);
    if (waits || reading.progress != watcher->progress || !stretch->start_ns) {
        /* If this look came late, the stall is not made to last for as long. */
        uint64_t end_ns =
            before_ns +
            LS_MIN(now - before_ns, ls_watcher_period_ns(watcher->options->identity.threshold_ns)) /
                2;
        publish(watcher, end_ns, LS_STALL_ENDED);
        uint64_t start_ns =
            watcher->resting_turns
                ? now
                : LS_MAX(LS_MIN(reading.time_ns, now), watcher->is_published ? end_ns : before_ns);
        ls_stretch_begin(stretch, waits ? 0 : start_ns, now, &status);
        watcher->is_published = false;
        watcher->due_ns = 0;
        watcher->resting_turns = waits ? watcher->resting_turns : 0;
    } else {
        ls_stretch_look(stretch, now, &status,
                        ls_proc_stat(subject->tasks, watcher->site.tid).state == 'T');
    }
    watcher->progress = reading.progress;
    if (!waits)
        follow_stretch(watcher, now);
    book(watcher, now, !stretch->start_ns);
    watcher->sighting.looks++;
    watcher->sighting.busy_looks += stretch->start_ns != 0;
    return true;
}

static int commonest(const unsigned *counts, size_t size) {
    int best = -1;
    for (size_t i = 0; i < size; i++)
        best = counts[i] > (best < 0 ? 0 : counts[best]) ? (int)i : best;
    return best;
}

struct ls_thread_sighting ls_watcher_sighting(const struct ls_watcher *watcher) {
    struct ls_thread_sighting sighting = watcher->sighting;
    uint64_t pauses_ns[LS_COUNTOF(watcher->pauses_ns)], start_ns = watcher->stretch.start_ns;
    memcpy(pauses_ns, watcher->pauses_ns, sizeof(pauses_ns));
    qsort(pauses_ns, watcher->pause_count, sizeof(*pauses_ns), ls_array_by_key);
    sighting.pause_ns = pauses_ns[watcher->pause_count / 2];
    sighting.is_turning =
        !start_ns || watcher->looked_ns - start_ns < watcher->options->identity.threshold_ns;
    sighting.held_ns = sighting.is_turning ? 0 : watcher->looked_ns - start_ns;
    sighting.is_resting = watcher->resting_turns;
    sighting.phase = commonest(watcher->phases, LS_COUNTOF(watcher->phases));
    sighting.queue = commonest(watcher->queues, LS_COUNTOF(watcher->queues));
    sighting.state = commonest(watcher->states, LS_COUNTOF(watcher->states));
    return sighting;
}

void ls_watcher_close(struct ls_watcher *watcher) {
    publish(watcher, watcher->looked_ns, LS_STALL_CUT);
    watcher->segment->status.measures |= watcher->has_gone ? 0 : LS_MEASURES_DETACHED;
    /* Pairs with the collector, which takes its last reading once it sees this. */
    LS_RELEASE(watcher->segment->status.end_ns, watcher->looked_ns);
    ls_ring_writer_close(&watcher->ring.writer);
    ls_segment_unmap(watcher->segment, ls_segment_size(watcher->options->identity.traced));
    free(watcher);
}
