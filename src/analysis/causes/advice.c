#include "analysis/causes/advice.h"

#include <fnmatch.h>

enum {
    BLOCKED = 1 << LS_KIND_BLOCKED_CALLBACK,
    STARVED = 1 << LS_KIND_TICK_STARVATION | 1 << LS_KIND_MICROTASK_STARVATION,
    MICROTASKS = 1 << LS_KIND_MICROTASK_STARVATION,
    FLOOD = 1 << LS_KIND_CALLBACK_FLOOD,
};

enum runtime { NODE, NATIVE, ANY };

/* The first rule with a match wins. Patterns are the shell's, with @(a|b). */
static const struct rule {
    unsigned kinds;
    enum runtime runtime;
    /* One frame, called by the culprit, must match all that are set. */
    const char *function, *file;
    bool asleep; /* That frame counts only if the thread slept in a system call. */
    const char *source, *syscall;
    const char *advice;
} rules[] = {
    {BLOCKED, NODE, "@(exec|execFile|spawn)Sync", .source = "*@(exec|execFile|spawn)Sync[(]*",
     .advice = "The loop waits until the child exits. Use exec(), execFile() or spawn(), and "
               "await the result."},
    {BLOCKED, NODE, "@(pbkdf2|scrypt|hkdf|argon2|generateKeyPair|generatePrime|checkPrime)Sync",
     .source = "*@(pbkdf2|scrypt|hkdf|argon2|generateKeyPair|generatePrime|checkPrime)Sync[(]*",
     .advice = "This is slow on purpose. Its form without Sync runs on the thread pool: await "
               "that through util.promisify()."},
    {BLOCKED, NODE, .file = "node:internal/crypto/*",
     .advice = "This cryptography runs on the loop. Give it a callback or use crypto.subtle, "
               "which run on the thread pool, or stream the data through it."},
    {BLOCKED, NODE, .file = "node:zlib",
     .source = "*@(gzip|gunzip|unzip|flate|flateRaw|ompress)Sync[(]*",
     .advice = "zlib's Sync calls compress on the loop. Its streams and its forms without Sync "
               "use the thread pool."},
    {BLOCKED | STARVED, NODE, "@(require|Module._load|Module.require|_load)",
     "node:internal/modules/*",
     .advice = "require() reads and compiles on the loop. Load this module at start-up, before "
               "the program takes traffic."},
    {BLOCKED, NODE, "*Sync", "node:fs", .source = "*fs.+([a-zA-Z])Sync[(]*",
     .advice = "The loop waits for the file system. Use node:fs/promises, or a stream for a "
               "large file."},
    {BLOCKED, NODE, "*@(JsonParse|JSON.parse)*", .source = "*JSON.parse[(]*",
     .advice = "JSON.parse cannot be interrupted. Limit the input's size, parse it as a stream "
               "or line by line, or parse it in a worker."},
    {BLOCKED, NODE, "*@(JsonStringif|JSON.stringify)*", .source = "*JSON.stringify[(]*",
     .advice = "JSON.stringify cannot be interrupted. Send less at once: page the result, or "
               "write it piece by piece to a stream."},
    {BLOCKED, NODE, "*@(RegExp|Irregexp)*",
     .source =
         "*@(/*([dgimsuvy]).@(test|exec)[(]|.@(match|matchAll|replace|replaceAll|search|split)[(]/"
         ")*",
     .advice = "A regular expression is backtracking or has a huge input. Remove nested "
               "quantifiers such as (a+)+, limit the input's length, or use RE2."},
    {BLOCKED, NODE, "*@(FutexEmulation|AtomicsWait)*", .source = "*Atomics.wait[(]*",
     .advice = "Atomics.wait puts the whole loop to sleep. Use Atomics.waitAsync, a message or a "
               "timer."},
    {BLOCKED, NODE, "@(structuredClone|postMessage|*ValueSerializer*|*ValueDeserializer*)",
     .source = "*@(structuredClone|postMessage)[(]*",
     .advice = "A structured clone copies the whole value on the loop. Send less at once, or "
               "transfer an ArrayBuffer."},
    {BLOCKED, NODE, "*@(sqlite3_|StatementSync)*",
     .advice = "This database driver runs queries on the loop. Add an index, or run the query in "
               "a worker."},
    {BLOCKED | FLOOD, NODE, .file = "node:internal/console/*",
     .advice = "Console output is formatted on the loop, and written there too when it goes to a "
               "terminal, a file or a pipe. Log less, or through a worker."},
    {BLOCKED, NODE, "*Sync", .source = "*[a-z]Sync[(]*",
     .advice = "The loop waits for this Sync call. Use its asynchronous form, or make the call "
               "in a worker."},
    {STARVED, NODE, .file = "node:internal/@(streams|webstreams)/*",
     .advice = "A stream whose ends are always ready never lets the loop turn. Every few ms, "
               "await setImmediate() in its source or in a transform."},
    {MICROTASKS, NODE, "queueMicrotask", .source = "*queueMicrotask[(]*",
     .advice = "queueMicrotask() does not yield to timers or I/O. Queue the next batch with "
               "setImmediate()."},
    {FLOOD, NODE, "@(listOnTimeout|processTimers)",
     .advice = "Timers that are due together run in one turn. Spread their deadlines with "
               "jitter, or use one timer that does a batch each turn."},
    {FLOOD, NODE, "processImmediate",
     .advice = "All immediates already queued run in one turn. Queue the next one from the last, "
               "not all of them at once."},
    {BLOCKED, ANY, "?(__libc_|__GI___libc_|_int_)@(malloc|calloc|realloc|free|memalign)",
     .asleep = true, .syscall = "@(brk|mmap|munmap|mremap|madvise|mprotect)",
     .advice = "The loop waited for the memory allocator: another thread held its lock, or the "
               "kernel was slow to map memory. Allocate less or reuse buffers, and see whether the "
               "host is short of CPU or memory."},
    {BLOCKED, NATIVE, .syscall = "*nanosleep",
     .advice = "Sleeping stops the whole loop. Start a timer, and continue in its callback."},
    {BLOCKED, NATIVE, .syscall = "futex*",
     .advice = "The loop waits for a lock or another thread. Have that thread wake the loop with "
               "uv_async_send() instead."},
    {BLOCKED, NODE, .syscall = "futex*",
     .advice = "The loop waits for a lock or another thread, as in Atomics.wait(). Wait for a "
               "message instead, or make the call in a worker. If none of your code is on the "
               "stack, see whether the host is short of CPU."},
    {BLOCKED, NATIVE, .syscall = "wait*",
     .advice = "The loop waits until a child exits. Start it with uv_spawn()."},
    {BLOCKED, ANY, .syscall = "?*",
     .advice = "The loop is asleep in a system call. Use the asynchronous form of this "
               "operation, or do it on another thread."},
};

#define LIVE_HEAP "Pauses grow with the live heap. Bound caches, and stream large data."
#define ENDLESS_DRAIN                                                                              \
    "A queue is drained until it is empty, however much its jobs add. Continue in a later turn "   \
    "of the loop, or let the starvation guard yield."

/* For when no rule suggests anything more specific. */
static const struct {
    const char *usual;
    const char *native; /* For programs other than Node, where it differs. */
} general[LS_KIND_COUNT] = {
    [LS_KIND_BLOCKED_CALLBACK] = {"Move this work to a worker thread, or cut it into slices of a "
                                  "few ms with await setImmediate() between them.",
                                  "Move this work to the thread pool with uv_queue_work(), or do a "
                                  "few ms of it in each turn of the loop."},
    [LS_KIND_TICK_STARVATION] = {"A tick queued by a tick runs before any timer or I/O. Queue the "
                                 "next step with setImmediate() instead of process.nextTick().",
                                 ENDLESS_DRAIN},
    [LS_KIND_MICROTASK_STARVATION] =
        {"`await` on a settled promise does not yield, nor does .then(). Every few ms: await "
         "setImmediate(), from node:timers/promises.",
         ENDLESS_DRAIN},
    [LS_KIND_CALLBACK_FLOOD] = {.usual =
                                    "Everything that is ready runs in one turn. Limit how much is "
                                    "started at once, or queue the work and do a batch each turn."},
    [LS_KIND_GC] = {LIVE_HEAP " If the objects are short-lived, raise --max-semi-space-size.",
                    LIVE_HEAP},
    [LS_KIND_SATURATED] = {.usual =
                               "There is more work than one thread can do. Add processes or shed "
                               "load; `loopscope run --sample-hz 99` shows where the time goes."},
    [LS_KIND_THREADPOOL] = {.usual =
                                "File, DNS, crypto and zlib jobs share 4 threads by default. Limit "
                                "how many long jobs run at once, or raise UV_THREADPOOL_SIZE."},
    [LS_KIND_SUSPENDED] = {.usual = "No code is to blame. Look for a CPU limit, an overloaded "
                                    "host, SIGSTOP or a debugger."},
};

/* A program that is killed may only have been caught in the middle of ordinary work. One that had
 * been in the same callback for this long may well have been waiting for ever. */
#define HUNG_NS LS_SECOND

static bool matches(const char *pattern, const char *text) {
    return fnmatch(pattern, text, FNM_EXTMATCH) == 0;
}

static bool matches_frames(const struct rule *rule, const struct ls_judged *judged) {
    const struct ls_culprit *culprit = &judged->culprit;
    if (!culprit->trace || (!rule->function && !rule->file))
        return false;
    /* What makes a flood or a drain is outside the culprit. */
    bool callees = judged->class.kind == LS_KIND_BLOCKED_CALLBACK && culprit->site;
    for (size_t i = 0; i < (callees ? culprit->index : culprit->trace->count); i++) {
        const struct ls_frame *frame = &culprit->trace->sites[i]->frame;
        if ((!rule->function || matches(rule->function, frame->function)) &&
            (!rule->file || matches(rule->file, frame->file)))
            return true;
    }
    return false;
}

static const char *advise_startup(const struct ls_judged *judged) {
    if (judged->class.standing == LS_STANDING_NOTE)
        return "This delays only the start. Load large modules and data when they are first "
               "needed if that matters.";
    return "The program did not finish starting, so its loop never ran.";
}

/* Whether the job began in a dependency, even if that then called the application. */
static bool is_dependencys_job(const struct ls_trace *trace) {
    for (size_t i = trace ? trace->in_loop : 0; i-- > 0;) {
        if (trace->sites[i]->role != LS_ROLE_RUNTIME)
            return trace->sites[i]->role == LS_ROLE_DEPENDENCY;
    }
    return false;
}

static const char *advise_generally(const struct ls_judged *judged) {
    const struct ls_class *class = &judged->class;
    bool blocked = class->kind == LS_KIND_BLOCKED_CALLBACK;
    if (blocked && !class->ended && class->length_ns >= HUNG_NS)
        return "If this code waits for something to change, it never will: no timer, I/O or "
               "message is handled until it returns. If it is only slow, do it in slices.";
    if (class->kind == LS_KIND_SATURATED && judged->loop->sample_hz)
        return "There is more work than one thread can do. Add processes or shed load; the flame "
               "graph in `loopscope report --html FILE` shows where the time goes.";
    if (judged->loop->source != LS_SOURCE_NODE && general[class->kind].native)
        return general[class->kind].native;
    if (class->kind == LS_KIND_MICROTASK_STARVATION && is_dependencys_job(judged->culprit.trace))
        return "A library runs these promises, and none waits for I/O, so they all run at once. "
               "Give it less in one call (a page, a limit on a query's size), and await "
               "setImmediate() between calls.";
    if (blocked && judged->loop->thread == LS_THREAD_WORKER)
        return "Only this worker's own timers and messages had to wait. If they matter, cut the "
               "work into slices of a few ms with await setImmediate() between them.";
    return general[class->kind].usual;
}

const char *ls_advise(const struct ls_judged *judged, const char *source, const char *syscall) {
    const struct ls_class *class = &judged->class;
    if (class->phase == LS_PHASE_STARTUP && !(1 << class->kind & STARVED) &&
        !ls_kinds[class->kind].note)
        return advise_startup(judged);

    enum runtime runtime = judged->loop->source == LS_SOURCE_NODE ? NODE : NATIVE;
    for (const struct rule *rule = rules; rule < rules + LS_COUNTOF(rules); rule++) {
        if (!(rule->kinds >> class->kind & 1) || (rule->runtime != ANY && rule->runtime != runtime))
            continue;
        if (((*syscall || !rule->asleep) && matches_frames(rule, judged)) ||
            (rule->source && matches(rule->source, source)) ||
            (rule->syscall && matches(rule->syscall, syscall)))
            return rule->advice;
    }
    return advise_generally(judged);
}
