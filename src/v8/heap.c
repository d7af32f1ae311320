#include "v8/heap.h"

#include <stdio.h>
#include <string.h>

#include "core/utf8.h"
#include "v8/object.h"

/* What has been the same in every 64-bit V8 without pointer compression. */
enum { STRING_LENGTH = 12, STRING_FIRST = 16, STRING_SECOND = 24, FIRST_NONSTRING = 128 };
enum { STRING_FORM = 7, SEQUENTIAL = 0, CONS = 1, EXTERNAL = 2, SLICED = 3, THIN = 5 };
enum { STRING_ONE_BYTE = 8, STRING_UNCACHED = 16 };
enum { SCRIPT_SOURCE = 8, SCRIPT_NAME = 16, SCRIPT_LINE_OFFSET = 24, SCRIPT_COLUMN_OFFSET = 32 };
enum { SCRIPT_MOST_BYTES = 192, DEBUG_INFO_WORDS = 8 };
/* From this many variables on, a scope keeps their names in one table instead of a slot each. */
enum { SCOPE_MOST_INLINE_NAMES = 75, SCOPE_VARIABLE_COUNT = 2, SCOPE_POSITION = 3 };
/* A function's feedback cell follows its shared part and its context, and holds its vector. */
enum { SHARED_TO_CELL = 16, CELL_VALUE = 8, FEEDBACK_HEADER_WORDS = 7, WEAK = 2 };
enum { DEEPEST_ROPE = 32, MOST_FEEDBACK_WORDS = 512 };

#define AT(field) offsetof(struct ls_heap, field)

/* Each has had several names. */
struct constant {
    size_t offset;
    const char *names[3];
};

static const struct constant constants[] = {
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
    {AT(reject_job_type),
     {"type_PromiseRejectReactionJobTask__PROMISE_REJECT_REACTION_JOB_TASK_TYPE"}},
    {AT(thenable_job_type),
     {"type_PromiseResolveThenableJobTask__PROMISE_RESOLVE_THENABLE_JOB_TASK_TYPE"}},
    {AT(promise_type), {"type_JSPromise__JS_PROMISE_TYPE"}},
    {AT(reaction_type), {"type_PromiseReaction__PROMISE_REACTION_TYPE"}},
    {AT(capability_type), {"type_PromiseCapability__PROMISE_CAPABILITY_TYPE"}},
    {AT(generator_request_type), {"type_AsyncGeneratorRequest__ASYNC_GENERATOR_REQUEST_TYPE"}},
    {AT(object_type), {"type_JSObject__JS_OBJECT_TYPE"}},
    {AT(array_type), {"type_JSArray__JS_ARRAY_TYPE"}},
    {AT(map_type), {"type_JSMap__JS_MAP_TYPE"}},
    {AT(regexp_type), {"type_JSRegExp__JS_REG_EXP_TYPE"}},
    {AT(bytecode_type), {"type_BytecodeArray__BYTECODE_ARRAY_TYPE"}},
    {AT(code_type), {"type_Code__CODE_TYPE"}},
    {AT(bytecode_data), {"class_BytecodeArray__data__uintptr_t"}},
    {AT(bytes_type), {"type_ByteArray__BYTE_ARRAY_TYPE"}},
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

static const struct constant optional[] = {
    {AT(trusted_bytes_type), {"type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE"}},
    {AT(instructions_type), {"type_InstructionStream__INSTRUCTION_STREAM_TYPE"}},
    {AT(baseline_kind), {"CodeKindBaseline"}},
    {AT(stub_frame), {"frametype_StubFrame"}},
    {AT(internal_frame), {"frametype_InternalFrame"}},
};

static bool read_constant(struct ls_heap *heap, const struct constant *constant) {
    const struct ls_target *target = &heap->target;
    uint64_t address = 0;
    for (size_t n = 0; !address && n < LS_COUNTOF(constant->names) && constant->names[n]; n++) {
        char name[128];
        snprintf(name, sizeof(name), "v8dbg_%s", constant->names[n]);
        address = target->symbol(target->context, name);
    }
    int value;
    if (!address || ls_target_read(target, address, &value, sizeof(value)) != sizeof(value) ||
        value < 0 || value > UINT16_MAX)
        return false;
    memcpy((char *)heap + constant->offset, &value, sizeof(value));
    return true;
}

bool ls_heap_open(struct ls_heap *heap, struct ls_target target) {
    *heap = (struct ls_heap){.target = target};
    for (size_t i = 0; i < LS_COUNTOF(constants); i++) {
        if (!read_constant(heap, &constants[i]))
            return false;
    }
    for (size_t i = 0; i < LS_COUNTOF(optional); i++)
        read_constant(heap, &optional[i]);
    uint64_t major = target.symbol(target.context, "_ZN2v88internal7Version6major_E");
    ls_target_read(&target, major, &heap->major, sizeof(heap->major));
    /* Node 18 exports the size of a padded struct. */
    heap->bytecode_data -= heap->major == 10 ? 2 : 0;
    return heap->tagged_size == sizeof(ls_tagged);
}

static bool is_string(const struct ls_v8_object *object) {
    return object->type >= 0 && object->type < FIRST_NONSTRING;
}

static uint32_t length_of(const struct ls_v8_object *string) {
    _Static_assert(STRING_LENGTH == 12, "the upper half of the second word");
    return is_string(string) ? (uint32_t)(string->words[1] >> 32) : 0;
}

uint32_t ls_heap_string_length(const struct ls_heap *heap, ls_tagged value) {
    struct ls_v8_object string = ls_v8_read(heap, value);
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
    struct ls_v8_object string = ls_v8_read(heap, value);
    if ((uint64_t)from + count > length_of(&string) || depth > DEEPEST_ROPE)
        return false;
    ls_tagged first = ls_v8_field(&string, STRING_FIRST),
              second = ls_v8_field(&string, STRING_SECOND);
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
        return read_string(heap, first, from + (uint32_t)ls_tagged_integer(second), count, units,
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
    uint16_t units[1024];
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
static void read_scope(const struct ls_heap *heap, ls_tagged value,
                       const struct ls_v8_object *scope, struct ls_heap_function *function) {
    const uint64_t *slots = scope->words + 1;
    uint64_t variables = (uint32_t)ls_tagged_integer(slots[SCOPE_VARIABLE_COUNT]);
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
    function->start = (uint32_t)ls_tagged_integer(extent[0]);
    function->end = (uint32_t)ls_tagged_integer(extent[1]);
}

/* A function that has never run has only a name there, and its extent in place of its bytecode. */
static void read_uncompiled(const struct ls_heap *heap, const struct ls_v8_object *shared,
                            struct ls_heap_function *function) {
    enum { DATA = 1, INFERRED_NAME = 1, EXTENT = 2 };
    ls_heap_read_text(heap, ls_v8_field(shared, heap->shared_scope), function->name,
                      sizeof(function->name));
    struct ls_v8_object data = ls_v8_read(heap, shared->words[DATA]);
    struct ls_v8_object inferred = ls_v8_read(heap, data.words[INFERRED_NAME]);
    if (!is_string(&inferred))
        return;
    if (!*function->name)
        ls_heap_read_text(heap, data.words[INFERRED_NAME], function->name, sizeof(function->name));
    function->start = (uint32_t)data.words[EXTENT];
    function->end = (uint32_t)(data.words[EXTENT] >> 32);
}

static void read_script(const struct ls_heap *heap, ls_tagged value,
                        struct ls_heap_function *function) {
    struct ls_v8_object script = ls_v8_read(heap, value);
    /* Under a debugger or coverage, older versions keep the script one step further on. */
    if (script.type == heap->debug_info_type) {
        struct ls_v8_object info = script;
        for (size_t i = 1; i < DEBUG_INFO_WORDS && script.type != heap->script_type; i++)
            script = ls_v8_read(heap, value = info.words[i]);
    }
    if (script.type != heap->script_type)
        return;
    ls_tagged url =
        heap->script_url ? ls_target_word(&heap->target, value - 1 + heap->script_url) : 0;
    if (!ls_heap_read_text(heap, url, function->file, sizeof(function->file)))
        ls_heap_read_text(heap, ls_v8_field(&script, SCRIPT_NAME), function->file,
                          sizeof(function->file));
    function->script = value;
    function->source = ls_v8_field(&script, SCRIPT_SOURCE);
    function->line_offset = ls_tagged_integer(ls_v8_field(&script, SCRIPT_LINE_OFFSET));
    function->column_offset = ls_tagged_integer(ls_v8_field(&script, SCRIPT_COLUMN_OFFSET));
}

/* The field follows a script's flags, which are its last number. */
void ls_heap_infer_source_url(struct ls_heap *heap, ls_tagged script) {
    ls_tagged words[SCRIPT_MOST_BYTES / sizeof(script)] = {0};
    ls_target_read(&heap->target, script - 1, words, sizeof(words));
    size_t count = (uint8_t)ls_target_word(&heap->target, words[0] - 1 + LS_MAP_SIZE);
    for (size_t i = 1; i < count && count <= LS_COUNTOF(words); i++) {
        if (!(words[i - 1] & 1))
            heap->script_url = (int)(i * sizeof(script));
    }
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

static ls_tagged feedback_in(const struct ls_heap *heap, const struct ls_v8_object *cell) {
    ls_tagged value = ls_v8_field(cell, CELL_VALUE);
    return cell->type == heap->cell_type && ls_v8_read(heap, value).type == heap->feedback_type
               ? value
               : 0;
}

static struct ls_heap_callee function_callee(const struct ls_heap *heap,
                                             const struct ls_v8_object *function) {
    struct ls_v8_object cell =
        ls_v8_read(heap, ls_v8_field(function, heap->function_shared + SHARED_TO_CELL));
    return (struct ls_heap_callee){ls_v8_field(function, heap->function_shared),
                                   feedback_in(heap, &cell)};
}

struct ls_heap_callee ls_heap_callee_of(const struct ls_heap *heap, ls_tagged value) {
    struct ls_v8_object object = ls_v8_read(heap, value);
    return ls_v8_is_function(heap, &object) ? function_callee(heap, &object)
                                            : (struct ls_heap_callee){0};
}

/* A call that has reached several closures of one function records the cell that they share. */
static struct ls_heap_callee recorded_callee(const struct ls_heap *heap, ls_tagged value) {
    struct ls_v8_object object = ls_v8_read(heap, value);
    if (ls_v8_is_function(heap, &object))
        return function_callee(heap, &object);
    struct ls_heap_callee callee = {.feedback = feedback_in(heap, &object)};
    struct ls_v8_object feedback = ls_v8_read(heap, callee.feedback);
    for (size_t i = 1; callee.feedback && i < FEEDBACK_HEADER_WORDS && !callee.shared; i++)
        callee.shared =
            ls_v8_read(heap, feedback.words[i]).type == heap->shared_type ? feedback.words[i] : 0;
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
    struct ls_v8_object shared = ls_v8_read(heap, value);
    if (shared.type != heap->shared_type)
        return false;

    *function->name = *function->file = '\0';
    function->script = function->source = function->start = function->end = 0;
    ls_tagged name_or_scope = ls_v8_field(&shared, heap->shared_scope);
    struct ls_v8_object scope = ls_v8_read(heap, name_or_scope);
    if (scope.type == heap->scope_type)
        read_scope(heap, name_or_scope, &scope, function);
    else
        read_uncompiled(heap, &shared, function);
    read_script(heap, ls_v8_field(&shared, heap->shared_script), function);
    return true;
}
