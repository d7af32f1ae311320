#include "probe/uv/pool.h"

#include <pthread.h>
#include <string.h>

#include "core/clock.h"
#include "probe/ledger/stall.h"
#include "probe/uv/pool-queue.h"

/* A pool that stays full is reported as one episode after another. */
#define LONGEST_EPISODE_NS (5 * LS_SECOND)
/* Hooked late, the queue is found only when it next has just one job. */
#define JOBS_TO_FIND_QUEUE 100
#define REPUBLISH_NS (200 * LS_MS)

/* Guards the list and the episodes. Pool threads take it; loops only to start or end recording. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct ls_pool_waits *loops;
static bool hooked;

static void add_filler(struct ls_pool_waits *waits, struct ls_pool_job job, uint64_t ns) {
    for (size_t i = 0; i < LS_COUNTOF(waits->fillers); i++) {
        if (!waits->fillers[i].ns)
            waits->fillers[i].job = job;
        if (memcmp(&waits->fillers[i].job, &job, sizeof(job)) == 0) {
            waits->fillers[i].ns += ns;
            return;
        }
    }
}

static void sample_fillers(struct ls_pool_waits *waits, uint64_t oldest_ns, uint64_t now) {
    for (unsigned thread = 0; thread < LS_POOL_WATCHED_THREADS; thread++) {
        struct ls_pool_job job = ls_pool_job_on(thread);
        if (job.name || job.address)
            add_filler(waits, job, now - LS_MAX(waits->sampled_ns, oldest_ns));
    }
    waits->sampled_ns = now;
}

static void on_wait(const uv_loop_t *loop, uint64_t queued_ns, uint64_t waited_ns, bool full) {
    pthread_mutex_lock(&lock);
    struct ls_pool_waits *waits = loops;
    while (waits && LS_LOAD(waits->phases->loop) != loop)
        waits = waits->next;
    if (waits)
        ls_ledger_measure(&waits->phases->timeline.ledger, LS_METRIC_THREADPOOL_WAIT, waited_ns);
    if (waits && full && waited_ns >= waits->phases->timeline.ledger.threshold_ns) {
        struct ls_pool_episode *episode = &waits->episode;
        if (!episode->start_ns)
            episode->start_ns = queued_ns;
        episode->longest_ns = LS_MAX(episode->longest_ns, waited_ns);
        episode->jobs++;
        ls_alarm_ring_if_parked();
    }
    pthread_mutex_unlock(&lock);
}

void ls_pool_in_forked_child(void) {
    lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    loops = NULL;
    ls_pool_queue_forget();
}

void ls_pool_hook(void) {
    hooked = ls_pool_queue_hook(on_wait);
}

void ls_pool_add(struct ls_pool_waits *waits, struct ls_phases *phases,
                 struct ls_sample_ring *ring) {
    *waits = (struct ls_pool_waits){.phases = phases, .ring = ring};
    if (!hooked &&
        LS_LOAD(waits->phases->timeline.ledger.segment->status.measures) & LS_MEASURES_THREADPOOL)
        ls_timeline_give_up(&waits->phases->timeline, LS_MEASURES_THREADPOOL, LS_GAP_POOL_UNSEEN);
    pthread_mutex_lock(&lock);
    waits->next = loops;
    loops = waits;
    pthread_mutex_unlock(&lock);
}

void ls_pool_remove(struct ls_pool_waits *waits) {
    pthread_mutex_lock(&lock);
    for (struct ls_pool_waits **link = &loops; *link; link = &(*link)->next) {
        if (*link == waits) {
            *link = waits->next;
            break;
        }
    }
    pthread_mutex_unlock(&lock);
}

static void write_filler(struct ls_pool_waits *waits, const struct ls_stall *stall,
                         const struct ls_pool_job *job, uint64_t weight_ns) {
    static struct ls_frames frames;
    struct ls_sample_ring *ring = waits->ring;
    struct ls_raw_frame frame = {.kind = LS_FRAME_POOL_JOB,
                                 .address = job->address,
                                 .name_size = job->name ? (uint16_t)strlen(job->name) : 0};
    ls_frames_clear(&frames);
    ls_frames_add(&frames, &frame, job->name ? job->name : "", "", NULL);
    struct ls_sample sample = {
        .stall_id = stall->id,
        .time_ns = stall->start_ns,
        .weight_ns = weight_ns,
        .frames = ls_sample_ring_frames(ring, &frames),
        .request = LS_NO_RECORD,
        .target = LS_NO_RECORD,
        .snapshot = LS_NO_RECORD,
        .maps = job->name ? LS_NO_RECORD : ls_sample_ring_maps(ring),
        .later = LS_NO_RECORD,
        .phase = LS_PHASE_POLL,
        .syscall = -1,
    };
    ls_ring_write(&ring->writer, LS_RECORD_SAMPLE, &sample, sizeof(sample));
}

static void publish(struct ls_pool_waits *waits, const struct ls_pool_episode *episode,
                    enum ls_stall_state state) {
    const struct ls_segment *segment = waits->phases->timeline.ledger.segment;
    uint64_t start_ns = LS_MAX(episode->start_ns, segment->identity.start_ns);
    struct ls_stall stall = {
        .id = ls_stall_id(segment, LS_STALL_POOL, start_ns),
        .cause = LS_STALL_POOL,
        .state = state,
        .start_ns = start_ns,
        .duration_ns = episode->longest_ns,
        .counts = {.iterations = LS_LOAD(segment->activity.counts.iterations),
                   .callbacks = LS_MAX(episode->jobs, 1U)},
        .cpu_ns = LS_UNKNOWN,
        .timer_late_ns = LS_UNKNOWN,
    };
    ls_ring_write(&waits->ring->writer, LS_RECORD_STALL, &stall, sizeof(stall));
    for (size_t i = 0; i < LS_COUNTOF(waits->fillers) && waits->fillers[i].ns; i++)
        write_filler(waits, &stall, &waits->fillers[i].job, waits->fillers[i].ns);
    memset(waits->fillers, 0, sizeof(waits->fillers));
}

static bool update(struct ls_pool_waits *waits, uint64_t now, bool closing) {
    if (ls_pool_queue_missed_jobs() >= (closing ? 1 : JOBS_TO_FIND_QUEUE))
        ls_timeline_give_up(&waits->phases->timeline, LS_MEASURES_THREADPOOL, LS_GAP_POOL_UNSEEN);
    if (ls_pool_queue_has_overflowed())
        ls_timeline_give_up(&waits->phases->timeline, 0, LS_GAP_POOL_OVERFLOW);
    uint64_t oldest_ns = ls_pool_queue_oldest_ns(LS_LOAD(waits->phases->loop));
    bool full =
        oldest_ns && ls_minus(now, oldest_ns) >= waits->phases->timeline.ledger.threshold_ns;
    /* A wait just over the threshold can be gone by the next look, so sampling begins earlier. */
    bool filling =
        oldest_ns && ls_minus(now, oldest_ns) >= waits->phases->timeline.ledger.threshold_ns / 2;
    if (filling)
        sample_fillers(waits, oldest_ns, now);

    pthread_mutex_lock(&lock);
    if (full && !waits->episode.start_ns)
        waits->episode.start_ns = oldest_ns;
    if (full)
        waits->episode.longest_ns = LS_MAX(waits->episode.longest_ns, now - oldest_ns);
    struct ls_pool_episode episode = waits->episode;
    bool ends = !full || closing || ls_minus(oldest_ns, episode.start_ns) > LONGEST_EPISODE_NS;
    if (ends)
        waits->episode = (struct ls_pool_episode){0};
    pthread_mutex_unlock(&lock);

    if (ends) {
        if (episode.jobs || waits->published)
            publish(waits, &episode, full && closing ? LS_STALL_CUT : LS_STALL_ENDED);
        if (!filling)
            memset(waits->fillers, 0, sizeof(waits->fillers));
        waits->published = false;
        waits->publish_ns = 0;
    } else if (!waits->publish_ns) {
        /* Not at once: after SIGCONT the head is old although the pool is free. */
        waits->publish_ns = now + REPUBLISH_NS;
    } else if (now >= waits->publish_ns) {
        publish(waits, &episode, LS_STALL_OPEN);
        waits->published = true;
        waits->publish_ns = now + REPUBLISH_NS;
    }
    return oldest_ns;
}

bool ls_pool_step(struct ls_pool_waits *waits, uint64_t now) {
    return update(waits, now, false);
}

void ls_pool_settle(struct ls_pool_waits *waits) {
    update(waits, ls_monotonic_ns(), true);
}
