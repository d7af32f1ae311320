#include "symbols/native/unwind.h"

#include <dwarf.h>

#include "symbols/native/frame-pointer.h"

enum { EXPRESSION_DEPTH = 8 };

static bool get_register(const struct ls_snapshot *frame, uint64_t number, uint64_t *value) {
    if (number >= LS_REGISTER_COUNT || !(frame->known >> number & 1))
        return false;
    *value = frame->registers[number];
    return true;
}

static void set_register(struct ls_snapshot *frame, unsigned number, uint64_t value) {
    frame->registers[number] = value;
    frame->known |= UINT64_C(1) << number;
}

bool ls_unwind_begin(struct ls_unwinder *unwinder, struct ls_address_space *space,
                     struct ls_bytes snapshot) {
    size_t header = sizeof(struct ls_snapshot);
    if (snapshot.size < header)
        return false;
    *unwinder = (struct ls_unwinder){
        .space = space,
        .stack = {(const char *)snapshot.data + header, snapshot.size - header},
    };
    memcpy(&unwinder->frame, snapshot.data, header);
    unwinder->stack_start = unwinder->frame.sp;
    /* The bytes may start below the stack pointer, where leaf functions keep things too. */
    get_register(&unwinder->frame, LS_REGISTER_SP, &unwinder->frame.sp);
    set_register(&unwinder->frame, LS_REGISTER_SP, unwinder->frame.sp);
    return true;
}

bool ls_unwind_read(const struct ls_unwinder *unwinder, uint64_t address, uint64_t *word) {
    uint64_t offset = address - unwinder->stack_start;
    if (offset > unwinder->stack.size || unwinder->stack.size - offset < sizeof(*word))
        return false;
    memcpy(word, (const char *)unwinder->stack.data + offset, sizeof(*word));
    return true;
}

static bool operand_of(const struct ls_unwinder *unwinder, const Dwarf_Op *op, uint64_t cfa,
                       uint64_t *value) {
    if (op->atom == DW_OP_call_frame_cfa || (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31)) {
        *value = op->atom == DW_OP_call_frame_cfa ? cfa : (uint64_t)(op->atom - DW_OP_lit0);
        return true;
    }
    bool numbered = op->atom == DW_OP_bregx || op->atom == DW_OP_regx;
    if (!numbered && (op->atom < DW_OP_breg0 || op->atom > DW_OP_breg31))
        return false;
    if (!get_register(&unwinder->frame, numbered ? op->number : (uint64_t)(op->atom - DW_OP_breg0),
                      value))
        return false;
    *value += op->atom == DW_OP_regx ? 0 : numbered ? op->number2 : op->number;
    return true;
}

static bool combine(uint8_t atom, uint64_t *left, uint64_t right) {
    switch (atom) {
    case DW_OP_plus:
        *left += right;
        return true;
    case DW_OP_mul:
        *left *= right;
        return true;
    case DW_OP_and:
        *left &= right;
        return true;
    case DW_OP_shl:
        *left <<= right & 63;
        return true;
    case DW_OP_ge:
        *left = (int64_t)*left >= (int64_t)right;
        return true;
    default:
        return false;
    }
}

/* Covers what compilers, linkers' stubs, signal frames and OpenSSL's assembly use. */
static bool evaluate(const struct ls_unwinder *unwinder, const Dwarf_Op *ops, size_t count,
                     uint64_t cfa, uint64_t *result) {
    uint64_t stack[EXPRESSION_DEPTH] = {0}, *top = stack;
    for (const Dwarf_Op *op = ops; op < ops + count; op++) {
        if (op->atom == DW_OP_plus_uconst) {
            *top += op->number;
        } else if (op->atom == DW_OP_deref) {
            if (!ls_unwind_read(unwinder, *top, top))
                return false;
        } else if (top + 1 < stack + EXPRESSION_DEPTH && operand_of(unwinder, op, cfa, top + 1)) {
            top++;
        } else if (top > stack && combine(op->atom, top - 1, *top)) {
            top--;
        } else if (op->atom != DW_OP_stack_value) {
            return false;
        }
    }
    *result = *top;
    return top > stack;
}

/* What register `number` held in the caller. One with no rule is taken to be untouched, unless it
 * is the return address, where that marks the outermost frame. */
static bool restore(const struct ls_unwinder *unwinder, Dwarf_Frame *rules, int number,
                    bool is_return, uint64_t cfa, uint64_t *value) {
    Dwarf_Op storage[3], *ops;
    size_t count;
    if (dwarf_frame_register(rules, number, storage, &ops, &count) != 0)
        return false;
    if (count == 0)
        return !(is_return && ops) && get_register(&unwinder->frame, (uint64_t)number, value);
    if (!evaluate(unwinder, ops, count, cfa, value))
        return false;
    uint8_t last = ops[count - 1].atom;
    return last == DW_OP_stack_value || last == DW_OP_regx ||
           ls_unwind_read(unwinder, *value, value);
}

/* How many bytes of registers the function has pushed below its frame pointer. */
static uint64_t pushed_bytes(Dwarf_Frame *rules) {
    uint64_t below_cfa = 0;
    for (int number = 0; number < LS_REGISTER_COUNT; number++) {
        Dwarf_Op storage[3], *ops;
        size_t count;
        if (dwarf_frame_register(rules, number, storage, &ops, &count) == 0 && count == 2 &&
            ops[1].atom == DW_OP_plus_uconst && (int64_t)ops[1].number < 0)
            below_cfa = LS_MAX(below_cfa, -ops[1].number);
    }
    return ls_minus(below_cfa, 2 * sizeof(uint64_t));
}

static bool find_cfa(struct ls_unwinder *unwinder, const struct ls_place *place, Dwarf_Frame *rules,
                     uint64_t *cfa) {
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(rules, &ops, &count) != 0)
        return false;
    uint64_t pointer;
    if (count == 1 && ops->atom == DW_OP_bregx && ops->number == LS_REGISTER_FP &&
        !get_register(&unwinder->frame, LS_REGISTER_FP, &pointer) &&
        ls_frame_pointer_recover(unwinder, place, pushed_bytes(rules), &pointer))
        set_register(&unwinder->frame, LS_REGISTER_FP, pointer);
    return evaluate(unwinder, ops, count, 0, cfa);
}

static bool step_by_rules(struct ls_unwinder *unwinder, const struct ls_place *place,
                          Dwarf_Frame *rules) {
    bool interrupted;
    int return_register = dwarf_frame_info(rules, NULL, NULL, &interrupted);
    struct ls_snapshot caller = {0};
    if (return_register < 0 || !find_cfa(unwinder, place, rules, &caller.sp) ||
        !restore(unwinder, rules, return_register, true, caller.sp, &caller.pc))
        return false;
    for (int number = 0; number < LS_REGISTER_COUNT; number++) {
        uint64_t value;
        if (restore(unwinder, rules, number, false, caller.sp, &value))
            set_register(&caller, (unsigned)number, value);
    }
    unwinder->frame = caller;
    unwinder->returning = !interrupted;
    return true;
}

/* JIT code and V8's builtins have no rules, but they do chain their frames. */
static bool step_by_frame_pointer(struct ls_unwinder *unwinder) {
    uint64_t pointer, saved;
    struct ls_snapshot caller = {0};
    if (!get_register(&unwinder->frame, LS_REGISTER_FP, &pointer) || pointer < unwinder->frame.sp ||
        !ls_unwind_read(unwinder, pointer, &saved) ||
        !ls_unwind_read(unwinder, pointer + 8, &caller.pc))
        return false;
    caller.sp = pointer + 16;
    set_register(&caller, LS_REGISTER_FP, saved);
    unwinder->frame = caller;
    unwinder->returning = true;
    return true;
}

bool ls_unwind_step(struct ls_unwinder *unwinder) {
    uint64_t sp = unwinder->frame.sp, pc = unwinder->frame.pc;
    struct ls_place place;
    Dwarf_Frame *rules = NULL;
    bool has_rules = ls_address_space_find(unwinder->space, ls_unwind_address(unwinder), &place) &&
                     place.module && place.module->cfi &&
                     dwarf_cfi_addrframe(place.module->cfi, place.address, &rules) == 0;
    bool stepped =
        has_rules ? step_by_rules(unwinder, &place, rules) : step_by_frame_pointer(unwinder);
    free(rules);

    struct ls_snapshot *caller = &unwinder->frame;
    set_register(caller, LS_REGISTER_SP, caller->sp);
    return stepped && caller->pc != 0 &&
           (caller->sp > sp || (caller->sp == sp && caller->pc != pc));
}
