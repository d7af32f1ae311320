/* The segment: a file in the spool through which one loop's recorder talks to a collector.
 *
 * The recorder maps it and is the only writer. A collector reads it with pread, at any time, also
 * after the process has died, and trusts nothing in it. It starts with `struct ls_segment`, whose
 * counters only grow, so a reader takes differences and can be away for any time. The rings follow.
 * Times are CLOCK_MONOTONIC nanoseconds and integers are in the host's byte order.
 *
 * Programs outlive upgrades, so a collector meets segments both older and newer than itself. It
 * reads every older version. A newer one may add the following, and older collectors pass over it:
 *   - types of record, kinds of frame, gaps and labels;
 *   - members at the end of a record's struct, unless the record is a list or has bytes after it;
 *   - values of a record's enumerations, though such a record then counts as lost.
 * Any other change must raise `oldest_reader`. `struct ls_identity` never changes, so that a
 * collector can always say whose segment it could not read. */
#ifndef LS_SEGMENT_H
#define LS_SEGMENT_H

#include <string.h>

#include "core/hash.h"
#include "core/histogram.h"
#include "core/metric.h"
#include "core/request.h"
#include "core/stack.h"

#define LS_SEGMENT_MAGIC UINT64_C(0x65706f63736c736c)
#define LS_SEGMENT_VERSION 2

enum ls_source { LS_SOURCE_NODE, LS_SOURCE_LIBUV, LS_SOURCE_LOOPSCOPE };
enum ls_thread { LS_THREAD_MAIN, LS_THREAD_WORKER };

/* Fixed before the segment appears in the spool. Strings end with NUL and may hold any bytes. */
struct ls_identity {
    uint64_t magic;
    uint16_t version;
    uint16_t oldest_reader; /* The lowest LS_SEGMENT_VERSION that can read it; 0 for any. */
    uint32_t source;        /* enum ls_source */
    uint64_t id;            /* Random. */
    uint32_t pid, parent_pid, tid;
    uint32_t thread; /* enum ls_thread */
    uint64_t start_ns;
    uint64_t start_wall_ns; /* The same instant since the Unix epoch. */
    uint64_t threshold_ns;
    uint32_t sample_hz; /* As asked for; 0 for the default rate, or for none. */
    uint32_t traced;    /* 1 if every span goes to the ring. */
    char runtime[48];   /* "node 20.20.2", "libuv 1.44.2" or "libloopscope 0.1.0". */
    char service[128];  /* From the environment; empty if it names none. */
    char program[256];  /* The executable's path. */
    char script[512];   /* The entry script's path, or empty; then see probe/recorder/identity.h. */
};

struct ls_counts {
    uint64_t iterations, callbacks, ticks, microtasks;
    uint64_t yields; /* Times that libloopscope's guard interrupted a drain. */
};

/* The sum of `time_ns` is `since_ns` minus `start_ns`. The time after `since_ns` belongs to
 * time_ns[phase][queue] and is added at the next boundary, so a reader adds it itself. A read can
 * fall between those two stores: when that time is long, read until two copies agree. */
struct ls_activity {
    uint64_t since_ns;
    uint32_t phase; /* enum ls_phase, or LS_PHASE_WAIT. */
    uint32_t queue; /* enum ls_queue */
    struct ls_counts counts;
    uint64_t time_ns[LS_PHASE_COUNT + 1][LS_QUEUE_COUNT];
};

struct ls_status {
    /* The last time the watchdog looked at the loop. It looks often unless the loop is waiting. */
    uint64_t seen_ns;
    /* When the loop ended; 0 if it has not, or if its process was killed. Written last of all. */
    uint64_t end_ns;
    uint32_t measures; /* enum ls_measure */
    uint32_t gaps;     /* A bit for each `enum ls_gap`. */
    char note[256];    /* A reason that no gap stands for, as one sentence; or empty. */
};

/* Values at least this long also go to `latest_ns`. */
#define LS_EXACT_FROM_NS (64 * LS_US)

struct ls_metric_summary {
    uint64_t sum_ns, max_ns; /* A metric whose sum has not changed need not be read. */
};

struct ls_metric_buckets {
    uint32_t counts[LS_BUCKET_COUNT]; /* These wrap. */
    /* The last value in each bucket, which gives an interval's maximum when `max_ns` has not
     * moved. */
    float latest_ns[LS_BUCKET_COUNT];
};

enum ls_ring_id {
    LS_RING_STALLS,  /* From the loop's thread: finished stalls, and what follows them. */
    LS_RING_SPANS,   /* From the loop's thread: SPANS records. */
    LS_RING_SAMPLES, /* From the watchdog: all other records, open stalls among them. */
    LS_RING_COUNT,
};

/* Records lie end to end and wrap around; the one at position p starts at file offset
 * `offset + p % size`. The writer never waits: it moves `tail` past the oldest records, overwrites
 * them, then moves `head`. A reader copies up to `head`, reads `tail` again and discards whatever
 * lay before it. Gaps in `sequence` count the records it lost. */
struct ls_ring {
    uint64_t offset, size; /* The size can shrink, but only before the ring has wrapped. */
    uint64_t head, tail;
    uint64_t refused; /* Records not written because the spool was full. */
};

struct ls_segment {
    struct ls_identity identity;
    struct ls_status status;
    struct ls_ring rings[LS_RING_COUNT];
    /* What the writer's time namespace adds to the host's CLOCK_MONOTONIC. Fixed, like the
     * identity. */
    int64_t clock_skew_ns;
    /* Of the time in the loop's phases, how much the watchdog has seen the thread stopped or
     * waiting for a CPU. */
    uint64_t suspended_ns;
    /* When the process started, on the wall clock, if that was before its recording did; else 0. */
    uint64_t born_wall_ns;
    _Alignas(64) struct ls_activity activity;
    struct ls_metric_summary summaries[LS_METRIC_RECORDED];
    struct ls_metric_buckets buckets[LS_METRIC_RECORDED];
};

enum ls_record_type {
    LS_RECORD_STALL = 1, /* struct ls_stall */
    LS_RECORD_VICTIMS,   /* struct ls_victims */
    LS_RECORD_SPANS,     /* struct ls_span, one or more. */
    LS_RECORD_SAMPLE,    /* struct ls_sample */
    LS_RECORD_REFINE,    /* struct ls_refine */
    LS_RECORD_FRAMES,    /* struct ls_raw_frame, one or more, innermost first. */
    LS_RECORD_SNAPSHOT,  /* struct ls_snapshot, then the stack's bytes. */
    LS_RECORD_MAPS,      /* The lines of /proc/self/maps that name a file or the vDSO. */
    LS_RECORD_SCRIPT,    /* A script as the engine saw it, in UTF-8, if it is small enough. */
    LS_RECORD_DEATH,     /* struct ls_death */
    LS_RECORD_RETURN,    /* struct ls_return */
    LS_RECORD_JOB,       /* struct ls_long_job */
    LS_RECORD_REQUEST,   /* struct ls_request_record */
    LS_RECORD_TRAFFIC,   /* struct ls_traffic */
    LS_RECORD_TARGET,    /* struct ls_call_target, then its path. */
};

enum { LS_RECORD_MOST_BYTES = 256 * 1024 };

/* The payload follows, padded to a multiple of 8 bytes. It is the body that the type calls for, and
 * then, with no padding between them, any labels. */
struct ls_record {
    uint32_t size;        /* Of the payload, without padding. */
    uint16_t type;        /* enum ls_record_type */
    uint16_t labels_size; /* How much of the payload's end is labels. */
    uint64_t sequence;    /* From 0 in each ring. */
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
               "version 1 has 32 bits for `type` and for `version`");

static inline uint64_t ls_record_bytes(uint64_t payload_size) {
    return sizeof(struct ls_record) + ((payload_size + 7) & ~UINT64_C(7));
}

static inline size_t ls_record_body_size(const struct ls_record *record) {
    return ls_minus(record->size, record->labels_size);
}

/* A fact about a record, such as the route of the request that a stall ran for. In the payload it
 * is a byte for each size, then the key, then the value. Neither has a NUL, and as read, either may
 * hold any bytes. */
struct ls_record_label {
    const char *key, *value;
    uint8_t key_size, value_size;
};

/* Appends a label to the `used` bytes at `labels`, if it fits in `room`. Returns the new size. */
static inline size_t ls_label_put(char *labels, size_t used, size_t room,
                                  struct ls_record_label label) {
    size_t end = used + 2 + label.key_size + label.value_size;
    if (end > LS_MIN(room, UINT16_MAX))
        return used;
    labels[used] = (char)label.key_size;
    labels[used + 1] = (char)label.value_size;
    memcpy(labels + used + 2, label.key, label.key_size);
    memcpy(labels + end - label.value_size, label.value, label.value_size);
    return end;
}

/* Gives the labels of a record whose payload follows it, one for each call; `*at` starts as 0.
 * Returns false after the last, or at one that is cut short. */
static inline bool ls_label_next(const struct ls_record *record, size_t *at,
                                 struct ls_record_label *label) {
    size_t left = record->labels_size <= record->size ? ls_minus(record->labels_size, *at) : 0;
    if (left < 2)
        return false;
    const char *bytes = (const char *)(record + 1) + record->size - left;
    uint8_t key_size = (uint8_t)bytes[0], value_size = (uint8_t)bytes[1];
    if (left - 2 < (size_t)key_size + value_size)
        return false;
    *label = (struct ls_record_label){bytes + 2, bytes + 2 + key_size, key_size, value_size};
    *at += 2U + key_size + value_size;
    return true;
}

/* Stands for "no record" where a ring position is expected. */
#define LS_NO_RECORD UINT64_MAX

enum ls_stall_cause {
    /* The loop was busy for at least the threshold. Also Node's startup and its time outside the
     * loop, when the stall's time lies in those phases. */
    LS_STALL_BUSY,
    /* A run of jobs waited for a pool thread. `duration_ns` is the longest wait and
     * `counts.callbacks` the number of jobs that waited at least the threshold. */
    LS_STALL_POOL,
    /* Poll came back `duration_ns` after an event or its timeout had woken it: the thread was not
     * allowed to run. This alone can be shorter than the threshold. */
    LS_STALL_OVERSLEPT,
};

enum ls_stall_state {
    LS_STALL_OPEN,  /* Still going when written. Later records with this id replace it. */
    LS_STALL_ENDED, /* The loop came back. Final, like the next. */
    LS_STALL_CUT,   /* The thread or process ended inside it. */
};

/* One piece of a stall, with the phase and queue that it ran in. */
struct ls_piece {
    uint64_t ns;
    uint32_t phase, queue;
};

struct ls_drain {
    uint64_t tick_ns, microtask_ns; /* Without GC. */
    uint64_t ticks, microtasks;
    uint32_t phase, reserved;
};

#define LS_UNKNOWN UINT64_MAX

/* An open record can reach the reader after the final one, since they use different rings. */
struct ls_stall {
    uint64_t id; /* Unique within the loop, across causes; never 0, and below 2^63. */
    uint32_t cause, state;
    uint64_t start_ns, duration_ns;
    uint64_t time_ns[LS_PHASE_COUNT][LS_QUEUE_COUNT]; /* Adds up to `duration_ns`. */
    /* Within the stall, except `iterations`: those that had finished before it. */
    struct ls_counts counts;

    /* The longest of each, the one in progress included; 0 if none reached a 16th of the
     * threshold. */
    struct ls_piece callback; /* One macrotask's own code, without its drains and GC. */
    struct ls_piece gc;
    struct ls_drain drain;

    /* Single ticks and microtasks are not timed, but samples tell them apart: of `sampled_ns`,
     * `job.ns` fell in the one callback, tick or microtask that drew the most. */
    uint64_t sampled_ns;
    struct ls_piece job;

    uint64_t cpu_ns;     /* An estimate, or LS_UNKNOWN. */
    uint64_t blocked_ns; /* Seen asleep in a system call. */
    /* The rest: waiting for a CPU, throttled, stopped or paused in a debugger. The busy metric gets
     * `duration_ns` minus this. */
    uint64_t suspended_ns;
    uint64_t timer_late_ns; /* The most that a timer was late by its end, or LS_UNKNOWN. */

    /* A version 1 record ends here. */
    uint64_t system_ns; /* Of `cpu_ns`, by the scheduler's ticks; or LS_UNKNOWN. */
    uint64_t
        queued_ns;    /* Of `suspended_ns`, the part in which the rest of the process could run. */
    uint32_t early;   /* Under 30 s old, it had had no client, nor waited for 1 s. */
    uint32_t resumed; /* It lay outside the loop, which then ran again. */
    /* The store adds these up, if it is early or outside: samples that had Node's module loader on
     * the stack, and those that had only other scripts. */
    uint64_t loading_ns, running_ns;
    uint64_t long_jobs;    /* How many JOB records it has had. */
    uint64_t other_job_ns; /* The longest job that has none, counted as `callback` is. */
};

#define LS_STALL_LEAST_BYTES offsetof(struct ls_stall, system_ns)

static inline uint64_t ls_stall_own_ns(const struct ls_stall *stall) {
    return ls_minus(stall->duration_ns, stall->suspended_ns);
}

/* The part of its suspension in which the whole process stood still. */
static inline uint64_t ls_stall_stopped_ns(const struct ls_stall *stall) {
    return ls_minus(stall->suspended_ns, stall->queued_ns);
}

/* Whether its time belongs in the busy metric, and so in lag. */
static inline bool ls_stall_is_busy(const struct ls_stall *stall) {
    uint64_t beyond = 0;
    for (unsigned queue = 0; queue < LS_QUEUE_COUNT; queue++)
        beyond |= stall->time_ns[LS_PHASE_OUTSIDE][queue] | stall->time_ns[LS_PHASE_STARTUP][queue];
    return stall->cause == LS_STALL_BUSY && !beyond;
}

/* A macrotask that, with its drains, reached the threshold by itself. It is written when it ends,
 * so its stall's first record may come after it. Where callbacks are not measured it is a whole
 * phase.
 */
struct ls_long_job {
    uint64_t stall_id;
    uint64_t number;    /* As in its samples. */
    uint64_t offset_ns; /* From the stall's start. */
    uint64_t phase;
    uint64_t time_ns[LS_QUEUE_COUNT];
    uint64_t pause_ns, drain_gc_ns; /* Its longest GC pause, and the GC within its drains. */
    uint64_t ticks, microtasks;
    uint64_t sampled_ns, top_ns, top_queue; /* As a stall's `sampled_ns` and `job`. */
    uint64_t suspended_ns, queued_ns;       /* The stall's, from its start to this job's end. */
};

/* Follows a stall's final record when the next poll found I/O waiting. */
struct ls_victims {
    uint64_t stall_id;
    uint64_t io_events;
};

/* Follows a stall's final record, in a loop that serves HTTP. Either count may be LS_UNKNOWN. */
struct ls_traffic {
    uint64_t stall_id;
    uint64_t in_flight; /* Requests that had begun and were not yet answered. */
    uint64_t waited;    /* A lower bound on those that could not begin until it was over. */
};

/* Its labels have the rest of a `struct ls_request_facts`. */
struct ls_request_record {
    uint64_t id;
    /* 0 in a record that samples refer to. Otherwise more is now known about a request of this
     * stall, such as its template. */
    uint64_t stall_id;
};

#define LS_LABEL_ROUTE "route"
#define LS_LABEL_TRACEPARENT "traceparent"

/* What a blocked system call was given: a descriptor, with the kernel's name for it, or a path. */
struct ls_call_target {
    int64_t descriptor; /* -1 for a path. */
};

/* The loop has reaped a child process that died of a signal. */
struct ls_death {
    uint64_t time_ns;
    uint32_t pid, signal;
};

/* One phase of one iteration. Unless the loop is traced, only those around a stall are written.
 * Spans of an iteration are consecutive, and any gap between two spans is wait. */
struct ls_span {
    uint64_t start_ns;
    uint64_t time_ns[LS_QUEUE_COUNT];
    uint64_t iteration : 56; /* Counts every stretch of work between waits, from 1. */
    uint64_t phase : 8;
};

enum ls_thread_state {
    LS_STATE_RUNNING, /* Or ready to. */
    LS_STATE_BLOCKED,
    LS_STATE_PAUSED, /* In a debugger. */
};

/* The stack is the native frames of `snapshot` (only those inside the innermost script frame, if
 * there is one) followed by `frames`. All three are positions of earlier records in the same ring,
 * which samples share; any may be LS_NO_RECORD, or overwritten by now. */
struct ls_sample {
    uint64_t stall_id; /* 0 for a sample of busy time. Those also cover stalls. */
    uint64_t time_ns;
    uint64_t weight_ns; /* How much time it stands for. */
    uint64_t frames, snapshot, maps;
    uint32_t phase, queue;
    uint32_t state;  /* enum ls_thread_state */
    int32_t syscall; /* The call it was blocked in, or -1. */

    /* Version 1 ends here. */
    uint64_t later; /* As in `struct ls_return`, or LS_NO_RECORD. */
    /* From V8 12 the optimizer drops the check for interrupts from a loop with a constant count, so
     * the loop's time lands on whichever function is called next. These show when that happens.
     * Each is a number for a function, or 0. */
    uint64_t served_by;       /* Whose code served the interrupt that gave `frames`. */
    uint64_t running;         /* Whose machine code a signal found running since the last sample. */
    uint64_t running_name;    /* Its ls_function_hash. */
    uint32_t answered;        /* 1 if `frames` came by an interrupt, and `served_by` counts. */
    uint32_t witnessed;       /* 1 if that signal came, and `running` counts. */
    uint64_t job;             /* The same for all samples of one macrotask and its drains. */
    uint64_t request, target; /* Positions too. */
    uint64_t stalled;         /* 1 for a sample of busy time that fell in a stall. */
};

#define LS_SAMPLE_LEAST_BYTES offsetof(struct ls_sample, later)

static inline uint64_t ls_function_hash(const char *name, size_t name_size, const char *file,
                                        size_t file_size) {
    return ls_hash(ls_hash(0, name, name_size), file, file_size);
}

/* During a native call, script frames are read from outside, without their lines. When the call has
 * returned the engine gives a `later` stack, with lines. Callers that are in both have not moved.
 * This concerns the stall's samples so far that used `frames`. */
struct ls_return {
    uint64_t stall_id;
    uint64_t frames, later;
};

/* From version 1: the stall's samples so far that used `frames` should have used `better`. */
struct ls_refine {
    uint64_t stall_id;
    uint64_t frames, better;
};

/* Followed by the name and the file, without NULs, padded together to a multiple of 8 bytes, and
 * then by `extra_size` bytes, padded too. */
struct ls_raw_frame {
    /* In a frame without a name: a function or a C++ vtable to look up in the sample's maps.
     * In a script frame: 1 plus the position of its SCRIPT record, or 0. */
    uint64_t address;
    /* From 1, in UTF-16 units, in the script as the engine saw it. With no line, the second is the
     * offset from the script's start instead, or 0. */
    uint32_t line, column;
    uint16_t name_size, file_size;
    uint8_t kind;        /* enum ls_frame_kind */
    uint8_t approximate; /* The position is a guess. */
    uint16_t extra_size;
};

/* The extra bytes of a script frame, followed by the name of the function that it has called. */
struct ls_raw_script {
    uint32_t length; /* Of the script. This and the next are in UTF-16 units. */
    /* For a frame with no line: its function's extent, and where the script begins in its file. An
     * awaiter's `end` is where it waits instead, or 0. */
    uint32_t start, end;
    int32_t line_offset, column_offset;
    uint16_t callee_size;
    /* It had no frame of its own, but V8 may have inlined it: it lies on the only recorded path of
     * calls from the next real frame to the one before. */
    uint8_t inferred;
    uint8_t is_job; /* It was on no stack, but is what the current microtask calls or resumes. */
};

static inline size_t ls_raw_frame_extra_offset(const struct ls_raw_frame *frame) {
    return sizeof(*frame) + (((size_t)frame->name_size + frame->file_size + 7) & ~(size_t)7);
}

static inline size_t ls_raw_frame_bytes(const struct ls_raw_frame *frame) {
    return ls_raw_frame_extra_offset(frame) + (((size_t)frame->extra_size + 7) & ~(size_t)7);
}

enum { LS_SNAPSHOT_MOST_BYTES = 32 * 1024, LS_SNAPSHOT_REGISTERS = 33 };

/* A thread's registers. The bytes that follow are its stack from `sp` up. They can hold secrets,
 * and go no further than the unwinder. */
struct ls_snapshot {
    uint64_t pc, sp;
    uint64_t registers[LS_SNAPSHOT_REGISTERS]; /* By DWARF number. */
    uint64_t known; /* Bit i is set if registers[i] is. A blocked thread gives only pc and sp. */
};

#endif
