/* A job's result goes to a promise. That promise has reactions, and each either resumes an async
 * function, which has a promise of its own, or calls a handler whose result goes to another. */
#include "v8/awaiters.h"

#include "v8/isolate.h"
#include "v8/jobs.h"
#include "v8/object.h"
#include "v8/values.h"

/* In words. Those of a reaction are before the job's shift. */
enum { NEXT_REACTION = 1, REACTION_HANDLER = 3, REACTION_PROMISE = 4 };
enum { PROMISE_REACTIONS = 3, CAPABILITY_PROMISE = 1, REQUEST_PROMISE = 4 };
/* An async generator has its queue of requests where an async function has its promise. */
enum {
    CALL_FUNCTION = 3,
    CALL_SUSPENDED_AT = 6,
    CALL_STATE = 8,
    CALL_SAVED = 9,
    CALL_PROMISE = 10
};

enum {
    MOST_OBJECTS = 320,
    MOST_STEPS = 64,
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

/* The search runs on the loop's own stack, which may be nearly full, so it does not recurse. */
struct step {
    ls_tagged value;
    enum { OBJECT, RUNNING_HANDLER, REACTION, SCOPE } sort;
    bool is_guess;
    /* It is one of several ways on, and is dropped if an earlier one has found anything since. */
    bool is_choice;
    uint8_t found, depth;
};

struct search {
    const struct ls_heap *heap;
    const struct ls_running_job *running;
    /* It has one of these. */
    bool (*visit)(void *context, const struct ls_awaiter *awaiter);
    bool (*visit_arguments)(void *context, const ls_tagged *values, size_t count);
    void *context;
    unsigned shift, found;
    bool may_guess;
    struct step step; /* The one being taken. */
    size_t jobs_left, seen_count, step_count;
    ls_tagged seen[MOST_OBJECTS];
    struct step steps[MOST_STEPS];
    struct ls_heap_function function;
};

/* The last that is added is taken first. */
static void add(struct search *search, struct step step) {
    step.is_guess |= search->step.is_guess;
    step.found = (uint8_t)search->found;
    if (ls_tagged_is_object(step.value) && search->step_count < MOST_STEPS)
        search->steps[search->step_count++] = step;
}

static void add_object(struct search *search, ls_tagged value) {
    add(search, (struct step){.value = value});
}

static void add_guess(struct search *search, ls_tagged value) {
    add(search, (struct step){value, OBJECT, .is_guess = true, .is_choice = true});
}

static void add_scope(struct search *search, ls_tagged context, uint8_t depth) {
    add(search, (struct step){context, SCOPE, .is_choice = true, .depth = depth});
}

static bool is_new(struct search *search, ls_tagged value) {
    for (size_t i = 0; i < search->seen_count; i++) {
        if (search->seen[i] == value)
            return false;
    }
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
    struct ls_awaiter awaiter = {function, is_inside ? position : 0, search->step.is_guess};
    search->found += search->visit(search->context, &awaiter);
}

static void guess_fields(struct search *search, ls_tagged object) {
    ls_tagged fields[LS_MOST_FIELDS];
    size_t count = ls_fields_read(search->heap, object, fields);
    for (size_t i = LS_MIN(count, GUESSED_FIELDS); i-- > 0;) {
        if (ls_v8_read(search->heap, fields[i]).type == search->heap->promise_type)
            add_guess(search, fields[i]);
    }
}

/* `new Promise((resolve) => work(() => resolve()))` has no link from the work to the promise but a
 * variable. Others may lie beside it, such as a connection's promise of its closing, so this is a
 * guess. A module's own variables are shared by all its calls, and are left out. */
static void guess(struct search *search, ls_tagged context) {
    const struct ls_heap *heap = search->heap;
    struct ls_variables scope;
    if (!ls_variables_read(heap, context, &scope) || !scope.is_local)
        return;
    if (search->step.depth + 1 < GUESSED_SCOPES)
        add_scope(search, scope.outer, search->step.depth + 1);
    for (size_t i = scope.count; i-- > 0;) {
        struct ls_v8_object value = ls_v8_read(heap, scope.values[i]);
        if (value.type == heap->object_type)
            guess_fields(search, scope.values[i]);
        else if (value.type == heap->promise_type ||
                 (ls_v8_is_function(heap, &value) && !read_scripted(search, scope.values[i])))
            add_guess(search, scope.values[i]);
    }
}

static bool is_call(const struct ls_heap *heap, int type) {
    return type == heap->async_function_type || type == heap->async_generator_type;
}

/* V8's own handlers keep in their context a suspended call (await), a promise (resolve, race) or a
 * capability (all, allSettled, any). */
static void follow_handler(struct search *search, const struct ls_v8_object *function) {
    const struct ls_heap *heap = search->heap;
    ls_tagged context = ls_v8_field(function, heap->function_shared + LS_SHARED_TO_CONTEXT);
    if (read_scripted(search, search->step.value)) {
        if (search->visit && search->step.sort != RUNNING_HANDLER)
            report(search, 0);
        if (search->may_guess && !search->found)
            add_scope(search, context, 0);
        return;
    }
    struct ls_variables scope;
    if (!ls_variables_read(heap, context, &scope) || scope.count > BUILT_IN_VARIABLES)
        return;
    for (size_t i = LS_MIN(scope.count, SETTLED_VARIABLES); i-- > 0;) {
        int type = ls_v8_read(heap, scope.values[i]).type;
        if (type == heap->promise_type || type == heap->capability_type || is_call(heap, type))
            add_object(search, scope.values[i]);
    }
}

/* resolve(promise), and so `return promise` in an async function, links the two only in a later
 * job. In a flood that waits behind thousands of others. */
static void follow_queued_link(struct search *search, ls_tagged promise) {
    const struct ls_target *target = &search->heap->target;
    uint64_t queue[LS_MICROTASKS_WORDS] = {0};
    if (search->running->queue)
        ls_target_read(target, search->running->queue, queue, sizeof(queue));
    for (uint64_t i = 0; i < queue[LS_MICROTASKS_SIZE] && search->jobs_left;
         i++, search->jobs_left--) {
        uint64_t slot = (queue[LS_MICROTASKS_START] + i) & (queue[LS_MICROTASKS_CAPACITY] - 1);
        ls_tagged value = ls_target_word(target, queue[LS_MICROTASKS_RING] + slot * sizeof(value));
        struct ls_v8_job job;
        if (ls_v8_read(search->heap, value).type == search->heap->thenable_job_type &&
            ls_job_read(search->heap, value, &job) && job.thenable == promise) {
            add_object(search, job.promise);
            return;
        }
    }
}

/* The list begins with the newest reaction, but the oldest is likelier to have started the work. A
 * settled promise has its value in place of the list. */
static void follow_reactions(struct search *search, ls_tagged promise, ls_tagged next) {
    if (!next && !search->found)
        follow_queued_link(search, promise);
    for (size_t count = 0; count < MOST_REACTIONS; count++) {
        struct ls_v8_object reaction = ls_v8_read(search->heap, next);
        if (reaction.type != search->heap->reaction_type)
            return;
        add(search, (struct step){next, REACTION, .is_choice = true});
        next = reaction.words[search->shift + NEXT_REACTION];
    }
}

/* A call saves its arguments, and then its registers. */
static void pass_arguments(struct search *search, ls_tagged saved) {
    enum { HEADER = 2, MOST_ARGUMENTS = 4 };
    struct ls_v8_object array = ls_v8_read(search->heap, saved);
    size_t count = array.type < 0 ? 0 : LS_MIN(ls_v8_store_length(&array), MOST_ARGUMENTS);
    if (search->visit_arguments(search->context, array.words + HEADER, count))
        search->found = MOST_FOUND;
}

static void follow_call(struct search *search, const ls_tagged *words) {
    ls_tagged shared = ls_heap_callee_of(search->heap, words[CALL_FUNCTION]).shared;
    /* One that is running has a negative state, and is on the stack already. */
    if (search->visit_arguments)
        pass_arguments(search, words[CALL_SAVED]);
    else if (ls_tagged_integer(words[CALL_STATE]) >= 0 &&
             read_scripted(search, words[CALL_FUNCTION]))
        report(search,
               ls_job_position(search->heap, shared, ls_tagged_integer(words[CALL_SUSPENDED_AT])));
    add_object(search, words[CALL_PROMISE]);
}

static void take_step(struct search *search) {
    const struct ls_heap *heap = search->heap;
    ls_tagged value = search->step.value;
    struct ls_v8_object object = ls_v8_read(heap, value);
    const ls_tagged *words = object.words;
    if (search->step.sort == SCOPE) {
        guess(search, value);
    } else if (search->step.sort == REACTION) {
        add_object(search, words[search->shift + REACTION_PROMISE]);
        add_object(search, words[search->shift + REACTION_HANDLER]);
    } else if (object.type == heap->promise_type) {
        follow_reactions(search, value, words[PROMISE_REACTIONS]);
    } else if (object.type == heap->capability_type) {
        add_object(search, words[CAPABILITY_PROMISE]);
    } else if (object.type == heap->generator_request_type) {
        add_object(search, words[REQUEST_PROMISE]);
    } else if (is_call(heap, object.type)) {
        follow_call(search, words);
    } else if (ls_v8_is_function(heap, &object)) {
        follow_handler(search, &object);
    }
}

static void follow_job(struct search *search) {
    struct ls_v8_job job;
    if (ls_job_read(search->heap, search->running->job, &job)) {
        search->shift = job.shift;
        add_object(search, job.promise);
        add(search, (struct step){.value = job.handler, .sort = RUNNING_HANDLER});
    }
    while (search->step_count && search->seen_count < MOST_OBJECTS && search->found < MOST_FOUND) {
        search->step = search->steps[--search->step_count];
        if ((!search->step.is_choice || search->step.found == search->found) &&
            is_new(search, search->step.value))
            take_step(search);
    }
}

void ls_awaiters_find(const struct ls_heap *heap, const struct ls_running_job *running,
                      bool (*visit)(void *context, const struct ls_awaiter *awaiter),
                      void *context) {
    enum { SHIFTED_V8 = 12 };
    struct search search = {heap,
                            running,
                            visit,
                            .context = context,
                            .shift = heap->major >= SHIFTED_V8,
                            .jobs_left = MOST_QUEUED_JOBS};
    follow_job(&search);
    if (search.found)
        return;
    search.seen_count = search.step_count = search.jobs_left = 0;
    search.may_guess = true;
    for (size_t i = running->scope_count; i-- > 0;)
        add_scope(&search, running->scopes[i], 0);
    follow_job(&search);
}

bool ls_awaiters_find_arguments(const struct ls_heap *heap, const struct ls_running_job *running,
                                bool (*visit)(void *context, const ls_tagged *values, size_t count),
                                void *context) {
    struct search search = {heap, running, .visit_arguments = visit, .context = context,
                            .jobs_left = MOST_QUEUED_JOBS};
    follow_job(&search);
    return search.found;
}
