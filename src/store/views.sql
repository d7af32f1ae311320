-- Views for people with plain sqlite3. The program itself reads the tables.

CREATE VIEW metric_names (metric, name) AS VALUES
    (0, 'timers'), (1, 'pending'), (2, 'idle'), (3, 'prepare'), (4, 'poll'), (5, 'check'),
    (6, 'close'), (7, 'outside'), (8, 'startup'), (9, 'busy'), (10, 'callback'), (11, 'tick'),
    (12, 'microtask'), (13, 'gc'), (14, 'timer-lateness'), (15, 'threadpool-wait');

CREATE VIEW queue_names (queue, name) AS VALUES
    (0, 'callback'), (1, 'tick'), (2, 'microtask'), (3, 'gc');

-- Everything that was recorded, once, at the coarsest resolution.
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

-- Decodes the blobs a byte at a time. `token` is the varint so far, and is whole when `shift` is 0;
-- `bucket` and `count` are the state before it.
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

-- Nearest-rank percentiles of the merged buckets, as `loopscope hist` gives them.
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

-- The frame is the top of the heaviest stack, preferring a script's frame outside Node itself. It
-- is a pointer, not the culprit that `loopscope report` works out.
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
