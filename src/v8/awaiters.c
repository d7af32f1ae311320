/* A job's result goes to a promise. That promise has reactions, and each either resumes an async
 * function, which has a promise of its own, or calls a handler whose result goes to another. */
#include "v8/awaiters.h"

#include "v8/jobs.h"
#include "v8/object.h"
#include "v8/values.h"

/* In words. Those of a reaction are before the job's shift. */
enum { NEXT_REACTION = 1, REACTION_HANDLER = 3, REACTION_PROMISE = 4 };
enum { PROMISE_REACTIONS = 3, CAPABILITY_PROMISE = 1, REQUEST_PROMISE = 4 };
/* An async generator has its queue of requests where an async function has its promise. */
enum { CALL_FUNCTION = 3, CALL_SUSPENDED_AT = 6, CALL_STATE = 8, CALL_PROMISE = 10 };
enum { QUEUE_SIZE = 1, QUEUE_CAPACITY, QUEUE_START, QUEUE_RING, QUEUE_WORDS };

enum {
    MOST_OBJECTS = 192,
    MOST_REACTIONS = 8,
    MOST_FOUND = 12,
    /* A built-in handler's context holds no more than this, with what it settles among the first.
     */
    BUILT_IN_VARIABLES = 4,
    SETTLED_VARIABLES = 2,
    /* About 0.3 ms of reading, over all of one search's scans. */
    MOST_QUEUED_JOBS = 2048,
    /* A deferred promise is a variable of the function that settles it, or of the one around that;
     * or among the first fields of an object there. */
    GUESSED_SCOPES = 2,
    GUESSED_FIELDS = 5,
};

struct search {
    const struct ls_heap *heap;
    const struct ls_awaiter_search *asked;
    unsigned shift, found, guessing;
    bool may_guess;
    size_t jobs_left, seen_count;
    ls_tagged seen[MOST_OBJECTS];
    struct ls_heap_function function;
};

static void follow(struct search *search, ls_tagged value);

static bool is_new(struct search *search, ls_tagged value) {
    for (size_t i = 0; i < search->seen_count; i++) {
        if (search->seen[i] == value)
            return false;
    }
    if (!ls_tagged_is_object(value) || search->seen_count == MOST_OBJECTS ||
        search->found >= MOST_FOUND)
        return false;
    search->seen[search->seen_count++] = value;
    return true;
}

/* Reads `value` into the search's `function`. False unless it is one, and no built-in. */
static bool read_scripted(struct search *search, ls_tagged value) {
    return ls_heap_read_function(search->heap, ls_heap_callee_of(search->heap, value).shared,
                                 &search->function) &&
           search->function.source;
}

static void report(struct search *search, uint32_t position) {
    const struct ls_heap_function *function = &search->function;
    /* V8 has changed how it writes positions before, and a wrong one would look like any other. */
    bool is_inside = position >= function->start && (position < function->end || !function->end);
    struct ls_awaiter awaiter = {function, is_inside ? position : 0, search->guessing > 0};
    search->found += search->asked->visit(search->asked->context, &awaiter);
}

static void follow_fields(struct search *search, ls_tagged object) {
    ls_tagged fields[LS_MOST_FIELDS];
    size_t count = ls_fields_read(search->heap, object, fields);
    for (size_t i = 0; i < LS_MIN(count, GUESSED_FIELDS); i++) {
        if (ls_v8_read(search->heap, fields[i]).type == search->heap->promise_type)
            follow(search, fields[i]);
    }
}

/* `new Promise((resolve) => work(() => resolve()))` has no link from the work to the promise but a
 * variable. Others may lie beside it, such as a connection's promise of its closing, so this is a
 * guess. A module's own variables are shared by all its calls, and are left out. */
static void guess(struct search *search, ls_tagged context) {
    const struct ls_heap *heap = search->heap;
    struct ls_variables scope;
    search->guessing++;
    for (int depth = 0; depth < GUESSED_SCOPES && is_new(search, context) &&
                        ls_variables_read(heap, context, &scope) && scope.is_local;
         depth++, context = scope.outer) {
        for (size_t i = 0; i < scope.count && !search->found; i++) {
            struct ls_v8_object value = ls_v8_read(heap, scope.values[i]);
            if (value.type == heap->object_type)
                follow_fields(search, scope.values[i]);
            else if (value.type == heap->promise_type ||
                     (ls_v8_is_function(heap, &value) && !read_scripted(search, scope.values[i])))
                follow(search, scope.values[i]);
        }
    }
    search->guessing--;
}

static bool is_call(const struct ls_heap *heap, int type) {
    return type == heap->async_function_type || type == heap->async_generator_type;
}

/* V8's own handlers keep in their context a suspended call (await), a promise (resolve, race) or a
 * capability (all, allSettled, any). */
static void follow_handler(struct search *search, ls_tagged handler, bool is_running) {
    const struct ls_heap *heap = search->heap;
    struct ls_v8_object function = ls_v8_read(heap, handler);
    if (!ls_v8_is_function(heap, &function))
        return;
    ls_tagged context = ls_v8_field(&function, heap->function_shared + LS_SHARED_TO_CONTEXT);
    if (read_scripted(search, handler)) {
        if (!is_running)
            report(search, 0);
        if (search->may_guess && !search->found)
            guess(search, context);
        return;
    }
    struct ls_variables scope;
    if (!ls_variables_read(heap, context, &scope) || scope.count > BUILT_IN_VARIABLES)
        return;
    for (size_t i = 0; i < LS_MIN(scope.count, SETTLED_VARIABLES); i++) {
        int type = ls_v8_read(heap, scope.values[i]).type;
        if (type == heap->promise_type || type == heap->capability_type || is_call(heap, type))
            follow(search, scope.values[i]);
    }
}

/* resolve(promise), and so `return promise` in an async function, links the two only in a later
 * job. In a flood that waits behind thousands of others. */
static void follow_queued_link(struct search *search, ls_tagged promise) {
    const struct ls_target *target = &search->heap->target;
    uint64_t queue[QUEUE_WORDS] = {0};
    if (search->asked->queue)
        ls_target_read(target, search->asked->queue, queue, sizeof(queue));
    for (uint64_t i = 0; i < queue[QUEUE_SIZE] && search->jobs_left; i++, search->jobs_left--) {
        uint64_t slot = (queue[QUEUE_START] + i) & (queue[QUEUE_CAPACITY] - 1);
        ls_tagged value = ls_target_word(target, queue[QUEUE_RING] + slot * sizeof(value));
        struct ls_v8_job job;
        if (ls_v8_read(search->heap, value).type == search->heap->thenable_job_type &&
            ls_job_read(search->heap, value, &job) && job.thenable == promise) {
            follow(search, job.promise);
            return;
        }
    }
}

/* The list begins with the newest reaction, but the oldest is likelier to have started the work. A
 * settled promise has its value in place of the list. */
static void follow_reactions(struct search *search, ls_tagged promise, ls_tagged first) {
    struct {
        ls_tagged handler, promise;
    } list[MOST_REACTIONS];
    size_t count = 0;
    unsigned found = search->found;
    for (struct ls_v8_object reaction = ls_v8_read(search->heap, first);
         count < MOST_REACTIONS && reaction.type == search->heap->reaction_type;
         reaction = ls_v8_read(search->heap, reaction.words[search->shift + NEXT_REACTION])) {
        list[count].handler = reaction.words[search->shift + REACTION_HANDLER];
        list[count++].promise = reaction.words[search->shift + REACTION_PROMISE];
    }
    if (!first && !found)
        follow_queued_link(search, promise);
    while (count-- > 0 && search->found == found) {
        follow_handler(search, list[count].handler, false);
        follow(search, list[count].promise);
    }
}

static void follow(struct search *search, ls_tagged value) {
    const struct ls_heap *heap = search->heap;
    if (!is_new(search, value))
        return;
    struct ls_v8_object object = ls_v8_read(heap, value);
    const ls_tagged *words = object.words;
    if (object.type == heap->promise_type) {
        follow_reactions(search, value, words[PROMISE_REACTIONS]);
    } else if (object.type == heap->capability_type) {
        follow(search, words[CAPABILITY_PROMISE]);
    } else if (object.type == heap->generator_request_type) {
        follow(search, words[REQUEST_PROMISE]);
    } else if (is_call(heap, object.type)) {
        /* One that is running has a negative state, and is on the stack already. */
        if (ls_tagged_integer(words[CALL_STATE]) >= 0 &&
            read_scripted(search, words[CALL_FUNCTION]))
            report(search,
                   ls_job_position(heap, ls_heap_callee_of(heap, words[CALL_FUNCTION]).shared,
                                   ls_tagged_integer(words[CALL_SUSPENDED_AT])));
        follow(search, words[CALL_PROMISE]);
    } else {
        follow_handler(search, value, false);
    }
}

static void follow_job(struct search *search) {
    struct ls_v8_job job;
    if (!ls_job_read(search->heap, search->asked->job, &job))
        return;
    search->shift = job.shift;
    follow_handler(search, job.handler, true);
    follow(search, job.promise);
}

void ls_awaiters_find(const struct ls_heap *heap, const struct ls_awaiter_search *asked) {
    enum { SHIFTED_V8 = 12 };
    struct search search = {.heap = heap,
                            .asked = asked,
                            .shift = heap->major >= SHIFTED_V8,
                            .jobs_left = MOST_QUEUED_JOBS};
    follow_job(&search);
    if (search.found)
        return;
    search.seen_count = search.jobs_left = 0;
    search.may_guess = true;
    follow_job(&search);
    for (size_t i = 0; i < asked->scope_count && !search.found; i++)
        guess(&search, asked->scopes[i]);
}
