#include "stress/workload.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>
#include <uv.h>

struct workload {
    const struct ls_stress_plan *plan;
    struct ls_channels channels;
    struct ls_load load;
    uint64_t queued, finished;
    uint64_t yields; /* Before this storm. */
    bool probing_pool;
    int failure;
};

static void check(loopscope_loop *loop, int64_t result) {
    if (result >= 0)
        return;
    ((struct workload *)loopscope_data(loop))->failure = (int)result;
    loopscope_stop(loop);
}

static void tell(loopscope_loop *loop, enum ls_stress_event event, uint64_t value) {
    const struct workload *workload = loopscope_data(loop);
    uint64_t word = value << LS_EVENT_BITS | event;
    check(loop, write(workload->channels.events, &word, sizeof(word)) < 0 ? -errno : 0);
}

static void stress_work(void *data) {
    uint64_t work_ns = ((const struct workload *)data)->load.work_ns;
    if (work_ns == 0)
        return;
    for (uint64_t end_ns = uv_hrtime() + work_ns; uv_hrtime() < end_ns;)
        continue;
}

static void queue_job(loopscope_loop *loop, struct workload *workload);

static void finish_job(loopscope_loop *loop, void *data) {
    struct workload *workload = data;
    if (++workload->finished < workload->load.jobs) {
        if (workload->queued < workload->load.jobs && !workload->failure)
            queue_job(loop, workload);
        return;
    }
    struct loopscope_stats stats = {.size = sizeof(stats)};
    loopscope_get_stats(loop, &stats);
    tell(loop, LS_EVENT_DONE, stats.yields - workload->yields);
    workload->yields = stats.yields;
}

static void stress_job(loopscope_loop *loop, void *data) {
    stress_work(data);
    finish_job(loop, data);
}

static loopscope_id submit(loopscope_loop *loop, struct workload *workload) {
    enum ls_storm storm = workload->plan->storm;
    if (storm == LS_STORM_MIXED)
        storm = workload->queued % 2 ? LS_STORM_TICK : LS_STORM_MICROTASK;
    switch (storm) {
    case LS_STORM_MICROTASK:
        return loopscope_queue_microtask(loop, stress_job, workload);
    case LS_STORM_TICK:
        return loopscope_next_tick(loop, stress_job, workload);
    case LS_STORM_IMMEDIATE:
        return loopscope_set_immediate(loop, stress_job, workload);
    case LS_STORM_THREADPOOL:
        return loopscope_queue_work(loop, stress_work, finish_job, workload);
    default:
        return loopscope_set_timeout(loop, 0, stress_job, workload);
    }
}

static void queue_job(loopscope_loop *loop, struct workload *workload) {
    workload->queued++;
    check(loop, loopscope_name(loop, submit(loop, workload), ls_storms[workload->plan->storm].job));
}

static void start_storm(loopscope_loop *loop, int events LS_UNUSED, void *data) {
    struct workload *workload = data;
    if (read(workload->channels.orders, &workload->load, sizeof(workload->load)) <= 0) {
        loopscope_stop(loop);
        return;
    }
    workload->queued = workload->finished = 0;
    uint64_t at_once = workload->plan->chain ? 1 : workload->load.jobs;
    while (workload->queued < at_once && !workload->failure)
        queue_job(loop, workload);
}

static void no_work(void *data LS_UNUSED) {}

static void pool_victim(loopscope_loop *loop, void *data) {
    ((struct workload *)data)->probing_pool = false;
    tell(loop, LS_EVENT_POOL, uv_hrtime());
}

static void timer_victim(loopscope_loop *loop, void *data) {
    struct workload *workload = data;
    tell(loop, LS_EVENT_TIMER, uv_hrtime());
    if (workload->plan->storm != LS_STORM_THREADPOOL || workload->probing_pool)
        return;
    workload->probing_pool = true;
    check(loop, loopscope_queue_work(loop, no_work, pool_victim, workload));
}

/* Takes only what it could send back, and so needs no buffer of its own. */
static void echo_victim(loopscope_loop *loop LS_UNUSED, int events LS_UNUSED, void *data) {
    int fd = ((const struct workload *)data)->channels.echo;
    char bytes[16384];
    ssize_t size = recv(fd, bytes, sizeof(bytes), MSG_PEEK);
    if (size > 0 && (size = send(fd, bytes, size, MSG_NOSIGNAL)) > 0)
        recv(fd, bytes, size, 0);
}

static void start_victims(loopscope_loop *loop, void *data) {
    struct ls_channels channels = ((const struct workload *)data)->channels;
    check(loop, loopscope_set_interval(loop, 1, timer_victim, data));
    check(loop, loopscope_watch(loop, channels.echo, LOOPSCOPE_READABLE, echo_victim, data));
    check(loop, loopscope_watch(loop, channels.orders, LOOPSCOPE_READABLE, start_storm, data));
}

int ls_stress_workload(const struct ls_stress_plan *plan, struct ls_channels channels) {
    struct workload workload = {.plan = plan, .channels = channels};
    struct loopscope_options options = {
        .size = sizeof(options),
        .data = &workload,
        .policy = plan->policy,
        .yield_after_ns = plan->yield_after_ns,
        .yield_after_jobs = plan->yield_after_jobs,
        .max_per_phase = plan->max_per_phase,
    };
    loopscope_loop *loop;
    workload.failure = loopscope_create(&options, &loop);
    if (workload.failure == 0) {
        loopscope_run(loop, start_victims, &workload);
        loopscope_destroy(loop);
    }
    return -workload.failure;
}
