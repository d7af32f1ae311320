-- A recording in format 2, as `sqlite3 FILE .dump` prints it. Never edit it: add the next format.
PRAGMA application_id = 1282371440;
PRAGMA user_version = 2;
PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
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
INSERT INTO runs VALUES(1,'run','node app.js','example','',1798906794171319190,1798906794517099731,1798906794517099731,NULL,11,0);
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
, exit_signal INT, timed_out INT NOT NULL DEFAULT 0);
INSERT INTO loops VALUES(1,1,'app.js',0,0,100,1,100,0,'node 20.20.2','/usr/bin/node','/tmp/shop/app.js',50000000,20,0,447,'',1798906794288534156,1798906794508522461,1,11,0);
CREATE TABLE notes (
    id INTEGER PRIMARY KEY,
    run_id INT NOT NULL,
    name TEXT NOT NULL,       -- Of the note's file, so that it is stored once.
    time_ns INT NOT NULL,
    pid INT NOT NULL, program TEXT NOT NULL, reason TEXT NOT NULL,
    UNIQUE (run_id, name)
);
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
, suspended_ns INT NOT NULL DEFAULT 0);
INSERT INTO intervals VALUES(1,1,1,0,1798906794000000000,1798906794288534156,1798906794508522461,219988305,29248884,3,4,0,2,0,180289634,0,0,5066055,0,0,0,0,0,0,0,0,0,0,0,0,13075,0,0,0,48130,0,0,0,0,0,0,0,17198,0,3446,0,5301883,0,0,0,2,185355689,185342224,13545,185342224,X'f70304ef0600',NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,NULL,1,13075,13075,13075,13075,X'f30304',3,48130,25438,17566,25438,X'9b030473002100',NULL,NULL,NULL,NULL,NULL,NULL,1,20644,20644,20644,20644,X'9d0404',1,5301883,5301883,5301883,5301883,X'9f0804',3,178004667,177973088,17951,177973088,X'f703041900d10600',4,185355113,125253296,12693,125253296,X'df030411008d06004300',NULL,NULL,NULL,NULL,NULL,NULL,1,3446,3446,3446,3446,X'f90204',52,5066055,551840,78304,551840,X'ff04040300000c00060003000204040006000404030600080300060308050600000b00170037003300',2,1396721,921369,472699,921369,X'bf06043d00',NULL,NULL,NULL,NULL,NULL,NULL,7439728);
CREATE TABLE unrolled (
    run_id INT, tier INT, time_ns INT, loop_id INT, interval_id INT,
    PRIMARY KEY (run_id, tier, time_ns, loop_id, interval_id)
) WITHOUT ROWID;
INSERT INTO unrolled VALUES(1,0,1798906794000000000,1,1);
CREATE TABLE expired (
    run_id INT, tier INT, time_ns INT NOT NULL,
    PRIMARY KEY (run_id, tier)
) WITHOUT ROWID;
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
    settled INT NOT NULL DEFAULT 0, system_ns INT, queued_ns INT NOT NULL DEFAULT 0, early INT NOT NULL DEFAULT 0, resumed INT NOT NULL DEFAULT 0, loading_ns INT NOT NULL DEFAULT 0, running_ns INT NOT NULL DEFAULT 0, long_jobs INT NOT NULL DEFAULT 0, other_job_ns INT NOT NULL DEFAULT 0, in_flight INT, waited INT, -- 1 once it is over, complete, and counted in `counters`.
    UNIQUE (loop_id, number)
);
INSERT INTO stalls VALUES(1,1,1,101666680,0,1,1798906794313950825,185359877,0,0,X'c997fb550000c79ab50200000000000000000000000000000000f58901000000000000000000000000000000',2,2,0,0,0,121471039,0,0,0,0,0,0,0,0,0,0,174677118,113543594,0,0,177880876,92212,7386789,NULL,NULL,1,0,7386789,1,0,0,182243419,2,0,NULL,NULL);
CREATE TABLE stacks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    frames TEXT NOT NULL UNIQUE -- Frame ids, innermost first, as JSON without spaces: [7,3,1]
);
INSERT INTO stacks VALUES(1,'[1,2,3,4]');
INSERT INTO stacks VALUES(2,'[1,5,3,4]');
CREATE TABLE iterations (
    loop_id INT, start_ns INT,
    end_ns INT NOT NULL, number INT NOT NULL,
    timers_ns INT, pending_ns INT, idle_ns INT, prepare_ns INT, poll_ns INT, check_ns INT,
    close_ns INT, outside_ns INT, startup_ns INT,
    spans BLOB NOT NULL,      -- Each span's start, phase and split: see ls_spans_next.
    PRIMARY KEY (loop_id, start_ns)
) WITHOUT ROWID;
INSERT INTO iterations VALUES(1,1798906794288534156,1798906794293836039,1,0,0,0,0,0,0,0,0,5301883,X'008101fbccc302');
INSERT INTO iterations VALUES(1,1798906794293836039,1798906794293856683,2,0,0,0,0,0,0,0,20644,0,X'0075ae8601f61a');
INSERT INTO iterations VALUES(1,1798906794293856683,1798906794293870148,3,13465,0,0,0,0,0,0,0,0,X'00019969');
INSERT INTO iterations VALUES(1,1798906794313950825,1798906794499310702,4,185342224,0,0,0,0,17653,0,0,0,X'0051f589010009c997fb55c79ab502');
CREATE TABLE drops (
    run_id INT, loop_id INT, what TEXT, count INT NOT NULL,
    PRIMARY KEY (run_id, loop_id, what)
) WITHOUT ROWID;
CREATE TABLE services (
    name TEXT PRIMARY KEY,
    measures INT NOT NULL,    -- What any of its loops measured.
    totals BLOB NOT NULL      -- The sum of all its intervals: see ls_interval_unpack.
);
INSERT INTO services VALUES('app.js',447,X'f49af90d0304000200e280fc550000c79ab502000000000000000000000000936600000082f80200000000000000ae860100f61a00fbccc302000000a99bb15890b2b05806f70304ef06000000000000000000009366936603f3030482f802dec601079b030473002100000000a4a101a4a101039d0404fbccc302fbccc302039f0804bbc5f054e0ceee5408f703041900d10600e996b158b0eddc3b0adf030411008d06004300000000f61af61a03f90204c79ab502a0d72129ff04040300000c00060003000204040006000404030600080300060308050600000b00170037003300f19f55999e3805bf06043d00000000f08ac603');
CREATE TABLE counters (
    family TEXT,              -- 'stalls' by kind, 'drops' by what, and 'suspended_ns'.
    service TEXT,             -- '' for the collector's own.
    label TEXT, value INT NOT NULL,
    PRIMARY KEY (family, service, label)
) WITHOUT ROWID;
INSERT INTO counters VALUES('lag_added','app.js','691',1);
INSERT INTO counters VALUES('lag_moved_ns','app.js','',7386789);
INSERT INTO counters VALUES('lag_removed','app.js','689',1);
INSERT INTO counters VALUES('stalls','app.js','blocked-callback',1);
INSERT INTO counters VALUES('suspended_ns','app.js','',7386789);
CREATE TABLE cursors (
    loop_id INTEGER PRIMARY KEY,
    run_id INT NOT NULL, segment TEXT NOT NULL, position BLOB NOT NULL,
    UNIQUE (run_id, segment)
);
CREATE TABLE clock_marks (uptime_ns INTEGER PRIMARY KEY, wall_ns INT NOT NULL);
CREATE TABLE jobs (
    loop_id INT, stall_number INT, number INT,
    offset_ns INT NOT NULL, phase INT NOT NULL,
    callback_ns INT NOT NULL, tick_ns INT NOT NULL, microtask_ns INT NOT NULL, gc_ns INT NOT NULL,
    pause_ns INT NOT NULL, drain_gc_ns INT NOT NULL, ticks INT NOT NULL, microtasks INT NOT NULL,
    sampled_ns INT NOT NULL, top_ns INT NOT NULL, top_queue INT NOT NULL,
    suspended_ns INT NOT NULL, queued_ns INT NOT NULL,
    PRIMARY KEY (loop_id, stall_number, number)
) WITHOUT ROWID;
INSERT INTO jobs VALUES(1,101666680,6,17653,0,121471039,0,0,3782257,551840,0,0,0,117172190,109672191,0,4805163,4805163);
INSERT INTO jobs VALUES(1,101666680,7,125270949,0,58794761,0,0,1283798,114925,0,0,0,53633525,50418799,0,7386789,7386789);
CREATE TABLE withheld (
    loop_id INT, bucket INT, amount INT NOT NULL,
    PRIMARY KEY (loop_id, bucket)
) WITHOUT ROWID;
CREATE TABLE frames (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind INT NOT NULL,        -- enum ls_frame_kind
    function TEXT NOT NULL, file TEXT NOT NULL, module TEXT NOT NULL,
    line INT NOT NULL, col INT NOT NULL, approximate INT NOT NULL,
    ignored INT NOT NULL DEFAULT 0,     -- Its source map calls it third-party code.
    fingerprint INT NOT NULL DEFAULT 0, -- Of the file as it ran: core/fingerprint.h
    UNIQUE (function, line, col, file, module, kind, approximate, ignored, fingerprint)
);
INSERT INTO frames VALUES(1,0,'price','/tmp/shop/app.js','',2,3,0,0,340982944);
INSERT INTO frames VALUES(2,0,'','/tmp/shop/app.js','',4,18,0,0,340982944);
INSERT INTO frames VALUES(3,0,'listOnTimeout','node:internal/timers','',0,0,0,0,0);
INSERT INTO frames VALUES(4,0,'processTimers','node:internal/timers','',0,0,0,0,0);
INSERT INTO frames VALUES(5,0,'','/tmp/shop/app.js','',5,20,0,0,340982944);
CREATE TABLE requests (
    stall_id INT, number INT,
    route TEXT NOT NULL,                           -- With its method: 'GET /orders/:id'
    trace_id TEXT NOT NULL, span_id TEXT NOT NULL, -- Or ''.
    PRIMARY KEY (stall_id, number)
) WITHOUT ROWID;
CREATE TABLE stall_samples (
    stall_id INT, stack_id INT, phase INT, queue INT, state INT, syscall TEXT,
    count INT, weight_ns INT,
    first_ns INT,                -- When the first of them was taken.
    job INT NOT NULL DEFAULT 0,  -- The `number` of their job, which may have no row; or 0.
    sign INT DEFAULT 0,          -- enum ls_sample_sign
    request INT NOT NULL DEFAULT 0,  -- The `number` of their request, or 0.
    target TEXT NOT NULL DEFAULT '', -- What the first one's system call waited on.
    PRIMARY KEY (stall_id, stack_id, phase, queue, state, syscall, job, request)
) WITHOUT ROWID;
INSERT INTO stall_samples VALUES(1,1,0,0,0,'',23,123836531,1798906794326743763,6,2,0,'');
INSERT INTO stall_samples VALUES(1,2,0,0,0,'',12,58406888,1798906794443502083,7,2,0,'');
CREATE TABLE profile_samples (
    run_id INT, time_ns INT, loop_id INT,
    stack_id INT, phase INT, queue INT, state INT, syscall TEXT,
    count INT, weight_ns INT,
    route TEXT NOT NULL DEFAULT '',
    stalled INT NOT NULL DEFAULT 0, -- 1 if they fell in a stall. Only a loop that measures `hot` says.
    PRIMARY KEY (run_id, time_ns, loop_id, stack_id, phase, queue, state, syscall, route, stalled)
) WITHOUT ROWID;
INSERT INTO profile_samples VALUES(1,1798906794000000000,1,1,0,0,0,'',3,145272677,'',0);
INSERT INTO profile_samples VALUES(1,1798906794000000000,1,2,0,0,0,'',1,41463504,'',0);
DELETE FROM sqlite_sequence;
INSERT INTO sqlite_sequence VALUES('frames',5);
INSERT INTO sqlite_sequence VALUES('runs',1);
INSERT INTO sqlite_sequence VALUES('loops',1);
INSERT INTO sqlite_sequence VALUES('stalls',1);
INSERT INTO sqlite_sequence VALUES('stacks',2);
CREATE INDEX loops_by_run ON loops (run_id, end_ns);
CREATE INDEX intervals_by_time ON intervals (run_id, tier, time_ns, loop_id);
CREATE INDEX intervals_by_loop ON intervals (loop_id, tier, time_ns) WHERE tier > 0;
CREATE INDEX intervals_busy ON intervals
    (run_id, tier, time_ns, loop_id, start_ns, end_ns, wall_ns, busy_sum_ns, busy_max_ns)
    WHERE busy_sum_ns * 5 > wall_ns * 4;
CREATE INDEX stalls_by_time ON stalls (run_id, start_ns);
CREATE INDEX stalls_by_duration ON stalls (run_id, duration_ns);
CREATE INDEX stalls_unsettled ON stalls (run_id) WHERE settled = 0;
CREATE VIEW metric_names (metric, name) AS VALUES
    (0, 'timers'), (1, 'pending'), (2, 'idle'), (3, 'prepare'), (4, 'poll'), (5, 'check'),
    (6, 'close'), (7, 'outside'), (8, 'startup'), (9, 'busy'), (10, 'callback'), (11, 'tick'),
    (12, 'microtask'), (13, 'gc'), (14, 'timer-lateness'), (15, 'threadpool-wait');
CREATE VIEW queue_names (queue, name) AS VALUES
    (0, 'callback'), (1, 'tick'), (2, 'microtask'), (3, 'gc');
CREATE VIEW history AS
    SELECT * FROM intervals WHERE tier = 4
    UNION ALL
    SELECT i.* FROM unrolled u CROSS JOIN intervals i ON i.id = u.interval_id;
CREATE VIEW history_metrics AS
    SELECT run_id, loop_id, time_ns, n.name AS metric,
    CASE n.metric
        WHEN 0 THEN timers_sum_ns WHEN 1 THEN pending_sum_ns WHEN 2 THEN idle_sum_ns
        WHEN 3 THEN prepare_sum_ns WHEN 4 THEN poll_sum_ns WHEN 5 THEN check_sum_ns
        WHEN 6 THEN close_sum_ns WHEN 7 THEN outside_sum_ns WHEN 8 THEN startup_sum_ns
        WHEN 9 THEN busy_sum_ns WHEN 10 THEN callback_sum_ns WHEN 11 THEN tick_sum_ns
        WHEN 12 THEN microtask_sum_ns WHEN 13 THEN gc_sum_ns WHEN 14 THEN timer_lateness_sum_ns
        WHEN 15 THEN threadpool_wait_sum_ns
    END AS sum_ns,
    CASE n.metric
        WHEN 0 THEN timers_max_ns WHEN 1 THEN pending_max_ns WHEN 2 THEN idle_max_ns
        WHEN 3 THEN prepare_max_ns WHEN 4 THEN poll_max_ns WHEN 5 THEN check_max_ns
        WHEN 6 THEN close_max_ns WHEN 7 THEN outside_max_ns WHEN 8 THEN startup_max_ns
        WHEN 9 THEN busy_max_ns WHEN 10 THEN callback_max_ns WHEN 11 THEN tick_max_ns
        WHEN 12 THEN microtask_max_ns WHEN 13 THEN gc_max_ns WHEN 14 THEN timer_lateness_max_ns
        WHEN 15 THEN threadpool_wait_max_ns
    END AS max_ns,
    CASE n.metric
        WHEN 0 THEN timers_buckets WHEN 1 THEN pending_buckets WHEN 2 THEN idle_buckets
        WHEN 3 THEN prepare_buckets WHEN 4 THEN poll_buckets WHEN 5 THEN check_buckets
        WHEN 6 THEN close_buckets WHEN 7 THEN outside_buckets WHEN 8 THEN startup_buckets
        WHEN 9 THEN busy_buckets WHEN 10 THEN callback_buckets WHEN 11 THEN tick_buckets
        WHEN 12 THEN microtask_buckets WHEN 13 THEN gc_buckets WHEN 14 THEN timer_lateness_buckets
        WHEN 15 THEN threadpool_wait_buckets
    END AS buckets
    FROM history CROSS JOIN metric_names n WHERE buckets IS NOT NULL;
CREATE VIEW histograms AS
    WITH RECURSIVE
    reader (run_id, loop_id, metric, rest, shift, token, bucket, count) AS (
        SELECT run_id, loop_id, metric, hex(buckets), 0, 1, 0, 0 FROM history_metrics
        UNION ALL
        SELECT run_id, loop_id, metric, substr(rest, 3),
            iif(rest >= '8', shift + 7, 0),
            iif(shift, token, 0) | ((instr('123456789ABCDEF', substr(rest, 1, 1)) % 8 * 16
                + instr('123456789ABCDEF', substr(rest, 2, 1))) << shift),
            bucket + iif(shift, 0, iif(token & 1, token >> 1, 1)),
            count + iif(shift OR token & 1, 0, iif(token & 2, ~(token >> 2), token >> 2))
        FROM reader WHERE rest <> ''
    )
    SELECT run_id, loop_id, metric, bucket, 1e3 * pow(2, bucket / 32.0 - 24) AS le_ms,
        sum(count + iif(token & 2, ~(token >> 2), token >> 2)) AS count
    FROM reader WHERE shift = 0 AND token & 1 = 0 GROUP BY run_id, loop_id, metric, bucket;
CREATE VIEW percentiles AS
    WITH
    ranked AS (
        SELECT run_id, loop_id, metric, le_ms * iif(bucket, 1 + pow(2, -1 / 32.0), 1) / 2 AS ms,
            sum(count) OVER (PARTITION BY loop_id, metric ORDER BY bucket) AS seen,
            sum(count) OVER (PARTITION BY loop_id, metric) AS total
        FROM histograms
    ),
    exact AS (
        SELECT loop_id, metric, sum(sum_ns) / 1e6 AS total_ms, max(max_ns) / 1e6 AS max_ms
        FROM history_metrics GROUP BY loop_id, metric
    )
    SELECT run_id, loop_id, metric, total AS count, total_ms,
        min(iif(seen >= 0.5 * total AND 0.5 * total <= total - 1, min(ms, max_ms), max_ms)) AS p50_ms,
        min(iif(seen >= 0.9 * total AND 0.9 * total <= total - 1, min(ms, max_ms), max_ms)) AS p90_ms,
        min(iif(seen >= 0.99 * total AND 0.99 * total <= total - 1, min(ms, max_ms), max_ms))
            AS p99_ms,
        max_ms
    FROM ranked JOIN exact USING (loop_id, metric) GROUP BY loop_id, metric;
CREATE VIEW phase_percentiles AS
    SELECT run_id, loop_id, p.metric AS phase, count, total_ms, p50_ms, p90_ms, p99_ms, max_ms
    FROM percentiles p JOIN metric_names n ON n.name = p.metric WHERE n.metric < 9
    ORDER BY loop_id, n.metric;
CREATE VIEW stack_frames AS
    SELECT s.id AS stack_id, e.key AS depth, f.*
    FROM stacks s CROSS JOIN json_each(s.frames) e CROSS JOIN frames f ON f.id = e.value;
CREATE VIEW worst_stalls AS
    SELECT s.id, s.run_id, s.loop_id, l.service,
        strftime('%Y-%m-%dT%H:%M:%fZ', s.start_ns / 1e9, 'unixepoch') AS started,
        s.duration_ns / 1e6 AS duration_ms,
        CASE s.cause WHEN 0 THEN 'busy' WHEN 1 THEN 'threadpool' ELSE 'overslept' END AS cause,
        CASE s.state WHEN 0 THEN 'open' WHEN 1 THEN 'ended' ELSE 'cut' END AS state,
        (SELECT name FROM metric_names WHERE metric = s.phase AND s.cause = 0
            AND (l.measures & 1 OR s.phase = 8)) AS phase,
        (SELECT name FROM queue_names WHERE queue = s.queue AND s.cause = 0) AS queue,
        f.function, f.file, f.line
    FROM stalls s JOIN loops l ON l.id = s.loop_id LEFT JOIN frames f ON f.id = (
        SELECT id FROM stack_frames WHERE stack_id = (
            SELECT stack_id FROM stall_samples WHERE stall_id = s.id AND stack_id > 0
            GROUP BY stack_id ORDER BY sum(weight_ns) DESC LIMIT 1)
        ORDER BY kind <> 0 OR file = '' OR file GLOB 'node:*', depth LIMIT 1)
    ORDER BY s.duration_ns DESC;
CREATE INDEX stalls_uneven ON stalls (run_id, start_ns)
    WHERE (suspended_ns * 1000 > duration_ns OR resumed OR loading_ns) = 1;
COMMIT;
