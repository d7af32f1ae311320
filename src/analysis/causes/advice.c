#include "analysis/causes/advice.h"

#include <fnmatch.h>
#include <string.h>

#include "analysis/causes/clue.h"

enum {
    BLOCKED = 1 << LS_KIND_BLOCKED_CALLBACK,
    STARVED = 1 << LS_KIND_TICK_STARVATION | 1 << LS_KIND_MICROTASK_STARVATION,
    MICROTASKS = 1 << LS_KIND_MICROTASK_STARVATION,
    FLOOD = 1 << LS_KIND_CALLBACK_FLOOD,
    /* Where doing less work is a cure, however it is spread over callbacks. */
    BUSY = BLOCKED | FLOOD | 1 << LS_KIND_SATURATED,
};

/* Advice about a lesser part of the time would leave the stall in place. */
#define MOST 0.5
/* A handler that builds a schema then also uses it, and the use takes up to as long again. All of
 * the building can go, so it is worth naming at a third. */
#define MUCH (1.0 / 3)

enum runtime { NODE, NATIVE, ANY };

struct rule {
    unsigned kinds;
    enum runtime runtime;
    struct ls_clue clue;
    bool waste;         /* The work need not be done at all: MUCH of the time is enough. */
    const char *source; /* A pattern for the culprit's line, for a call that can leave no frame. */
    bool may_sleep;     /* That call may be in a system call. */
    const char *advice; /* "{otherwise}" stands for what the system call waited on, if known. */
};

static bool is_emit(const struct ls_site *site) {
    return strcmp(site->frame.file, "node:events") == 0 &&
           strcmp(site->frame.function, "emit") == 0;
}

/* Every request's handler is under an emit(), so being under one says nothing. Time in emit()
 * itself does: all that it does is copy the list of listeners and walk it. */
static bool ends_in_emit(const struct ls_trace *trace) {
    return trace->in_loop > 0 && is_emit(trace->sites[0]);
}

/* The application emitted an event, and this is the listener's own time. */
static bool ends_in_own_listener(const struct ls_trace *trace) {
    size_t at = trace->in_loop > 0 && trace->sites[0]->role == LS_ROLE_APPLICATION;
    return at + 1 < trace->in_loop && is_emit(trace->sites[at]) &&
           trace->sites[at + 1]->role == LS_ROLE_APPLICATION;
}

/* Whether the job began in a dependency, even if that then called the application. */
static bool is_dependencys_job(const struct ls_trace *trace) {
    for (size_t i = trace->in_loop; i-- > 0;) {
        const struct ls_site *site = trace->sites[i];
        if (site->role != LS_ROLE_RUNTIME && !ls_frame_is_awaiter(site->frame.kind))
            return site->role == LS_ROLE_DEPENDENCY;
    }
    return false;
}

#define SLOW_CRYPTO "@(pbkdf2|scrypt|hkdf|argon2|generateKeyPair|generatePrime|checkPrime)Sync"
#define A_STREAM "*a @(pipe|socket|terminal)"

#define BUILD_ONCE(things, remedy) "Much of this time goes on building " things ". " remedy
#define REUSE "Build each once, at start-up, and reuse it."
#define INTL(type)                                                                                 \
    {                                                                                              \
        BUSY, NODE,                                                                                \
            .clue.symbol = "v8::internal::@(JS" type "::New|Builtin_" type "Constructor)*",        \
            .waste = true, .source = "*Intl." type "[(]*",                                         \
            .advice = BUILD_ONCE("Intl." type " objects", REUSE)                                   \
    }
#define SCHEMAS(name, packages, functions)                                                         \
    {                                                                                              \
        BUSY, NODE, .clue.package = (packages), .clue.function = (functions), .waste = true,       \
                    .advice = BUILD_ONCE(name " schemas", REUSE)                                   \
    }

#define LOAD_EARLY                                                                                 \
    "A module is read, compiled and run on the loop. Load it at start-up, before the program "     \
    "takes traffic."
#define LONG_LIST                                                                                  \
    "Much of this time goes on a list of listeners. If that keeps growing, look for one that is "  \
    "added for each request or connection and never removed."
#define ALLOCATOR                                                                                  \
    "The loop waited for the memory allocator: another thread held its lock, or the kernel was "   \
    "slow to map memory. Allocate less or reuse buffers, and see whether the host is short of "    \
    "CPU or memory."

/* What the code was doing. The first with enough of the time wins, so a caller comes before what it
 * calls: require() before the file system, a logger before Atomics.wait. */
static const struct rule activities[] = {
    {BLOCKED | STARVED, NODE, .clue.script = "node:internal/modules/*",
     .clue.function = "?(Module.)require", .clue.around = true, .advice = LOAD_EARLY},
    {BLOCKED, NODE, .clue.script = "node:internal/modules/*", .advice = LOAD_EARLY},

    SCHEMAS("ajv", "ajv", "?(*.)@(Ajv|?(_)compile|compileSchema|addSchema)"),
    SCHEMAS("zod", "zod", "?([$])Zod!(*Error|*.*)"),
    SCHEMAS("joi", "?(@hapi/)joi", "@(root.*|internals.generate|[$]_addRule|[$]_setFlag)"),
    SCHEMAS("GraphQL", "@(graphql|@graphql-tools/schema)",
            "@(build?(AST|Client)|makeExecutable|GraphQL|validate)Schema"),
    {BUSY, NODE, .clue.package = "handlebars", .clue.function = "compileInput", .waste = true,
     .advice = BUILD_ONCE("templates", "Compile each once, and reuse it.")},
    {BUSY, NODE, .clue.symbol = "v8::internal::Builtin_*Prototype@(ToLocale*String|LocaleCompare)*",
     .waste = true, .source = "*.@(toLocale?(Date|Time)String[(]|localeCompare[(]*,)*,*",
     .advice = "Given options, toLocaleString() and localeCompare() build an Intl object on every "
               "call. Build an Intl.DateTimeFormat, NumberFormat or Collator once, and reuse it."},
    INTL("DateTimeFormat"),
    INTL("NumberFormat"),
    INTL("Collator"),
    INTL("PluralRules"),
    INTL("RelativeTimeFormat"),
    {BUSY, NODE, .clue.script = "node:@(_tls_common|internal/tls/*)",
     .clue.function = "@(createSecureContext|configSecureContext|addCACerts)", .waste = true,
     .advice = BUILD_ONCE("TLS contexts",
                          "Call tls.createSecureContext() once and pass the result as "
                          "secureContext, in place of ca, cert and key. Keep connections alive.")},
    {BUSY, NODE, .clue.script = "node:internal/crypto/keys",
     .clue.function = "create@(Private|Public)Key", .waste = true,
     .advice = BUILD_ONCE("key objects", "Make each KeyObject once, and pass that in place of the "
                                         "key's text.")},
    {BUSY, NODE, .clue.script = "node:vm",
     .clue.function = "@(Script|compileFunction|createContext)",
     .clue.symbol = "v8::internal::Builtin_?(Async)FunctionConstructor*", .waste = true,
     .source = "*new @(Function|?(vm.)Script)[(]*",
     .advice = BUILD_ONCE("functions, scripts or vm contexts", REUSE)},
    {BUSY, NODE, .clue.symbol = "v8::internal::RegExp?(Impl)::Compile*", .waste = true,
     .advice = BUILD_ONCE("regular expressions", REUSE)},
    {BUSY, NODE, .clue.script = "node:@(events|internal/event_target)",
     .clue.function = "@(_addListener|removeListener|arrayClone|@(add|remove)EventListener)",
     .waste = true, .advice = LONG_LIST},
    {BUSY, NODE, .clue.has_shape = ends_in_emit, .waste = true, .advice = LONG_LIST},

    {BLOCKED, NODE, .clue.script = "node:?(internal/)child_process", .clue.function = "*Sync",
     .source = "*@(exec|execFile|spawn)Sync[(]*", .may_sleep = true,
     .advice = "The loop waits until the child exits. Use exec(), execFile() or spawn(), and "
               "await the result."},
    {BUSY, NODE, .clue.script = "node:?(internal/)child_process",
     .clue.function = "?(ChildProcess.)spawn",
     .advice = "Starting a child forks this process on the loop, which takes longer the more "
               "memory it holds. Start fewer: keep a child running and send it work, or have a "
               "small helper process start them."},

    {BUSY, ANY, .clue.syscall = "@(write*|send*)", .clue.target = "std@(out|err), *",
     .advice = "The loop waits to write to {its output}, which does not take output as fast as it "
               "comes. Write less, make the reader faster, or write from another thread."},
    /* On EAGAIN it sleeps in Atomics.wait and tries again, so no write is seen. */
    {BUSY, NODE, .clue.package = "@(sonic-boom|thread-stream)", .clue.syscall = "futex*",
     .advice = "The logger sleeps until its destination has room: whatever reads the log is not "
               "keeping up. Log less, make the reader faster, or give pino a destination with "
               "sync: false and a maxLength."},
    {BUSY, NODE, .clue.script = "node:internal/@(console/*|fs/sync_write_stream)",
     .clue.package = "@(pino|sonic-boom|winston|bunyan)",
     .advice = "The time goes on formatting and writing output, which is done on the loop. Log "
               "fewer lines or smaller objects."},

    {BLOCKED, NODE, .clue.script = "node:internal/crypto/*", .clue.function = SLOW_CRYPTO,
     .source = "*" SLOW_CRYPTO "[(]*",
     .advice = "This is slow on purpose. Its form without Sync runs on the thread pool: await "
               "that through util.promisify()."},
    {BLOCKED, NODE, .clue.package = "bcryptjs",
     .advice = "This hash is slow on purpose, and bcryptjs computes it on the loop. Use one that "
               "runs on the thread pool, such as the bcrypt package's hash() and compare()."},
    {BLOCKED, NODE, .clue.script = "node:internal/crypto/@(hash|cipher|sig)",
     .advice = "This cryptography runs on the loop. Use crypto.subtle, which runs on the thread "
               "pool, or stream the data through it."},
    {BLOCKED, NODE, .clue.script = "node:zlib", .clue.function = "@(*Sync|syncBufferWrapper)",
     .advice = "zlib's Sync calls compress on the loop. Its streams and its forms without Sync "
               "use the thread pool."},
    {BUSY, NODE, .clue.script = "node:zlib",
     .clue.function = "@(asyncBufferWrapper|Zlib?(Base)|Brotli|Zstd)",
     .advice = "zlib compresses on the thread pool, but sets up each call on the loop. Start fewer "
               "at once, or compress small messages together."},
    {BLOCKED, NODE, .clue.package = "better-sqlite3", .clue.symbol = "@(sqlite3*|node::sqlite::*)",
     .advice = "This database driver runs queries on the loop. Add an index, or run the query in "
               "a worker."},
    {BLOCKED, NODE, .clue.syscall = "?*", .clue.target = A_STREAM,
     .advice = "The loop waits for the other end of {a pipe or a socket}. Read and write it as a "
               "stream, which does not wait."},
    {BLOCKED, NODE, .clue.script = "node:fs", .clue.function = "*Sync",
     .source = "*fs.+([a-zA-Z])Sync[(]*", .may_sleep = true,
     .advice = "The loop waits for {the file system}. Use node:fs/promises, or a stream for a "
               "large file."},

    {BLOCKED, NODE, .clue.script = "node:internal/deps/undici/*", .clue.package = "undici",
     .clue.function = "parseJSONFromBytes", .clue.symbol = "?(v8::internal::)?(Builtin_)JsonParse*",
     .source = "*JSON.parse[(]*",
     .advice = "JSON.parse cannot be interrupted. Limit the input's size, parse it as a stream "
               "or line by line, or parse it in a worker."},
    {BLOCKED, NODE, .clue.symbol = "v8::internal::*JsonStringif*", .source = "*JSON.stringify[(]*",
     .advice = "JSON.stringify cannot be interrupted. Send less at once: page the result, or "
               "write it piece by piece to a stream."},
    {BLOCKED, NODE, .clue.symbol = "v8::internal::*Json@(Parse|Stringif)*",
     .advice = "JSON.parse and JSON.stringify cannot be interrupted. Convert less at once, and "
               "copy only the parts of a value that change."},
    {BLOCKED, NODE, .clue.symbol = "@(v8::internal::|Builtins_)*@(RegExp|Irregexp)*",
     .source = "*@(.@(test|exec|match|matchAll)[(]|.@(replace|replaceAll|search|split)[(]/|"
               "new RegExp[(])*",
     .advice = "The time is in a regular expression. Remove nested quantifiers such as (a+)+, "
               "which backtrack, limit the input's length, and call new RegExp() only once."},
    {BLOCKED, NODE, .clue.symbol = "v8::internal::@(FutexEmulation|Builtin_AtomicsWait)*",
     .source = "*Atomics.wait[(]*", .may_sleep = true,
     .advice = "Atomics.wait puts the whole loop to sleep. Use Atomics.waitAsync, a message or a "
               "timer."},
    {BLOCKED, NODE, .clue.script = "node:*", .clue.function = "@(structuredClone|?(*.)postMessage)",
     .clue.symbol = "v8::?(internal::)Value@(Serializer|Deserializer)*",
     .source = "*@(structuredClone|postMessage)[(]*",
     .advice = "A structured clone copies the whole value on the loop. Send less at once, or "
               "transfer an ArrayBuffer."},
};

/* How it waited or was scheduled, for when it is not known what it was doing. */
static const struct rule circumstances[] = {
    {STARVED, NODE, .clue.script = "node:internal/@(streams|webstreams)/*", .clue.around = true,
     .advice = "A stream whose ends are always ready never lets the loop turn. Every few ms, "
               "await setImmediate() in its source or in a transform."},
    {MICROTASKS, NODE, .clue.has_shape = is_dependencys_job,
     .advice = "A library runs these promises, and none waits for I/O, so they all run at once. "
               "Give it less in one call (a page, a limit on a query's size), and await "
               "setImmediate() between calls."},
    {MICROTASKS, NODE, .clue.script = "node:internal/process/task_queues",
     .clue.function = "@(queue|run)Microtask", .clue.around = true,
     .advice = "queueMicrotask() does not yield to timers or I/O. Queue the next batch with "
               "setImmediate()."},
    {BUSY, NODE, .clue.has_shape = ends_in_own_listener,
     .advice = "emit() calls all of an event's listeners before it returns. If listenerCount() "
               "keeps growing, look for one that is never removed. Otherwise emit less often, or "
               "do less in each."},
    {FLOOD, NODE, .clue.script = "node:internal/timers",
     .clue.function = "@(listOnTimeout|processTimers)", .clue.around = true,
     .advice = "Timers that are due together run in one turn. If there are more than you expect, "
               "look for some that are never cleared. Otherwise spread their deadlines with "
               "jitter, or use one timer that does a batch each turn."},
    {FLOOD, NODE, .clue.script = "node:internal/timers", .clue.function = "processImmediate",
     .clue.around = true,
     .advice = "All immediates already queued run in one turn. Queue the next one from the last, "
               "not all of them at once."},

    {BLOCKED, ANY,
     .clue.symbol = "?(__libc_|__GI___libc_|_int_)@(malloc|calloc|realloc|free|memalign)",
     .clue.syscall = "?*", .advice = ALLOCATOR},
    {BLOCKED, ANY, .clue.syscall = "@(brk|mmap|munmap|mremap|madvise|mprotect)",
     .advice = ALLOCATOR},
    {BLOCKED, NODE, .clue.script = "node:internal/process/per_thread",
     .clue.function = "?(process.)exit", .clue.syscall = "futex*",
     .advice = "process.exit() waits for workers and for the thread pool's jobs. Start fewer of "
               "those before exiting."},
    {BLOCKED, NATIVE, .clue.syscall = "*nanosleep",
     .advice = "Sleeping stops the whole loop. Start a timer, and continue in its callback."},
    {BLOCKED, NATIVE, .clue.syscall = "futex*",
     .advice = "The loop waits for a lock or another thread. Have that thread wake the loop with "
               "uv_async_send() instead."},
    {BLOCKED, NODE, .clue.syscall = "futex*",
     .advice = "The loop waits for a lock or another thread. Wait for a message instead. If none "
               "of your code is on the stack, see whether the host is short of CPU."},
    {BLOCKED, NATIVE, .clue.syscall = "wait*",
     .advice = "The loop waits until a child exits. Start it with uv_spawn()."},
    {BLOCKED, NATIVE, .clue.syscall = "?*", .clue.target = A_STREAM,
     .advice = "The loop waits for the other end of {a pipe or a socket}. Use it as a libuv "
               "stream, or wait for it with uv_poll_start()."},
    {BLOCKED, ANY, .clue.syscall = "?*",
     .advice = "The loop waits for {a system call}. Use the asynchronous form of this operation, "
               "or do it on another thread."},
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

/* What advice is chosen from. */
struct grounds {
    const struct ls_cause *cause;
    struct ls_survey survey;
    const char *dependency; /* As from ls_survey_dependency. */
};

static bool applies(const struct rule *rule, const struct ls_cause *cause) {
    enum runtime runtime = cause->loop->source == LS_SOURCE_NODE ? NODE : NATIVE;
    return rule->kinds >> cause->class.kind & 1 &&
           (rule->runtime == ANY || rule->runtime == runtime);
}

static const struct rule *find_by_samples(const struct grounds *grounds, const struct rule *rules,
                                          size_t count) {
    for (const struct rule *rule = rules; rule < rules + count; rule++) {
        if (applies(rule, grounds->cause) &&
            ls_clue_share(&grounds->survey, &rule->clue) > (rule->waste ? MUCH : MOST))
            return rule;
    }
    return NULL;
}

/* A compiled regular expression has no symbol, and a short built-in call is over before a native
 * stack is taken, so their samples end at the line that made the call. Only then does its text
 * decide. In `save(JSON.parse(text))` with the time in save(), the samples go deeper. And in
 * `JSON.parse(text).name.match(pattern)` there is no telling which call it was. */
static const struct rule *find_by_source(const struct grounds *grounds, const char *source) {
    const struct rule *found = NULL;
    for (const struct rule *rule = activities; rule < activities + LS_COUNTOF(activities); rule++) {
        if (!rule->source || !applies(rule, grounds->cause) ||
            fnmatch(rule->source, source, FNM_EXTMATCH) != 0)
            continue;
        if (found)
            return NULL;
        found = rule;
    }
    if (!found)
        return NULL;
    double share = ls_clue_share(&grounds->survey, &found->clue) +
                   ls_clue_unseen_share(&grounds->survey, &found->clue, found->may_sleep);
    return share > MOST ? found : NULL;
}

static void add_text(struct ls_phrase *advice, const char *text, const char *target) {
    const char *open = strchr(text, '{');
    const char *close = open ? strchr(open, '}') : NULL;
    if (close) {
        ls_phrase_add(advice, "%.*s", (int)(open - text), text);
        if (*target)
            ls_phrase_add(advice, "%s", target);
        else
            ls_phrase_add(advice, "%.*s", (int)(close - open - 1), open + 1);
        text = close + 1;
    }
    ls_phrase_add(advice, "%s", text);
}

/* The user will not find such a call in their own code, and may have to look for an option. */
static void add_caller(struct ls_phrase *advice, const struct rule *rule,
                       const struct grounds *grounds) {
    const char *dependency = grounds->dependency, *subject = rule->clue.package;
    if (grounds->cause->class.kind == LS_KIND_BLOCKED_CALLBACK && dependency && *dependency &&
        !rule->clue.around && (!subject || fnmatch(subject, dependency, FNM_EXTMATCH) != 0))
        ls_phrase_add(advice, " The call is made inside %s.", dependency);
}

static const char *advise_startup(const struct ls_judged *judged) {
    if (judged->class.standing == LS_STANDING_NOTE)
        return "This delays only the start. Load large modules and data when they are first "
               "needed if that matters.";
    return "The program did not finish starting, so its loop never ran.";
}

static const char *advise_generally(const struct ls_cause *cause) {
    enum ls_kind kind = cause->class.kind;
    if (kind == LS_KIND_SATURATED &&
        (cause->loop->sample_hz || cause->loop->measures & LS_MEASURES_HOT))
        return "There is more work than one thread can do. Add processes or shed load; the flame "
               "graph in `loopscope report --html FILE` shows where the time goes.";
    if (kind == LS_KIND_SUSPENDED && cause->suspended_ns < cause->duration_ns / 2)
        return "Its own work was under the threshold, but near it: a lower --threshold names the "
               "code. "
               "For the rest, look for a CPU limit or an overloaded host.";
    if (cause->loop->source != LS_SOURCE_NODE && general[kind].native)
        return general[kind].native;
    return general[kind].usual;
}

static bool is_awaiter(const struct ls_site *site) {
    return site && ls_frame_is_awaiter(site->frame.kind);
}

/* Only the application's own code can be cut into slices or moved. */
static void advise_blocked(struct ls_phrase *advice, const struct grounds *grounds) {
    const struct ls_cause *cause = grounds->cause;
    const char *dependency = grounds->dependency;
    bool node = cause->loop->source == LS_SOURCE_NODE;
    if (!cause->class.ended && cause->class.length_ns >= HUNG_NS)
        ls_phrase_add(advice, "If this code waits for something to change, it never will: no "
                              "timer, I/O or message is handled until it returns. If it is only "
                              "slow, do it in slices.");
    else if (is_awaiter(cause->culprit.site))
        ls_phrase_add(advice,
                      "Awaiting does not take work off the loop, and %s does this in one piece. "
                      "Give it less to do in one call, or cache the result.",
                      dependency && *dependency ? dependency : "the awaited job");
    else if (node && dependency)
        ls_phrase_add(advice,
                      "Most of this time is inside %s. Give it less to do at once, or cache the "
                      "result.",
                      *dependency ? dependency : "third-party code");
    else if (!cause->culprit.site)
        ls_phrase_add(advice,
                      "The samples do not show what to change. `loopscope stall %lld` has what "
                      "was measured.",
                      (long long)cause->stall);
    else if (node && cause->loop->thread == LS_THREAD_WORKER)
        ls_phrase_add(advice, "Only this worker's own timers and messages had to wait. If they "
                              "matter, cut the work into slices of a few ms with await "
                              "setImmediate() between them.");
    else
        ls_phrase_add(advice, "%s", advise_generally(cause));
}

struct ls_phrase ls_advise(const struct ls_judged *judged, const struct ls_cause *cause,
                           const char *source) {
    struct ls_phrase advice = {""};
    const struct ls_class *class = &cause->class;
    if (class->phase == LS_PHASE_STARTUP && !(1 << class->kind & STARVED) &&
        !ls_kinds[class->kind].note) {
        ls_phrase_add(&advice, "%s", advise_startup(judged));
        return advice;
    }

    struct grounds grounds = {.cause = cause, .survey = ls_survey_of(judged)};
    grounds.dependency = ls_survey_dependency(&grounds.survey);
    const struct rule *rule = find_by_samples(&grounds, activities, LS_COUNTOF(activities));
    if (!rule && (rule = find_by_source(&grounds, source)))
        ls_phrase_add(&advice, "(Going by the line's text: few stacks show what it calls.) ");
    if (!rule)
        rule = find_by_samples(&grounds, circumstances, LS_COUNTOF(circumstances));

    if (rule) {
        add_text(&advice, rule->advice, cause->target);
        add_caller(&advice, rule, &grounds);
    } else if (class->kind == LS_KIND_BLOCKED_CALLBACK) {
        advise_blocked(&advice, &grounds);
    } else {
        ls_phrase_add(&advice, "%s", advise_generally(cause));
    }
    return advice;
}
