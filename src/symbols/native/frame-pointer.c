/* The frame pointer points just below the return address. A frame's unwritten locals still hold the
 * return addresses of earlier calls, so the search starts above them, where the prologue says. */
#include "symbols/native/frame-pointer.h"

#include <unistd.h>

#if defined(__x86_64__)

enum { FUNCTION_MOST_BYTES = 8192, PROLOGUE_BYTES = 96, CALL_MOST_BYTES = 7 };

static bool read_code(const struct ls_place *place, uint64_t back, void *code, size_t size) {
    return place->module && pread(place->module->file.fd, code, size,
                                  (off_t)(place->offset - back)) == (ssize_t)size;
}

/* The N of a `sub $N, %rsp` at `code`, or 0. */
static uint32_t reservation(const uint8_t *code, const uint8_t *end) {
    uint32_t size = 0;
    if (memcmp(code, "\x48\x83\xec", 3) == 0)
        size = code[3];
    else if (memcmp(code, "\x48\x83\xc4\x80", 4) == 0) /* add $-128, %rsp */
        size = 128;
    else if (memcmp(code, "\x48\x81\xec", 3) == 0 && end - code >= 7)
        memcpy(&size, code + 3, sizeof(size));
    return size;
}

/* A `sub` or `mov` from a register to %rsp, as for alloca, or an `and` that aligns it. */
static bool moves_stack(const uint8_t *code) {
    bool from_register = (code[1] == 0x29 || code[1] == 0x89) && (code[2] & 0xc7) == 0xc4;
    return (code[0] & 0xfb) == 0x48 && (from_register || (code[1] == 0x83 && code[2] == 0xe4));
}

struct locals {
    uint64_t least_bytes;
    bool exactly;
};

/* Reads the function from its `mov %rsp, %rbp` up to `place`. */
static struct locals measure_locals(const struct ls_place *place, uint64_t start) {
    uint8_t code[FUNCTION_MOST_BYTES];
    size_t size = LS_MIN(place->address - start, sizeof(code));
    if (start == 0 || !read_code(place, place->address - start, code, size))
        return (struct locals){0};
    const uint8_t *at = memmem(code, size, "\x48\x89\xe5", 3), *end = code + size;
    struct locals locals = {.exactly = at != NULL};
    for (const uint8_t *prologue = at; at && end - at >= 4; at++) {
        if (locals.least_bytes == 0 && at - prologue < PROLOGUE_BYTES)
            locals.least_bytes = reservation(at, end);
        locals.exactly &= !moves_stack(at);
    }
    return locals;
}

/* The length of the `call *operand` that starts at `code`, or 0. */
static size_t indirect_call_bytes(const uint8_t *code) {
    unsigned mode = code[1] >> 6, base = code[1] & 7;
    if (code[0] != 0xff || (code[1] >> 3 & 7) != 2)
        return 0;
    bool indexed = mode != 3 && base == 4;
    bool wide = mode == 2 || (mode == 0 && (indexed ? code[2] & 7 : base) == 5);
    return 2U + indexed + (wide ? 4 : mode == 1);
}

enum evidence { NOT_A_CALL, CALLS_ANOTHER, MAY_CALL_IT };

/* What the code before a return address says about its having called the function at `start`. */
static enum evidence weigh(struct ls_address_space *space, uint64_t address,
                           const struct ls_module *module, uint64_t start) {
    struct ls_place caller;
    uint8_t code[CALL_MOST_BYTES + 1];
    if (!ls_address_space_has_code(space, address) ||
        !ls_address_space_find(space, address, &caller) ||
        !read_code(&caller, CALL_MOST_BYTES, code, sizeof(code)))
        return NOT_A_CALL;
    if (code[CALL_MOST_BYTES - 5] == 0xe8) {
        int32_t distance;
        memcpy(&distance, code + CALL_MOST_BYTES - 4, sizeof(distance));
        uint64_t target = caller.address + (uint64_t)(int64_t)distance;
        if (caller.module == module && target == start)
            return MAY_CALL_IT;
        /* A call into another module goes through a stub that has no symbol. */
        return ls_symbol_table_find(&caller.module->symbols, target) ? CALLS_ANOTHER : MAY_CALL_IT;
    }
    for (size_t size = 2; size <= CALL_MOST_BYTES; size++) {
        if (indirect_call_bytes(code + CALL_MOST_BYTES - size) == size)
            return MAY_CALL_IT;
    }
    return NOT_A_CALL;
}

bool ls_frame_pointer_recover(const struct ls_unwinder *unwinder, const struct ls_place *place,
                              uint64_t pushed, uint64_t *pointer) {
    uint64_t start = ls_module_function_start(place->module, place->address);
    struct locals locals = measure_locals(place, start);
    uint64_t expected = (unwinder->frame.sp + pushed + locals.least_bytes + 15) & ~UINT64_C(15);
    uint64_t address;
    for (*pointer = expected; ls_unwind_read(unwinder, *pointer + 8, &address); *pointer += 16) {
        /* Where it is expected, a call to another function means that one jumped here. */
        enum evidence needed = locals.exactly && *pointer == expected ? CALLS_ANOTHER : MAY_CALL_IT;
        if (weigh(unwinder->space, address, place->module, start) >= needed)
            return true;
    }
    return false;
}

#else

bool ls_frame_pointer_recover(LS_UNUSED const struct ls_unwinder *unwinder,
                              LS_UNUSED const struct ls_place *place, LS_UNUSED uint64_t pushed,
                              LS_UNUSED uint64_t *pointer) {
    return false;
}

#endif
