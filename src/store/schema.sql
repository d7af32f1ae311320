-- The database, format version 1; format-2.sql has what the next adds.
-- docs/database.md is the reference for users.
--
-- Instants are nanoseconds since the Unix epoch and durations are nanoseconds. Phases, queues and
-- other enumerations have their numbers from src/core. AUTOINCREMENT ids are never reused, so a
-- reader may cache by them. The blob formats are in blob.h.

-- One `loopscope run` or `stress`. All that daemons collect belongs to one run of kind 'daemon',
-- which is the only one that retention touches.
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,       -- 'run', 'stress' or 'daemon'
    command TEXT NOT NULL,    -- "node server.js", never with arguments; or a stress run's label
    host TEXT NOT NULL,
    spool TEXT NOT NULL,
    start_ns INT NOT NULL,
    seen_ns INT NOT NULL,     -- The collector's last pass; about once a second while it lives.
    end_ns INT,               -- NULL while it is being collected.
    exit_status INT,          -- At most one of these two is set.
    exit_signal INT,
    timed_out INT NOT NULL DEFAULT 0 -- 1 if --duration ended it.
);

CREATE TABLE loops (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id INT NOT NULL,
    service TEXT NOT NULL,    -- Never empty: falls back to the script's or the program's name.
    source INT NOT NULL,      -- enum ls_source
    thread INT NOT NULL,      -- enum ls_thread
    pid INT NOT NULL, parent_pid INT NOT NULL, tid INT NOT NULL,
    uid INT NOT NULL,         -- The segment's owner.
    runtime TEXT NOT NULL, program TEXT NOT NULL, script TEXT NOT NULL,
    threshold_ns INT NOT NULL, sample_hz INT NOT NULL, traced INT NOT NULL,
    measures INT NOT NULL,    -- enum ls_measure bits; what they leave out is unknown, not zero.
    note TEXT NOT NULL,       -- Why something is not measured, or ''.
    start_ns INT NOT NULL,
    end_ns INT,               -- NULL while it lives.
    killed INT NOT NULL DEFAULT 0 -- 1 if it vanished without saying that it had ended.
);
CREATE INDEX loops_by_run ON loops (run_id, end_ns);

-- Processes that could not be probed, and why a run saw no loop.
CREATE TABLE notes (
    id INTEGER PRIMARY KEY,
    run_id INT NOT NULL,
    name TEXT NOT NULL,       -- Of the note's file, so that it is stored once.
    time_ns INT NOT NULL,
    pid INT NOT NULL, program TEXT NOT NULL, reason TEXT NOT NULL,
    UNIQUE (run_id, name)
);

-- What one loop did from `start_ns` to `end_ns`.
--
-- Tier 0 is what the collector read, and tiers 1 to 4 hold the same data again in cells of 10 s,
-- 1 min, 10 min and 1 h. A row belongs wholly to the cell that starts at `time_ns`, and a cell can
-- have several rows for one loop. A row of tier 0 usually spans a second, but spans more when the
-- loop slept throughout or no collector ran; it is filed under the second in which it ends.
--
-- Every row below the top tier is either part of a row of the next tier or listed in `unrolled`,
-- never both. So for bounds that are multiples of a tier's step, these give everything once:
--
--   SELECT ... FROM intervals WHERE run_id = :run AND tier = :tier
--       AND time_ns >= :from AND time_ns < :to;
--   SELECT ... FROM unrolled u CROSS JOIN intervals i ON i.id = u.interval_id
--       WHERE u.run_id = :run AND u.tier IN (0, 1, 2, 3) AND u.tier < :tier
--       AND u.time_ns >= :from AND u.time_ns < :to;
--
-- ls_tiers_cover cuts any window into such pieces. Read them all in one transaction.
CREATE TABLE intervals (
    id INTEGER PRIMARY KEY,
    run_id INT NOT NULL, loop_id INT NOT NULL, tier INT NOT NULL, time_ns INT NOT NULL,
    start_ns INT NOT NULL, end_ns INT NOT NULL,
    wall_ns INT NOT NULL,     -- Exactly wait plus the splits of all phases.
    wait_ns INT NOT NULL,
    iterations INT, callbacks INT, ticks INT, microtasks INT, yields INT,
    -- Each phase's split, including work that was still going at `end_ns`.
    timers_callback_ns INT, timers_tick_ns INT, timers_microtask_ns INT, timers_gc_ns INT,
    pending_callback_ns INT, pending_tick_ns INT, pending_microtask_ns INT, pending_gc_ns INT,
    idle_callback_ns INT, idle_tick_ns INT, idle_microtask_ns INT, idle_gc_ns INT,
    prepare_callback_ns INT, prepare_tick_ns INT, prepare_microtask_ns INT, prepare_gc_ns INT,
    poll_callback_ns INT, poll_tick_ns INT, poll_microtask_ns INT, poll_gc_ns INT,
    check_callback_ns INT, check_tick_ns INT, check_microtask_ns INT, check_gc_ns INT,
    close_callback_ns INT, close_tick_ns INT, close_microtask_ns INT, close_gc_ns INT,
    outside_callback_ns INT, outside_tick_ns INT, outside_microtask_ns INT, outside_gc_ns INT,
    startup_callback_ns INT, startup_tick_ns INT, startup_microtask_ns INT, startup_gc_ns INT,
    -- Each metric's values, counted when they end. All six columns are NULL if there were none.
    timers_count INT, timers_sum_ns INT, timers_max_ns INT, timers_p50_ns INT, timers_p99_ns INT,
    timers_buckets BLOB,
    pending_count INT, pending_sum_ns INT, pending_max_ns INT, pending_p50_ns INT,
    pending_p99_ns INT, pending_buckets BLOB,
    idle_count INT, idle_sum_ns INT, idle_max_ns INT, idle_p50_ns INT, idle_p99_ns INT,
    idle_buckets BLOB,
    prepare_count INT, prepare_sum_ns INT, prepare_max_ns INT, prepare_p50_ns INT,
    prepare_p99_ns INT, prepare_buckets BLOB,
    poll_count INT, poll_sum_ns INT, poll_max_ns INT, poll_p50_ns INT, poll_p99_ns INT,
    poll_buckets BLOB,
    check_count INT, check_sum_ns INT, check_max_ns INT, check_p50_ns INT, check_p99_ns INT,
    check_buckets BLOB,
    close_count INT, close_sum_ns INT, close_max_ns INT, close_p50_ns INT, close_p99_ns INT,
    close_buckets BLOB,
    outside_count INT, outside_sum_ns INT, outside_max_ns INT, outside_p50_ns INT,
    outside_p99_ns INT, outside_buckets BLOB,
    startup_count INT, startup_sum_ns INT, startup_max_ns INT, startup_p50_ns INT,
    startup_p99_ns INT, startup_buckets BLOB,
    busy_count INT, busy_sum_ns INT, busy_max_ns INT, busy_p50_ns INT, busy_p99_ns INT,
    busy_buckets BLOB,
    callback_count INT, callback_sum_ns INT, callback_max_ns INT, callback_p50_ns INT,
    callback_p99_ns INT, callback_buckets BLOB,
    tick_count INT, tick_sum_ns INT, tick_max_ns INT, tick_p50_ns INT, tick_p99_ns INT,
    tick_buckets BLOB,
    microtask_count INT, microtask_sum_ns INT, microtask_max_ns INT, microtask_p50_ns INT,
    microtask_p99_ns INT, microtask_buckets BLOB,
    gc_count INT, gc_sum_ns INT, gc_max_ns INT, gc_p50_ns INT, gc_p99_ns INT, gc_buckets BLOB,
    timer_lateness_count INT, timer_lateness_sum_ns INT, timer_lateness_max_ns INT,
    timer_lateness_p50_ns INT, timer_lateness_p99_ns INT, timer_lateness_buckets BLOB,
    threadpool_wait_count INT, threadpool_wait_sum_ns INT, threadpool_wait_max_ns INT,
    threadpool_wait_p50_ns INT, threadpool_wait_p99_ns INT, threadpool_wait_buckets BLOB
);
CREATE INDEX intervals_by_time ON intervals (run_id, tier, time_ns, loop_id);
-- SQLite uses this only for a query that says `tier > 0`. It leaves out tier 0, where it would cost
-- a page for each loop each second.
CREATE INDEX intervals_by_loop ON intervals (loop_id, tier, time_ns) WHERE tier > 0;
-- The rows in which a loop was nearly always working, which is all that finding saturation reads.
CREATE INDEX intervals_busy ON intervals
    (run_id, tier, time_ns, loop_id, start_ns, end_ns, wall_ns, busy_sum_ns, busy_max_ns)
    WHERE busy_sum_ns * 5 > wall_ns * 4;

CREATE TABLE unrolled (
    run_id INT, tier INT, time_ns INT, loop_id INT, interval_id INT,
    PRIMARY KEY (run_id, tier, time_ns, loop_id, interval_id)
) WITHOUT ROWID;

-- Where retention has been: before `time_ns`, only coarser tiers are complete.
CREATE TABLE expired (
    run_id INT, tier INT, time_ns INT NOT NULL,
    PRIMARY KEY (run_id, tier)
) WITHOUT ROWID;

-- The fields of `struct ls_stall`, which explains them. An open stall's row is updated in place.
CREATE TABLE stalls (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    run_id INT NOT NULL, loop_id INT NOT NULL,
    number INT NOT NULL,      -- The probe's id for it.
    cause INT NOT NULL,       -- enum ls_stall_cause
    state INT NOT NULL,       -- enum ls_stall_state: 0 open, 1 ended, 2 cut
    start_ns INT NOT NULL, duration_ns INT NOT NULL,
    phase INT NOT NULL, queue INT NOT NULL, -- The phase with the most time, and its largest share.
    split BLOB NOT NULL,      -- Every phase's split, as packed numbers.
    iterations INT, callbacks INT, ticks INT, microtasks INT, yields INT,
    callback_ns INT, callback_phase INT, callback_queue INT,
    gc_ns INT, gc_phase INT, gc_queue INT,
    drain_tick_ns INT, drain_microtask_ns INT, drain_ticks INT, drain_microtasks INT,
    drain_phase INT,
    sampled_ns INT, job_ns INT, job_phase INT, job_queue INT,
    cpu_ns INT,               -- NULL if unknown, like timer_late_ns and io_events.
    blocked_ns INT, suspended_ns INT, timer_late_ns INT,
    io_events INT,            -- How much I/O the next poll found waiting.
    settled INT NOT NULL DEFAULT 0, -- 1 once it is over, complete, and counted in `counters`.
    UNIQUE (loop_id, number)
);
CREATE INDEX stalls_by_time ON stalls (run_id, start_ns);
-- No stall that starts more than the longest duration before a window reaches into it.
CREATE INDEX stalls_by_duration ON stalls (run_id, duration_ns);
-- Open stalls are among these.
CREATE INDEX stalls_unsettled ON stalls (run_id) WHERE settled = 0;

-- The fields of `struct ls_frame`.
CREATE TABLE frames (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind INT NOT NULL,        -- enum ls_frame_kind
    function TEXT NOT NULL, file TEXT NOT NULL, module TEXT NOT NULL,
    line INT NOT NULL, col INT NOT NULL, approximate INT NOT NULL,
    UNIQUE (function, line, col, file, module, kind, approximate)
);

CREATE TABLE stacks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    frames TEXT NOT NULL UNIQUE -- Frame ids, innermost first, as JSON without spaces: [7,3,1]
);

-- In both tables of samples, `stack_id` is 0 where no stack could be read or kept, `state` is an
-- enum ls_thread_state, and `syscall` is the name of the call that the thread was blocked in, or ''.
CREATE TABLE stall_samples (
    stall_id INT, stack_id INT, phase INT, queue INT, state INT, syscall TEXT,
    count INT NOT NULL, weight_ns INT NOT NULL,
    first_ns INT NOT NULL,    -- When the first of them was taken.
    PRIMARY KEY (stall_id, stack_id, phase, queue, state, syscall)
) WITHOUT ROWID;

-- Samples of busy time, by the second. They cover stalls too.
CREATE TABLE profile_samples (
    run_id INT, time_ns INT, loop_id INT,
    stack_id INT, phase INT, queue INT, state INT, syscall TEXT,
    count INT NOT NULL, weight_ns INT NOT NULL,
    PRIMARY KEY (run_id, time_ns, loop_id, stack_id, phase, queue, state, syscall)
) WITHOUT ROWID;

-- Every iteration of a traced loop; otherwise those around a stall.
CREATE TABLE iterations (
    loop_id INT, start_ns INT,
    end_ns INT NOT NULL, number INT NOT NULL,
    timers_ns INT, pending_ns INT, idle_ns INT, prepare_ns INT, poll_ns INT, check_ns INT,
    close_ns INT, outside_ns INT, startup_ns INT,
    spans BLOB NOT NULL,      -- Each span's start, phase and split: see ls_spans_next.
    PRIMARY KEY (loop_id, start_ns)
) WITHOUT ROWID;

-- What was lost. `loop_id` is 0 where no loop is known. `what` is a plural noun: 'stalls',
-- 'spans' and 'samples' count records of those rings; also 'stacks', 'segments' and 'log lines'.
CREATE TABLE drops (
    run_id INT, loop_id INT, what TEXT, count INT NOT NULL,
    PRIMARY KEY (run_id, loop_id, what)
) WITHOUT ROWID;

-- These two only ever grow, over all runs, whatever retention deletes; but a counter whose family
-- begins with 'example_' is replaced, and names the stall that is a metric's exemplar.
-- Past LS_SERVICES_MOST,
-- new services share the name '(other)'.
CREATE TABLE services (
    name TEXT PRIMARY KEY,
    measures INT NOT NULL,    -- What any of its loops measured.
    totals BLOB NOT NULL      -- The sum of all its intervals: see ls_interval_unpack.
);
CREATE TABLE counters (
    family TEXT,              -- 'stalls' by kind, 'drops' by what, and 'suspended_ns'.
    service TEXT,             -- '' for the collector's own.
    label TEXT, value INT NOT NULL,
    PRIMARY KEY (family, service, label)
) WITHOUT ROWID;

-- How far each segment has been read. It changes in the same transaction as the rows, so a
-- collector that is killed neither loses nor repeats anything.
CREATE TABLE cursors (
    loop_id INTEGER PRIMARY KEY,
    run_id INT NOT NULL, segment TEXT NOT NULL, position BLOB NOT NULL,
    UNIQUE (run_id, segment)
);

-- The wall clock read `wall_ns` when daemons had collected for `uptime_ns` in all. Retention goes
-- by uptime, so a step of the clock erases nothing.
CREATE TABLE clock_marks (uptime_ns INTEGER PRIMARY KEY, wall_ns INT NOT NULL);
