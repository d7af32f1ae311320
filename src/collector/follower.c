#include "collector/follower.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "collector/differ.h"
#include "collector/gaps.h"
#include "collector/service-name.h"
#include "core/clock.h"
#include "core/spool.h"
#include "core/user-file.h"
#include "core/utf8.h"
#include "store/read.h"
#include "store/withheld.h"

/* A stall of this length is given to `on_long`. */
#define LONG_STALL_NS LS_SECOND
/* While passes come at least this often, the one that finds a loop dead is a fair time of death.
 * After a longer gap it would credit the loop with waiting that it may never have done. */
#define RECENT_LOOK_NS (250 * LS_MS)
/* A read that falls between the recorder's stores misplaces the time since its last boundary. Less
 * than this is not worth a second read. */
#define TORN_READ_NS LS_MS

/* A pass holds this much at most, plus a little for each loop. That also bounds its transaction. */
enum { BATCHES_MOST_BYTES = 32 << 20 };

#define REPAIR(to, from) ls_utf8_repair(to, sizeof(to), from, strnlen(from, sizeof(from)))

static void clean_identity(const struct ls_follower *follower, const struct ls_identity *raw,
                           struct ls_identity *clean) {
    *clean = *raw;
    REPAIR(clean->runtime, raw->runtime);
    REPAIR(clean->program, raw->program);
    ls_service_script(raw, clean->script, sizeof(clean->script));
    memcpy(clean->service, follower->service, sizeof(clean->service));
}

/* A loop that an earlier collector stored keeps its name, though its package.json may have changed
 * or gone with a deployment: its totals are filed under that name. */
static void name_service(struct ls_store *store, struct ls_follower *follower,
                         const struct ls_identity *identity) {
    if (follower->origin.loop) {
        struct ls_filter filter = {.loop = follower->origin.loop, .until_ns = UINT64_MAX};
        struct ls_rows rows = ls_read_loops(store, &filter);
        for (struct ls_loop_row loop; ls_next_loop(&rows, &loop);)
            ls_utf8_repair(follower->service, sizeof(follower->service), loop.service,
                           strlen(loop.service));
    }
    if (!*follower->service)
        ls_service_name(identity, follower->owner, follower->group, follower->service,
                        sizeof(follower->service));
}

static int keep_booked(struct ls_follower *follower, struct ls_blob packed, struct ls_error *err) {
    size_t size = (size_t)(packed.end - packed.at);
    uint8_t *copy = realloc(follower->booked, size + 1);
    if (!copy)
        return ls_fail(err, -ENOMEM, "out of memory");
    follower->booked = memcpy(copy, packed.at, size);
    follower->booked_size = size;
    return 0;
}

static void save_cursor(struct ls_pass_state *state, const struct ls_follower *follower) {
    uint64_t numbers[LS_CURSOR_NUMBERS];
    memcpy(numbers, &follower->cursor, sizeof(numbers));
    uint8_t *end = ls_numbers_put(state->packed, numbers, LS_CURSOR_NUMBERS);
    if (follower->booked)
        end = mempcpy(end, follower->booked, follower->booked_size);
    ls_store_put_cursor(state->options.store, follower->origin, follower->name,
                        (struct ls_blob){state->packed, end});
}

static int load_cursor(struct ls_follower *follower, struct ls_blob position,
                       struct ls_error *err) {
    uint64_t numbers[LS_CURSOR_NUMBERS];
    if (!ls_numbers_get(&position, numbers, LS_CURSOR_NUMBERS))
        return ls_fail(err, -EBADMSG, "its cursor in the database is damaged");
    memcpy(&follower->cursor, numbers, sizeof(numbers));
    return keep_booked(follower, position, err);
}

int ls_follower_attach(struct ls_pass_state *state, struct ls_follower *follower,
                       struct ls_error *err) {
    struct ls_store *store = state->options.store;
    struct ls_stored_cursor stored;
    follower->origin.run = state->options.run;
    if (ls_store_find_cursor(store, follower->origin.run, follower->name, &stored)) {
        follower->origin.loop = stored.loop;
        follower->has_withheld = true;
        follower->was_lost = stored.was_lost;
        if (stored.ended) {
            follower->state = LS_FOLLOWER_DONE;
            return 0;
        }
        int rc = load_cursor(follower, stored.position, err);
        if (rc < 0)
            return rc;
    }

    struct ls_header header;
    int rc = ls_header_read(follower->fd, ls_pass_host_ns(state), state->skew_ns, &header, err);
    if (rc < 0 && rc != -EPROTO)
        return rc;
    const struct ls_identity *identity = &header.identity;
    name_service(store, follower, identity);
    follower->process.pid = identity->pid;
    if (rc < 0)
        return rc;
    follower->traced = identity->traced;
    follower->start_wall_ns = header.born_wall_ns ? header.born_wall_ns : identity->start_wall_ns;
    follower->skew_ns = header.clock_skew_ns;
    follower->process = (struct ls_process_name){
        identity->pid, identity->parent_pid, identity->source, identity->thread == LS_THREAD_MAIN};
    if (!follower->origin.loop)
        follower->cursor.segment_id = identity->id;
    return 0;
}

static void add_loop(struct ls_pass_state *state, struct ls_follower *follower,
                     const struct ls_header *header) {
    struct ls_identity identity;
    clean_identity(follower, &header->identity, &identity);
    identity.start_wall_ns = ls_follower_wall_ns(state, follower, identity.start_ns);
    follower->origin.loop =
        ls_store_add_loop(state->options.store, follower->origin.run, &identity, follower->owner);
    save_cursor(state, follower);
}

static void update_measures(struct ls_pass_state *state, struct ls_follower *follower,
                            const struct ls_status *status) {
    uint64_t hash =
        ls_hash(status->gaps, status->note, strnlen(status->note, sizeof(status->note)));
    if (status->measures == follower->measures && hash == follower->gaps_hash)
        return;
    ls_store_set_measures(state->options.store, follower->origin.loop, status->measures,
                          ls_gaps_describe(status).text);
    follower->measures = status->measures;
    follower->gaps_hash = hash;
}

void ls_pass_flush_totals(struct ls_pass_state *state) {
    if (!state->totals_of)
        return;
    ls_store_add_totals(state->options.store, state->totals_of->service, state->totals_measures,
                        &state->totals);
    ls_interval_clear(&state->totals);
    state->totals_of = NULL;
    state->totals_measures = 0;
}

static void store_delta(struct ls_pass_state *state, struct ls_follower *follower) {
    struct ls_interval *delta = &state->delta;
    bool empty =
        delta->end_ns == delta->start_ns && !delta->counts.iterations && !delta->counts.callbacks;
    for (unsigned i = 0; i < LS_METRIC_RECORDED; i++)
        empty &= !delta->metrics[i].count;
    if (empty)
        return;
    delta->start_ns = ls_follower_wall_ns(state, follower, delta->start_ns);
    delta->end_ns = ls_follower_wall_ns(state, follower, delta->end_ns);
    ls_store_add_interval(state->options.store, follower->origin, delta);
    if (follower->has_withheld)
        follower->has_withheld =
            ls_store_deduct_withheld(state->options.store, follower->origin.loop, delta);

    if (state->totals_of && strcmp(state->totals_of->service, follower->service) != 0)
        ls_pass_flush_totals(state);
    state->totals_of = follower;
    state->totals_measures |= follower->measures;
    ls_interval_merge(&state->totals, delta);
}

/* What the loop's process was doing at this pass. */
struct sighting {
    struct ls_header header;
    uint64_t now_ns;   /* On the loop's clock. */
    uint64_t until_ns; /* Now, or the loop's end. */
    bool ended, killed;
    bool only_waited; /* Since the last interval. */
};

static uint64_t heartbeat_ns(const struct ls_header *header) {
    return LS_MAX(header->status.seen_ns, header->activity.since_ns);
}

/* A busy loop's watchdog marks the time often. A waiting one's sleeps, so it ended between our last
 * look and this one. */
static uint64_t time_of_death_ns(const struct ls_follower *follower, const struct ls_header *header,
                                 uint64_t now_ns) {
    if (header->activity.phase != LS_PHASE_WAIT)
        return heartbeat_ns(header);
    if (follower->seen_live_ns && now_ns - follower->seen_live_ns < RECENT_LOOK_NS)
        return now_ns;
    return LS_MAX(heartbeat_ns(header), follower->seen_live_ns);
}

static uint64_t fingerprint_of(const struct ls_header *header) {
    uint64_t fingerprint = header->activity.since_ns + header->activity.phase;
    for (unsigned i = 0; i < LS_METRIC_RECORDED; i++)
        fingerprint += header->summaries[i].sum_ns;
    return fingerprint;
}

/* A probe whose file was deleted puts a copy in its place, and only then lets go of the old one. */
static bool is_live(const struct ls_pass_state *state, struct ls_follower *follower) {
    struct stat old, new;
    if (ls_spool_segment_is_live(follower->fd))
        return true;
    if (fstat(follower->fd, &old) < 0 ||
        fstatat(state->directory, follower->name, &new, AT_SYMLINK_NOFOLLOW) < 0 ||
        (new.st_ino == old.st_ino &&new.st_dev == old.st_dev) || !S_ISREG(new.st_mode))
        return false;
    int fd = openat(state->directory, follower->name,
                    O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
    if (fd < 0)
        return false;
    /* A program may have given up root meanwhile. */
    if (fstat(fd, &new) == 0 && S_ISREG(new.st_mode) &&
        (new.st_uid == follower->owner || follower->owner == 0) &&
        dup3(fd, follower->fd, O_CLOEXEC) >= 0 && new.st_uid != follower->owner) {
        follower->owner = new.st_uid;
        follower->group = LS_GROUP_UNKNOWN;
    }
    close(fd);
    return ls_spool_segment_is_live(follower->fd);
}

static int look(const struct ls_pass_state *state, struct ls_follower *follower,
                struct sighting *seen, struct ls_error *err) {
    /* In this order: a dead process's header is final, and no time is claimed beyond the read. */
    uint64_t host_ns = ls_pass_host_ns(state), now_ns = host_ns + (uint64_t)follower->skew_ns;
    bool live = is_live(state, follower);
    struct ls_header *header = &seen->header;
    int rc = ls_header_read(follower->fd, host_ns, state->skew_ns, header, err);
    if (rc == -EPROTO)
        return ls_fail(err, -EBADMSG, "its header could be read before, and now cannot");
    if (rc < 0)
        return rc;
    if (header->identity.id != follower->cursor.segment_id ||
        header->clock_skew_ns != follower->skew_ns)
        return ls_fail(err, -EBADMSG, "its identity has changed");

    seen->ended = !live || header->status.end_ns;
    seen->killed = !live && !header->status.end_ns;
    seen->only_waited = !seen->ended && header->activity.phase == LS_PHASE_WAIT &&
                        fingerprint_of(header) == follower->fingerprint;
    seen->now_ns = seen->until_ns = now_ns;
    if (seen->ended)
        seen->until_ns =
            seen->killed ? time_of_death_ns(follower, header, now_ns) : header->status.end_ns;
    return 0;
}

static int read_records(struct ls_pass_state *state, struct ls_follower *follower,
                        const struct sighting *seen, bool only_stalls, struct ls_error *err) {
    if (!follower->batch && !(follower->batch = calloc(1, sizeof(*follower->batch))))
        return ls_fail(err, -ENOMEM, "out of memory");

    struct ls_reading reading = {
        .fd = follower->fd,
        .header = &seen->header,
        .now_ns = seen->now_ns,
        .final = seen->ended,
        .only_stalls = only_stalls,
        .drop_spans = follower->traced && state->short_of_space,
        .room_bytes = ls_minus(BATCHES_MOST_BYTES, state->batch_bytes),
        .store = state->options.store,
        .loop = follower->origin.loop,
        .stacks = state->stacks,
        .source = {.owner = follower->owner,
                   .group = follower->group,
                   .start_wall_ns = follower->start_wall_ns,
                   .deadline_ns = state->stacks_deadline_ns},
        .cursor = &follower->cursor,
        .unseen = &follower->unseen,
        .batch = follower->batch,
    };
    size_t before = ls_batch_bytes(follower->batch);
    int rc = ls_records_read(&reading, err);
    state->batch_bytes += ls_batch_bytes(follower->batch) - before;
    state->left_records |= rc > 0;
    return LS_MIN(rc, 0);
}

int ls_follower_read(struct ls_pass_state *state, struct ls_follower *follower,
                     struct ls_error *err) {
    struct ls_ring rings[LS_RING_COUNT];
    if (ls_read_rings(follower->fd, rings) && ls_cursor_is_at_end(&follower->cursor, rings))
        return 0;
    struct sighting seen;
    int rc = look(state, follower, &seen, err);
    return rc < 0 ? rc : read_records(state, follower, &seen, false, err);
}

static void report_deaths(struct ls_pass_state *state, const struct ls_follower *follower,
                          uint64_t now_ns) {
    /* A reaper's pid of 0 would pass for the collector's own word. */
    for (size_t i = 0; follower->process.pid && i < follower->batch->deaths.count; i++) {
        const struct ls_death *death = &follower->batch->deaths.items[i];
        struct ls_reaping reaping = {
            .time_ns = ls_follower_host_ns(follower, LS_MIN(death->time_ns, now_ns)),
            .pid = death->pid,
            .signal = death->signal,
            .reaper_pid = follower->process.pid,
            .reaper_owner = follower->owner,
        };
        ls_deaths_add_reaping(&state->deaths, reaping);
    }
}

static void report_long_stall(const struct ls_collector_options *options,
                              struct ls_follower *follower) {
    uint64_t before = follower->long_stall;
    for (struct ls_stall *stall = NULL; (stall = LS_ARRAY_NEXT(follower->batch->stalls, stall));) {
        if (stall->cause == LS_STALL_BUSY && stall->duration_ns >= LONG_STALL_NS)
            follower->long_stall = LS_MAX(follower->long_stall, stall->id);
    }
    if (follower->long_stall > before && options->on_long)
        options->on_long(
            options->context,
            ls_store_find_stall(options->store, follower->origin.loop, follower->long_stall));
}

static void store_batch(struct ls_pass_state *state, struct ls_follower *follower,
                        const struct sighting *seen) {
    ls_batch_store(follower->batch, state->options.store, follower->origin,
                   ls_follower_wall_ns(state, follower, 0));
    follower->has_withheld |= follower->batch->stalls.count > 0;
    report_deaths(state, follower, seen->now_ns);
    if (!seen->ended)
        report_long_stall(&state->options, follower);
    ls_batch_free(follower->batch);
    follower->batch = NULL;
}

/* An early stall must be stored before the interval that counts it: see store/withheld.h. The probe
 * writes the record first, so after the buckets have been read it is there. */
static int store_early_stalls(struct ls_pass_state *state, struct ls_follower *follower,
                              const struct sighting *before, struct ls_error *err) {
    struct ls_ring rings[LS_RING_COUNT];
    if (before->ended ||
        state->delta.metrics[LS_METRIC_BUSY].max_ns < before->header.identity.threshold_ns / 2 ||
        !ls_read_rings(follower->fd, rings) ||
        rings[LS_RING_STALLS].head == follower->cursor.rings[LS_RING_STALLS].position)
        return 0;
    struct sighting seen;
    int rc = look(state, follower, &seen, err);
    if (rc == 0 && (rc = read_records(state, follower, &seen, true, err)) == 0)
        store_batch(state, follower, &seen);
    return rc;
}

/* Leaves the differ's total in `state->booked`. */
static int store_intervals(struct ls_pass_state *state, struct ls_follower *follower,
                           const struct sighting *seen, struct ls_error *err) {
    struct ls_interval *booked = &state->booked;
    ls_interval_clear(booked);
    if (!ls_interval_unpack(ls_blob_of(follower->booked, follower->booked_size), booked))
        return ls_fail(err, -EBADMSG, "its cursor in the database is damaged");

    /* In a row of its own, so that the work after a long wait is not averaged over it. */
    if (follower->waited_to_ns) {
        ls_differ_wait(seen->header.identity.start_ns, follower->waited_to_ns, booked,
                       &state->delta);
        store_delta(state, follower);
        follower->waited_to_ns = 0;
    }
    if (!seen->only_waited) {
        int rc = ls_differ_advance(follower->fd, &seen->header, seen->until_ns, seen->ended, booked,
                                   &state->delta, err);
        if (rc < 0 || (rc = store_early_stalls(state, follower, seen, err)) < 0)
            return rc;
        store_delta(state, follower);
    }
    return keep_booked(
        follower, (struct ls_blob){state->packed, ls_interval_pack(state->packed, booked)}, err);
}

/* The segment's pid may be that of another pid namespace, where ours has a stranger. So a process
 * is watched only if it was running just after the loop was, and only until the loop outlives it.
 */
static void watch_process(struct ls_pass_state *state, struct ls_follower *follower) {
    struct ls_pidfds *pidfds = &state->deaths.pidfds;
    if (!follower->seen_live_ns)
        follower->watch =
            ls_watch_acquire(pidfds, follower->process.pid, follower->process.parent_pid,
                             pidfds->open < state->most_watches);
    else if (follower->watch && ls_watch_exited_ns(follower->watch))
        ls_watch_release(pidfds, &follower->watch);
}

static void await_signal(struct ls_pass_state *state, struct ls_follower *follower,
                         const struct sighting *seen) {
    const struct ls_header *header = &seen->header;
    uint64_t now_ns = ls_pass_host_ns(state);
    uint64_t alive_ns =
        seen->killed ? LS_MAX(heartbeat_ns(header), follower->seen_live_ns) : header->status.end_ns;
    alive_ns = LS_MIN(ls_follower_host_ns(follower, alive_ns), now_ns);
    struct ls_ended_loop loop = {
        .id = follower->origin.loop,
        .process = follower->process,
        .owner = follower->owner,
        .killed = seen->killed,
        .start_ns = ls_follower_host_ns(follower, header->identity.start_ns),
        .alive_ns = alive_ns,
        .gone_ns = seen->killed ? now_ns : alive_ns,
        .watch = follower->watch,
    };
    follower->watch = NULL;
    ls_deaths_add_loop(&state->deaths, loop, now_ns);
}

static void finish(struct ls_pass_state *state, struct ls_follower *follower,
                   const struct sighting *seen) {
    const struct ls_activity *activity = &seen->header.activity;
    uint64_t end_ns = seen->header.identity.start_ns + ls_interval_wall_ns(&state->booked);
    ls_store_cut_stalls(state->options.store, follower->origin,
                        ls_follower_wall_ns(state, follower, seen->until_ns),
                        seen->killed ? activity->phase : LS_PHASE_WAIT, activity->queue);
    ls_store_end_loop(state->options.store, follower->origin.loop,
                      ls_follower_wall_ns(state, follower, end_ns), seen->killed);
    await_signal(state, follower, seen);
    follower->state = LS_FOLLOWER_DONE;
}

/* Takes its own look: reading the batches may have taken seconds, and an interval's buckets must be
 * read just after its header. */
int ls_follower_store(struct ls_pass_state *state, struct ls_follower *follower,
                      struct ls_error *err) {
    struct sighting seen;
    int rc = look(state, follower, &seen, err);
    if (rc < 0)
        return rc;
    if (!seen.ended) {
        if (!seen.only_waited && seen.now_ns > seen.header.activity.since_ns + TORN_READ_NS)
            ls_header_steady(follower->fd, &seen.header);
        watch_process(state, follower);
        follower->seen_live_ns = seen.now_ns;
    }
    if (!follower->origin.loop)
        add_loop(state, follower, &seen.header);
    if (follower->was_lost)
        ls_store_revive_loop(state->options.store, follower->origin.loop, follower->name);
    follower->was_lost = false;
    update_measures(state, follower, &seen.header.status);
    bool moved = follower->batch;
    if (moved)
        store_batch(state, follower, &seen);
    if (follower->fault)
        return 0;

    /* It wrote more after its batch was read, or not all fitted. The next pass will end it. */
    if (seen.ended && !ls_cursor_is_at_end(&follower->cursor, seen.header.rings)) {
        seen.ended = false;
        state->left_records = true;
    }
    bool due = state->pass >= LS_PASS_INTERVALS || seen.ended;
    if (due && seen.only_waited) {
        follower->waited_to_ns = seen.until_ns;
        due = state->flush_waits;
    }
    if (due) {
        if ((rc = store_intervals(state, follower, &seen, err)) < 0)
            return rc;
        follower->fingerprint = fingerprint_of(&seen.header);
    }
    if (seen.ended)
        finish(state, follower, &seen);
    else if (due || moved)
        save_cursor(state, follower);
    return 0;
}

void ls_follower_abandon(struct ls_pass_state *state, struct ls_follower *follower) {
    struct ls_store *store = state->options.store;
    follower->state = LS_FOLLOWER_BAD;
    ls_store_add_drops(store, (struct ls_origin){state->options.run, follower->origin.loop},
                       LS_DROP_SEGMENTS, 1);
    if (!follower->origin.loop)
        return;
    ls_store_cut_stalls(store, follower->origin, 0, LS_PHASE_WAIT, LS_QUEUE_CALLBACK);
    ls_store_set_measures(store, follower->origin.loop, follower->measures,
                          "Its segment was damaged, so nothing more was recorded.");
    ls_store_end_loop(store, follower->origin.loop, ls_pass_wall_ns(state, ls_monotonic_ns()),
                      true);
}
