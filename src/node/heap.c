#include "node/heap.h"

#include <stdio.h>
#include <string.h>

#include "recorder/peek.h"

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
enum { DEEPEST_ROPE = 32, MOST_FEEDBACK_WORDS = 512 };

static struct {
    int tagged_size, function_type, shared_type, scope_type, script_type, debug_info_type;
    int cell_type, feedback_type;
    int function_shared, shared_scope, shared_script, scope_first_variable;
    int script_url;
} layout;

/* Each has had several names. */
static const struct {
    int *value;
    const char *names[3];
} constants[] = {
    {&layout.tagged_size, {"TaggedSize"}},
    {&layout.function_type, {"type_JSFunction__JS_FUNCTION_TYPE"}},
    {&layout.shared_type, {"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE"}},
    {&layout.scope_type, {"type_ScopeInfo__SCOPE_INFO_TYPE"}},
    {&layout.script_type, {"type_Script__SCRIPT_TYPE"}},
    {&layout.debug_info_type, {"type_DebugInfo__DEBUG_INFO_TYPE"}},
    {&layout.cell_type, {"type_FeedbackCell__FEEDBACK_CELL_TYPE"}},
    {&layout.feedback_type, {"type_FeedbackVector__FEEDBACK_VECTOR_TYPE"}},

    {&layout.function_shared, {"class_JSFunction__shared__SharedFunctionInfo"}},
    {&layout.scope_first_variable, {"scopeinfo_idx_first_vars"}},
    {&layout.shared_scope,
     {"class_SharedFunctionInfo__name_or_scope_info__Object",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
      "class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_"}},
    {&layout.shared_script,
     {"class_SharedFunctionInfo__script_or_debug_info__HeapObject",
      "class_SharedFunctionInfo__script__Tagged_HeapObject_"}},
};

bool ls_heap_load_layout(const struct ls_object *node) {
    for (size_t i = 0; i < LS_COUNTOF(constants); i++) {
        const int *value = NULL;
        for (size_t n = 0; !value && n < LS_COUNTOF(constants[i].names) && constants[i].names[n];
             n++) {
            char name[128];
            snprintf(name, sizeof(name), "v8dbg_%s", constants[i].names[n]);
            value = ls_object_symbol(node, name);
        }
        if (!value)
            return false;
        *constants[i].value = *value;
    }
    return layout.tagged_size == sizeof(ls_tagged);
}

/* An object's type and first few words. */
struct object {
    int type; /* -1 if it is no object. */
    uint64_t words[8];
};

static struct object read_object(ls_tagged value) {
    struct object object = {.type = -1};
    uint16_t type;
    if (ls_tagged_is_object(value) && ls_peek(value - 1, object.words, sizeof(object.words)) &&
        ls_tagged_is_object(object.words[0]) &&
        ls_peek(object.words[0] - 1 + MAP_TYPE, &type, sizeof(type)))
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

uint32_t ls_heap_string_length(ls_tagged value) {
    struct object string = read_object(value);
    return length_of(&string);
}

static bool read_characters(uintptr_t address, bool one_byte, uint32_t from, uint32_t count,
                            uint16_t *units) {
    size_t width = one_byte ? 1 : 2;
    if (ls_peek(address + from * width, units, count * width) != count * width)
        return false;
    for (size_t i = count; one_byte && i-- > 0;)
        units[i] = ((const uint8_t *)units)[i];
    return true;
}

static bool read_string(ls_tagged value, uint32_t from, uint32_t count, uint16_t *units,
                        int depth) {
    if (count == 0)
        return true;
    struct object string = read_object(value);
    if ((uint64_t)from + count > length_of(&string) || depth > DEEPEST_ROPE)
        return false;
    ls_tagged first = field(&string, STRING_FIRST), second = field(&string, STRING_SECOND);
    bool one_byte = string.type & STRING_ONE_BYTE;
    switch (string.type & STRING_FORM) {
    case SEQUENTIAL:
        return read_characters(value - 1 + STRING_FIRST, one_byte, from, count, units);
    case EXTERNAL:
        return !(string.type & STRING_UNCACHED) &&
               read_characters(second, one_byte, from, count, units);
    case THIN:
        return read_string(first, from, count, units, depth + 1);
    case SLICED:
        return read_string(first, from + (uint32_t)small_integer(second), count, units, depth + 1);
    case CONS: {
        uint32_t split = ls_heap_string_length(first),
                 left = (uint32_t)LS_MIN(count, ls_minus(split, from));
        return read_string(first, from, left, units, depth + 1) &&
               read_string(second, from + left - split, count - left, units + left, depth + 1);
    }
    default:
        return false;
    }
}

bool ls_heap_read_string(ls_tagged value, uint32_t from, uint32_t count, uint16_t *units) {
    return read_string(value, from, count, units, 0);
}

static size_t encode(uint32_t code, char *text) {
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    size_t length = 0;
    text[length++] = (char)(more ? (0xff80U >> more & 0xff) | code >> 6 * more : code);
    while (more-- > 0)
        text[length++] = (char)(0x80 | (code >> 6 * more & 0x3f));
    return length;
}

size_t ls_heap_read_text(ls_tagged value, char *text, size_t size) {
    uint16_t units[4096];
    uint32_t total = ls_heap_string_length(value), high = 0;
    size_t length = 0;
    for (uint32_t at = 0; at < total && length + 4 < size; at++) {
        uint32_t index = at % LS_COUNTOF(units);
        if (index == 0 &&
            !ls_heap_read_string(value, at, LS_MIN(total - at, LS_COUNTOF(units)), units)) {
            length = 0;
            break;
        }
        uint32_t code = units[index];
        if (high && (code & 0xfc00) == 0xdc00)
            code = 0x10000 + ((high & 0x3ff) << 10 | (code & 0x3ff));
        high = code >> 10 == 0xd800 >> 10 ? code : 0;
        length += high ? 0 : encode(code, text + length);
    }
    text[length] = '\0';
    return length;
}

/* After a scope's variables come the function's name, a number, and the name that V8 inferred for
 * an anonymous one. Its extent follows those, or from V8 13 precedes the variables. */
static void read_scope(ls_tagged value, const struct object *scope,
                       struct ls_heap_function *function) {
    const uint64_t *slots = scope->words + 1;
    uint64_t variables = (uint32_t)small_integer(slots[SCOPE_VARIABLE_COUNT]);
    uint64_t skipped = (uint64_t)layout.scope_first_variable + variables +
                       (variables < SCOPE_MOST_INLINE_NAMES ? variables : 1);
    ls_tagged tail[5] = {0};
    ls_peek(value - 1 + (1 + skipped) * sizeof(ls_tagged), tail, sizeof(tail));

    bool has_inferred = ls_tagged_is_object(tail[2]);
    ls_heap_read_text(tail[0], function->name, sizeof(function->name));
    if (!*function->name && has_inferred)
        ls_heap_read_text(tail[2], function->name, sizeof(function->name));
    const ls_tagged *extent = layout.scope_first_variable > SCOPE_POSITION
                                  ? &slots[SCOPE_POSITION]
                                  : &tail[2 + has_inferred];
    function->start = (uint32_t)small_integer(extent[0]);
    function->end = (uint32_t)small_integer(extent[1]);
}

static void read_script(ls_tagged value, struct ls_heap_function *function) {
    struct object script = read_object(value);
    /* Under a debugger or coverage, older versions keep the script one step further on. */
    if (script.type == layout.debug_info_type) {
        struct object info = script;
        for (size_t i = 1; i < LS_COUNTOF(info.words) && script.type != layout.script_type; i++)
            script = read_object(value = info.words[i]);
    }
    if (script.type != layout.script_type)
        return;
    ls_tagged url = layout.script_url ? ls_peek_word(value - 1 + layout.script_url) : 0;
    if (!ls_heap_read_text(url, function->file, sizeof(function->file)))
        ls_heap_read_text(field(&script, SCRIPT_NAME), function->file, sizeof(function->file));
    function->script = value;
    function->source = field(&script, SCRIPT_SOURCE);
    function->line_offset = small_integer(field(&script, SCRIPT_LINE_OFFSET));
    function->column_offset = small_integer(field(&script, SCRIPT_COLUMN_OFFSET));
}

bool ls_heap_find_source_url(ls_tagged script, const char *url) {
    char text[64];
    for (int offset = SCRIPT_COLUMN_OFFSET; offset < SCRIPT_MOST_BYTES; offset += sizeof(script)) {
        ls_heap_read_text(ls_peek_word(script - 1 + offset), text, sizeof(text));
        if (strcmp(text, url) == 0) {
            layout.script_url = offset;
            return true;
        }
    }
    return false;
}

static bool is_function(const struct object *object) {
    return object->type >= layout.function_type &&
           object->type < layout.function_type + FUNCTION_TYPES;
}

static ls_tagged feedback_in(const struct object *cell) {
    ls_tagged value = field(cell, CELL_VALUE);
    return cell->type == layout.cell_type && read_object(value).type == layout.feedback_type ? value
                                                                                             : 0;
}

static struct ls_heap_target function_target(const struct object *function) {
    struct object cell = read_object(field(function, layout.function_shared + SHARED_TO_CELL));
    return (struct ls_heap_target){field(function, layout.function_shared), feedback_in(&cell)};
}

struct ls_heap_target ls_heap_target_of(ls_tagged value) {
    struct object object = read_object(value);
    return is_function(&object) ? function_target(&object) : (struct ls_heap_target){0};
}

/* A call that has reached several closures of one function records the cell that they share. */
static struct ls_heap_target recorded_target(ls_tagged value) {
    struct object object = read_object(value);
    if (is_function(&object))
        return function_target(&object);
    struct ls_heap_target target = {.feedback = feedback_in(&object)};
    struct object feedback = read_object(target.feedback);
    for (size_t i = 1; target.feedback && i < FEEDBACK_HEADER_WORDS && !target.shared; i++)
        target.shared =
            read_object(feedback.words[i]).type == layout.shared_type ? feedback.words[i] : 0;
    return target;
}

size_t ls_heap_call_targets(ls_tagged feedback, size_t most_slots, struct ls_heap_target *targets,
                            size_t most) {
    ls_tagged words[MOST_FEEDBACK_WORDS];
    size_t slots = feedback ? (uint32_t)ls_peek_word(feedback - 1 + sizeof(ls_tagged)) : 0,
           count = 0;
    if (slots == 0 || slots > most_slots)
        return 0;
    /* Where the header is shorter this takes in the start of the next object, which is not weak. */
    size_t size = LS_MIN(FEEDBACK_HEADER_WORDS + slots, LS_COUNTOF(words)) * sizeof(*words);
    size_t read = ls_peek(feedback - 1, words, size) / sizeof(*words);
    for (size_t i = 2; i < read && count < most; i++) {
        struct ls_heap_target target = {0};
        if (words[i] & WEAK)
            target = recorded_target(words[i] - WEAK);
        size_t same = 0;
        while (same < count && targets[same].shared != target.shared)
            same++;
        if (target.shared && same == count)
            targets[count++] = target;
    }
    return count;
}

bool ls_heap_read_function(ls_tagged value, struct ls_heap_function *function) {
    struct object shared = read_object(value);
    if (shared.type != layout.shared_type)
        return false;

    *function->name = *function->file = '\0';
    function->script = function->source = function->start = function->end = 0;
    ls_tagged name_or_scope = field(&shared, layout.shared_scope);
    struct object scope = read_object(name_or_scope);
    if (scope.type == layout.scope_type)
        read_scope(name_or_scope, &scope, function);
    else
        ls_heap_read_text(name_or_scope, function->name, sizeof(function->name));
    read_script(field(&shared, layout.shared_script), function);
    return true;
}
