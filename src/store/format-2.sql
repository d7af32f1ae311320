-- What format 2 adds to schema.sql.

-- The signal that a loop's process died of, and whether --duration had run out by then.
ALTER TABLE loops ADD COLUMN exit_signal INT;
ALTER TABLE loops ADD COLUMN timed_out INT NOT NULL DEFAULT 0;

-- Of the time in the loop's phases, how much the thread was stopped or waiting for a CPU.
ALTER TABLE intervals ADD COLUMN suspended_ns INT NOT NULL DEFAULT 0;

-- More fields of `struct ls_stall`.
ALTER TABLE stalls ADD COLUMN system_ns INT;
ALTER TABLE stalls ADD COLUMN queued_ns INT NOT NULL DEFAULT 0;
ALTER TABLE stalls ADD COLUMN early INT NOT NULL DEFAULT 0;
ALTER TABLE stalls ADD COLUMN resumed INT NOT NULL DEFAULT 0;
ALTER TABLE stalls ADD COLUMN loading_ns INT NOT NULL DEFAULT 0;
ALTER TABLE stalls ADD COLUMN running_ns INT NOT NULL DEFAULT 0;
ALTER TABLE stalls ADD COLUMN long_jobs INT NOT NULL DEFAULT 0;
ALTER TABLE stalls ADD COLUMN other_job_ns INT NOT NULL DEFAULT 0;
-- Those of `struct ls_traffic`; NULL if unknown.
ALTER TABLE stalls ADD COLUMN in_flight INT;
ALTER TABLE stalls ADD COLUMN waited INT;
-- The condition is LS_UNEVEN_STALLS in read-stalls.c, word for word.
CREATE INDEX stalls_uneven ON stalls (run_id, start_ns)
    WHERE (suspended_ns * 1000 > duration_ns OR resumed OR loading_ns) = 1;

-- The fields of `struct ls_long_job`. A job that was the whole of its stall has no row.
CREATE TABLE jobs (
    loop_id INT, stall_number INT, number INT,
    offset_ns INT NOT NULL, phase INT NOT NULL,
    callback_ns INT NOT NULL, tick_ns INT NOT NULL, microtask_ns INT NOT NULL, gc_ns INT NOT NULL,
    pause_ns INT NOT NULL, drain_gc_ns INT NOT NULL, ticks INT NOT NULL, microtasks INT NOT NULL,
    sampled_ns INT NOT NULL, top_ns INT NOT NULL, top_queue INT NOT NULL,
    suspended_ns INT NOT NULL, queued_ns INT NOT NULL,
    PRIMARY KEY (loop_id, stall_number, number)
) WITHOUT ROWID;

-- The requests that a stall's samples ran for: the fields of `struct ls_request_facts`.
CREATE TABLE requests (
    stall_id INT, number INT,
    route TEXT NOT NULL,                           -- With its method: 'GET /orders/:id'
    trace_id TEXT NOT NULL, span_id TEXT NOT NULL, -- Or ''.
    PRIMARY KEY (stall_id, number)
) WITHOUT ROWID;

-- What a live loop's next intervals are not to add to its service's lag: iterations in a bucket of
-- `busy`, or with a `bucket` of -1, nanoseconds of wait.
CREATE TABLE withheld (
    loop_id INT, bucket INT, amount INT NOT NULL,
    PRIMARY KEY (loop_id, bucket)
) WITHOUT ROWID;

-- SQLite cannot widen a key in place, so the next three tables are made again. No column
-- before the key's last is NOT NULL unless it is in the key: SQLite 3.40's integrity_check
-- would find NULLs in it.
CREATE TABLE old_samples AS SELECT * FROM stall_samples;
DROP TABLE stall_samples;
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
INSERT INTO stall_samples SELECT *, 0, 0, 0, '' FROM old_samples;
DROP TABLE old_samples;

CREATE TABLE old_samples AS SELECT * FROM profile_samples;
DROP TABLE profile_samples;
CREATE TABLE profile_samples (
    run_id INT, time_ns INT, loop_id INT,
    stack_id INT, phase INT, queue INT, state INT, syscall TEXT,
    count INT, weight_ns INT,
    route TEXT NOT NULL DEFAULT '',
    stalled INT NOT NULL DEFAULT 0, -- 1 if they fell in a stall. Only a loop that measures `hot` says.
    PRIMARY KEY (run_id, time_ns, loop_id, stack_id, phase, queue, state, syscall, route, stalled)
) WITHOUT ROWID;
INSERT INTO profile_samples SELECT *, '', 0 FROM old_samples;
DROP TABLE old_samples;

-- The table's counter is set aside meanwhile, so that no id is ever given twice.
CREATE TABLE old_frames AS SELECT * FROM frames;
UPDATE sqlite_sequence SET name = 'old_frames' WHERE name = 'frames';
DROP TABLE frames;
CREATE TABLE frames (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind INT NOT NULL,        -- enum ls_frame_kind
    function TEXT NOT NULL, file TEXT NOT NULL, module TEXT NOT NULL,
    line INT NOT NULL, col INT NOT NULL, approximate INT NOT NULL,
    ignored INT NOT NULL DEFAULT 0,     -- Its source map calls it third-party code.
    fingerprint INT NOT NULL DEFAULT 0, -- Of the file as it ran: core/fingerprint.h
    UNIQUE (function, line, col, file, module, kind, approximate, ignored, fingerprint)
);
UPDATE sqlite_sequence SET name = 'frames' WHERE name = 'old_frames';
INSERT INTO frames SELECT *, 0, 0 FROM old_frames;
DROP TABLE old_frames;
