/* All that taking a stack, patching a call and reading the clock need to know of a CPU. */
#ifndef LS_TARGET_ARCH_H
#define LS_TARGET_ARCH_H

#include <elf.h>
#include <string.h>
#include <sys/user.h>
#include <ucontext.h>

#include "core/segment.h"

#if defined(__x86_64__)
/* Linux runs CPU timers on the way back to user mode from this version on. */
#define LS_ARCH_SAFE_KERNEL 510
#define LS_ARCH_FRAME_POINTER 6 /* Registers go by their DWARF numbers. */
#define LS_ARCH_STACK_POINTER 7
/* Where V8's interpreter keeps the bytecode that it runs, and its offset in that. */
#define LS_ARCH_BYTECODE 12
#define LS_ARCH_BYTECODE_OFFSET 9
/* In words from the pointer of V8's entry frame: the exit frame before it. */
#define LS_ARCH_SAVED_EXIT_SLOT (-8)
#define LS_ARCH_JUMP_SLOT R_X86_64_JUMP_SLOT
#define LS_ARCH_GLOB_DAT R_X86_64_GLOB_DAT
#define LS_ARCH_CLOCK_SOURCE "tsc" /* The kernel's name for what ls_arch_cycles reads. */

static inline uint64_t ls_arch_cycles(void) {
    return __builtin_ia32_rdtsc();
}

static inline void ls_arch_copy_registers(const mcontext_t *context, struct ls_snapshot *snapshot) {
    static const int order[] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    for (size_t i = 0; i < LS_COUNTOF(order); i++)
        snapshot->registers[i] = (uint64_t)context->gregs[order[i]];
    snapshot->known = (UINT64_C(1) << LS_COUNTOF(order)) - 1;
    snapshot->pc = (uint64_t)context->gregs[REG_RIP];
    /* A leaf function may keep what the unwinder needs in the red zone. */
    snapshot->sp = (uint64_t)context->gregs[REG_RSP] - 128;
}

/* From the registers as ptrace gives them. */
static inline mcontext_t ls_arch_context(const struct user_regs_struct *r) {
    const uint64_t values[] = {r->r8,
                               r->r9,
                               r->r10,
                               r->r11,
                               r->r12,
                               r->r13,
                               r->r14,
                               r->r15,
                               r->rdi,
                               r->rsi,
                               r->rbp,
                               r->rbx,
                               r->rdx,
                               r->rax,
                               r->rcx,
                               r->rsp,
                               r->rip,
                               r->eflags,
                               r->cs | r->ss << 48};
    mcontext_t context = {0};
    memcpy(context.gregs, values, sizeof(values));
    return context;
}

/* Whether the four bytes at `at` may belong to an instruction that adds `offset` to a pointer. */
static inline bool ls_arch_uses_offset(const uint8_t *code, size_t at, size_t offset) {
    return memcmp(code + at, &(uint32_t){(uint32_t)offset}, sizeof(uint32_t)) == 0;
}
#elif defined(__aarch64__)
#define LS_ARCH_SAFE_KERNEL 516
#define LS_ARCH_FRAME_POINTER 29
#define LS_ARCH_STACK_POINTER 31
#define LS_ARCH_BYTECODE 20
#define LS_ARCH_BYTECODE_OFFSET 19
#define LS_ARCH_SAVED_EXIT_SLOT (-3)
#define LS_ARCH_JUMP_SLOT R_AARCH64_JUMP_SLOT
#define LS_ARCH_GLOB_DAT R_AARCH64_GLOB_DAT
#define LS_ARCH_CLOCK_SOURCE "none"

static inline uint64_t ls_arch_cycles(void) {
    return 0;
}

static inline void ls_arch_copy_registers(const mcontext_t *context, struct ls_snapshot *snapshot) {
    for (size_t i = 0; i < LS_COUNTOF(context->regs); i++)
        snapshot->registers[i] = context->regs[i];
    snapshot->registers[31] = snapshot->sp = context->sp;
    snapshot->known = UINT32_MAX;
    snapshot->pc = context->pc;
}

static inline mcontext_t ls_arch_context(const struct user_regs_struct *r) {
    mcontext_t context = {.sp = r->sp, .pc = r->pc, .pstate = r->pstate};
    memcpy(context.regs, r->regs, sizeof(context.regs));
    return context;
}

static inline bool ls_arch_uses_offset(const uint8_t *code, size_t at, size_t offset) {
    const uint32_t load = 0xf9400000, add = 0x91000000, operands = 0x3ff;
    uint32_t instruction;
    memcpy(&instruction, code + at, sizeof(instruction));
    instruction &= ~operands;
    return at % 4 == 0 &&
           (instruction == (load | offset / 8 << 10) || instruction == (add | offset << 10));
}
#else
#error "The probes support x86-64 and AArch64."
#endif

#endif
