/* All that taking a stack, patching a call and reading the clock need to know of a CPU. */
#ifndef LS_TARGET_ARCH_H
#define LS_TARGET_ARCH_H

#include <elf.h>
#include <ucontext.h>

#include "core/segment.h"

#if defined(__x86_64__)
/* Linux runs CPU timers on the way back to user mode from this version on. */
#define LS_ARCH_SAFE_KERNEL 510
#define LS_ARCH_FRAME_POINTER 6 /* By DWARF number. */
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
#elif defined(__aarch64__)
#define LS_ARCH_SAFE_KERNEL 516
#define LS_ARCH_FRAME_POINTER 29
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
#else
#error "The probes support x86-64 and AArch64."
#endif

#endif
