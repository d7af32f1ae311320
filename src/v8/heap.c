#include "v8/heap.h"

#include <stdio.h>
#include <string.h>

#include "core/utf8.h"

/* What has been the same in every 64-bit V8 without pointer compression. */
enum {
    MAP_TYPE = 12,
    STRING_LENGTH = 12,
    STRING_FIRST = 16,
    STRING_SECOND = 24,
    FIRST_NONSTRING = 128
};
enum { STRING_FORM = 7, SEQUENTIAL = 0, CONS = 1, EXTERNAL = 2, SLICED = 3, THIN = 5 };
enum { STRING_ONE_BYTE = 8, STRING_UNCACHED = 16 };
enum { SCRIPT_SOURCE = 8, SCRIPT_NAME = 16, SCRIPT_LINE_OFFSET = 24, SCRIPT_COLUMN_OFFSET = 32 };
enum { SCRIPT_MOST_BYTES = 192 };
/* Classes and typed array constructors are functions with the type numbers that follow. */
enum { FUNCTION_TYPES = 17 };
/* From this many variables on, a scope keeps their names in one table instead of a slot each. */
enum { SCOPE_MOST_INLINE_NAMES = 75, SCOPE_VARIABLE_COUNT = 2, SCOPE_POSITION = 3 };
/* A function's feedback cell follows its shared part and its context, and holds its vector. */
enum { SHARED_TO_CELL = 16, CELL_VALUE = 8, FEEDBACK_HEADER_WORDS = 7, WEAK = 2 };
/* The handler of an await is a built-in, whose context holds the suspended call of a function. */
enum { SHARED_TO_CONTEXT = 8, CONTEXT_EXTENSION = 32, SUSPENDED_FUNCTION = 24 };
enum { ROOTS_WITHIN_BYTES = 16384 };
enum { DEEPEST_ROPE = 32, MOST_FEEDBACK_WORDS = 512 };

#define AT(field) offsetof(struct ls_heap, field)

/* Each has had several names. */
static const struct {
    size_t offset;
    const char *names[3];
} constants[] = {
    {AT(tagged_size), {"TaggedSize"}},
    {AT(function_type), {"type_JSFunction__JS_FUNCTION_TYPE"}},
    {AT(shared_type), {"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"}},
    {AT(scope_type), {"type_ScopeInfo__SCOPE_INFO_TYPE"}},
    {AT(script_type), {"type_Script__SCRIPT_TYPE"}},
    {AT(debug_info_type), {"type_DebugInfo__DEBUG_INFO_TYPE"}},
    {AT(cell_type), {"type_FeedbackCell__FEEDBACK_CELL_TYPE"}},
    {AT(feedback_type), {"type_FeedbackVector__FEEDBACK_VECTOR_TYPE"}},
    {AT(fulfil_job_type),
     {"type_PromiseFulfillReactionJobTask__PROMISE_FULFILL_REACTION_JOB_TASK_TYPE"}},
    {AT(callable_job_type), {"type_CallableTask__CALLABLE_TASK_TYPE"}},
    {AT(async_function_type), {"type_JSAsyncFunctionObject__JS_ASYNC_FUNCTION_OBJECT_TYPE"}},
    {AT(async_generator_type), {"type_JSAsyncGeneratorObject__JS_ASYNC_GENERATOR_OBJECT_TYPE"}},
    {AT(first_context_type), {"FirstContextType"}},
    {AT(last_context_type), {"LastContextType"}},

    {AT(function_shared), {"class_JSFunction__shared__SharedFunctionInfo"}},
    {AT(scope_first_variable), {"scopeinfo_idx_first_vars"}},
    {AT(shared_scope),
     {"class_SharedFunctionInfo__name_or_scope_info__Object",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"}},
    {AT(shared_script),
     {"class_SharedFunctionInfo__script_or_debug_info__HeapObject",
      "class_SharedFunctionInfo__script__Tagged_HeapObject_"}},
};

bool ls_heap_open(struct ls_heap *heap, struct ls_target target) {
    *heap = (struct ls_heap){.target = target};
    for (size_t i = 0; i < LS_COUNTOF(constants); i++) {
        const char *const *names = constants[i].names;
        uint64_t address = 0;
        for (size_t n = 0; !address && n < LS_COUNTOF(constants[i].names) && names[n]; n++) {
            char name[128];
            snprintf(name, sizeof(name), "v8dbg_%s", names[n]);
            address = target.symbol(target.context, name);
        }
        int *value = (int *)((char *)heap + constants[i].offset);
        if (!address || ls_target_read(&target, address, value, sizeof(*value)) != sizeof(*value) ||
            *value < 0 || *value > UINT16_MAX)
            return false;
    }
    return heap->tagged_size == sizeof(ls_tagged);
}

/* An object's type and first few words. */
struct object {
    int type; /* -1 if it is no object. */
    uint64_t words[8];
};

static struct object read_object(const struct ls_heap *heap, ls_tagged value) {
    struct object object = {.type = -1};
    uint16_t type;
    if (ls_tagged_is_object(value) &&
        ls_target_read(&heap->target, value - 1, object.words, sizeof(object.words)) &&
        ls_tagged_is_object(object.words[0]) &&
        ls_target_read(&heap->target, object.words[0] - 1 + MAP_TYPE, &type, sizeof(type)))
        object.type = type;
    return object;
}

static ls_tagged field(const struct object *object, int offset) {
    return object->words[(unsigned)offset / sizeof(ls_tagged) % LS_COUNTOF(object->words)];
}

static int32_t small_integer(ls_tagged value) {
    return (int32_t)(value >> 32);
}

static bool is_string(const struct object *object) {
    return object->type >= 0 && object->type < FIRST_NONSTRING;
}

static uint32_t length_of(const struct object *string) {
    _Static_assert(STRING_LENGTH == 12, "the upper half of the second word");
    return is_string(string) ? (uint32_t)(string->words[1] >> 32) : 0;
}

uint32_t ls_heap_string_length(const struct ls_heap *heap, ls_tagged value) {
    struct object string = read_object(heap, value);
    return length_of(&string);
}

static bool read_characters(const struct ls_heap *heap, uintptr_t address, bool one_byte,
                            uint32_t from, uint32_t count, uint16_t *units) {
    size_t width = one_byte ? 1 : 2;
    if (ls_target_read(&heap->target, address + from * width, units, count * width) !=
        count * width)
        return false;
    for (size_t i = count; one_byte && i-- > 0;)
        units[i] = ((const uint8_t *)units)[i];
    return true;
}

static bool read_string(const struct ls_heap *heap, ls_tagged value, uint32_t from, uint32_t count,
                        uint16_t *units, int depth) {
    if (count == 0)
        return true;
    struct object string = read_object(heap, value);
    if ((uint64_t)from + count > length_of(&string) || depth > DEEPEST_ROPE)
        return false;
    ls_tagged first = field(&string, STRING_FIRST), second = field(&string, STRING_SECOND);
    bool one_byte = string.type & STRING_ONE_BYTE;
    switch (string.type & STRING_FORM) {
    case SEQUENTIAL:
        return read_characters(heap, value - 1 + STRING_FIRST, one_byte, from, count, units);
    case EXTERNAL:
        return !(string.type & STRING_UNCACHED) &&
               read_characters(heap, second, one_byte, from, count, units);
    case THIN:
        return read_string(heap, first, from, count, units, depth + 1);
    case SLICED:
        return read_string(heap, first, from + (uint32_t)small_integer(second), count, units,
                           depth + 1);
    case CONS: {
        uint32_t split = ls_heap_string_length(heap, first),
                 left = (uint32_t)LS_MIN(count, ls_minus(split, from));
        return read_string(heap, first, from, left, units, depth + 1) &&
               read_string(heap, second, from + left - split, count - left, units + left,
                           depth + 1);
    }
    default:
        return false;
    }
}

size_t ls_heap_read_text(const struct ls_heap *heap, ls_tagged value, char *text, size_t size) {
    uint16_t units[4096];
    uint32_t total = ls_heap_string_length(heap, value), high = 0;
    size_t length = 0;
    for (uint32_t at = 0; at < total && at < size && length + 4 < size; at++) {
        uint32_t index = at % LS_COUNTOF(units);
        if (index == 0 &&
            !read_string(heap, value, at, LS_MIN(LS_MIN(total, size) - at, LS_COUNTOF(units)),
                         units, 0)) {
            length = 0;
            break;
        }
        uint32_t code = units[index];
        if (high && (code & 0xfc00) == 0xdc00)
            code = 0x10000 + ((high & 0x3ff) << 10 | (code & 0x3ff));
        high = code >> 10 == 0xd800 >> 10 ? code : 0;
        length += high ? 0 : ls_utf8_encode(code, text + length);
    }
    text[length] = '\0';
    return length;
}

/* After a scope's variables come the function's name, a number, and the name that V8 inferred for
 * an anonymous one. Its extent follows those, or from V8 13 precedes the variables. */
static void read_scope(const struct ls_heap *heap, ls_tagged value, const struct object *scope,
                       struct ls_heap_function *function) {
    const uint64_t *slots = scope->words + 1;
    uint64_t variables = (uint32_t)small_integer(slots[SCOPE_VARIABLE_COUNT]);
    uint64_t skipped = (uint64_t)heap->scope_first_variable + variables +
                       (variables < SCOPE_MOST_INLINE_NAMES ? variables : 1);
    ls_tagged tail[5] = {0};
    ls_target_read(&heap->target, value - 1 + (1 + skipped) * sizeof(ls_tagged), tail,
                   sizeof(tail));

    bool has_inferred = ls_tagged_is_object(tail[2]);
    ls_heap_read_text(heap, tail[0], function->name, sizeof(function->name));
    if (!*function->name && has_inferred)
        ls_heap_read_text(heap, tail[2], function->name, sizeof(function->name));
    const ls_tagged *extent = heap->scope_first_variable > SCOPE_POSITION ? &slots[SCOPE_POSITION]
                                                                          : &tail[2 + has_inferred];
    function->start = (uint32_t)small_integer(extent[0]);
    function->end = (uint32_t)small_integer(extent[1]);
}

static void read_script(const struct ls_heap *heap, ls_tagged value,
                        struct ls_heap_function *function) {
    struct object script = read_object(heap, value);
    /* Under a debugger or coverage, older versions keep the script one step further on. */
    if (script.type == heap->debug_info_type) {
        struct object info = script;
        for (size_t i = 1; i < LS_COUNTOF(info.words) && script.type != heap->script_type; i++)
            script = read_object(heap, value = info.words[i]);
    }
    if (script.type != heap->script_type)
        return;
    ls_tagged url =
        heap->script_url ? ls_target_word(&heap->target, value - 1 + heap->script_url) : 0;
    if (!ls_heap_read_text(heap, url, function->file, sizeof(function->file)))
        ls_heap_read_text(heap, field(&script, SCRIPT_NAME), function->file,
                          sizeof(function->file));
    function->script = value;
    function->source = field(&script, SCRIPT_SOURCE);
    function->line_offset = small_integer(field(&script, SCRIPT_LINE_OFFSET));
    function->column_offset = small_integer(field(&script, SCRIPT_COLUMN_OFFSET));
}

bool ls_heap_find_source_url(struct ls_heap *heap, ls_tagged script, const char *url) {
    char text[64];
    for (int offset = SCRIPT_COLUMN_OFFSET; offset < SCRIPT_MOST_BYTES; offset += sizeof(script)) {
        ls_heap_read_text(heap, ls_target_word(&heap->target, script - 1 + offset), text,
                          sizeof(text));
        if (strcmp(text, url) == 0) {
            heap->script_url = offset;
            return true;
        }
    }
    return false;
}

static bool is_function(const struct ls_heap *heap, const struct object *object) {
    return object->type >= heap->function_type &&
           object->type < heap->function_type + FUNCTION_TYPES;
}

static ls_tagged feedback_in(const struct ls_heap *heap, const struct object *cell) {
    ls_tagged value = field(cell, CELL_VALUE);
    return cell->type == heap->cell_type && read_object(heap, value).type == heap->feedback_type
               ? value
               : 0;
}

static struct ls_heap_callee function_callee(const struct ls_heap *heap,
                                             const struct object *function) {
    struct object cell = read_object(heap, field(function, heap->function_shared + SHARED_TO_CELL));
    return (struct ls_heap_callee){field(function, heap->function_shared),
                                   feedback_in(heap, &cell)};
}

struct ls_heap_callee ls_heap_callee_of(const struct ls_heap *heap, ls_tagged value) {
    struct object object = read_object(heap, value);
    return is_function(heap, &object) ? function_callee(heap, &object) : (struct ls_heap_callee){0};
}

/* From V8 12 a job's fields are one word further on, so they are found from its context. */
static ls_tagged handler_of(const struct ls_heap *heap, const struct object *job) {
    bool reaction = job->type == heap->fulfil_job_type;
    for (size_t i = 2; i < 4 && (reaction || job->type == heap->callable_job_type); i++) {
        int type = read_object(heap, job->words[i]).type;
        if (type >= heap->first_context_type && type <= heap->last_context_type)
            return job->words[reaction ? i + 1 : i - 1];
    }
    return 0;
}

ls_tagged ls_heap_job_function(const struct ls_heap *heap, ls_tagged value) {
    struct object job = read_object(heap, value),
                  handler = read_object(heap, handler_of(heap, &job));
    if (!is_function(heap, &handler))
        return 0;
    struct object context =
        read_object(heap, field(&handler, heap->function_shared + SHARED_TO_CONTEXT));
    struct object call = read_object(heap, field(&context, CONTEXT_EXTENSION));
    if (call.type == heap->async_function_type || call.type == heap->async_generator_type)
        handler = read_object(heap, field(&call, SUSPENDED_FUNCTION));
    return is_function(heap, &handler) ? field(&handler, heap->function_shared) : 0;
}

size_t ls_heap_find_job_field(const struct ls_heap *heap, uint64_t isolate) {
    for (size_t at = sizeof(ls_tagged); at < ROOTS_WITHIN_BYTES; at += sizeof(ls_tagged)) {
        if (ls_heap_job_function(heap, ls_target_word(&heap->target, isolate + at)))
            return at;
    }
    return 0;
}

/* A call that has reached several closures of one function records the cell that they share. */
static struct ls_heap_callee recorded_callee(const struct ls_heap *heap, ls_tagged value) {
    struct object object = read_object(heap, value);
    if (is_function(heap, &object))
        return function_callee(heap, &object);
    struct ls_heap_callee callee = {.feedback = feedback_in(heap, &object)};
    struct object feedback = read_object(heap, callee.feedback);
    for (size_t i = 1; callee.feedback && i < FEEDBACK_HEADER_WORDS && !callee.shared; i++)
        callee.shared =
            read_object(heap, feedback.words[i]).type == heap->shared_type ? feedback.words[i] : 0;
    return callee;
}

size_t ls_heap_callees(const struct ls_heap *heap, ls_tagged feedback, size_t most_slots,
                       struct ls_heap_callee *callees, size_t most) {
    ls_tagged words[MOST_FEEDBACK_WORDS];
    size_t slots = feedback
                       ? (uint32_t)ls_target_word(&heap->target, feedback - 1 + sizeof(ls_tagged))
                       : 0,
           count = 0;
    if (slots == 0 || slots > most_slots)
        return 0;
    /* Where the header is shorter this takes in the start of the next object, which is not weak. */
    size_t size = LS_MIN(FEEDBACK_HEADER_WORDS + slots, LS_COUNTOF(words)) * sizeof(*words);
    size_t read = ls_target_read(&heap->target, feedback - 1, words, size) / sizeof(*words);
    for (size_t i = 2; i < read && count < most; i++) {
        struct ls_heap_callee callee = {0};
        if (words[i] & WEAK)
            callee = recorded_callee(heap, words[i] - WEAK);
        size_t same = 0;
        while (same < count && callees[same].shared != callee.shared)
            same++;
        if (callee.shared && same == count)
            callees[count++] = callee;
    }
    return count;
}

bool ls_heap_read_function(const struct ls_heap *heap, ls_tagged value,
                           struct ls_heap_function *function) {
    struct object shared = read_object(heap, value);
    if (shared.type != heap->shared_type)
        return false;

    *function->name = *function->file = '\0';
    function->script = function->source = function->start = function->end = 0;
    ls_tagged name_or_scope = field(&shared, heap->shared_scope);
    struct object scope = read_object(heap, name_or_scope);
    if (scope.type == heap->scope_type)
        read_scope(heap, name_or_scope, &scope, function);
    else
        ls_heap_read_text(heap, name_or_scope, function->name, sizeof(function->name));
    read_script(heap, field(&shared, heap->shared_script), function);
    return true;
}
