#include "attach/inject.h"

#include <errno.h>

#if defined(__x86_64__)

#include <cpuid.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "attach/hold.h"
#include "attach/loops.h"
#include "core/attachment.h"
#include "probe/host/process.h"
#include "target/arch.h"

#define PATIENCE_NS LS_SECOND

enum { FIRST_RESTART_CODE = 512, RED_ZONE_BYTES = 128, MOST_XSAVE_BYTES = 16384 };
/* In XSAVE's area: the bytes that Linux keeps for itself, and the header. */
enum { XSAVE_NOTE = 464, XSAVE_HEADER = 512, XSAVE_LEAST_BYTES = 576 };

/* What rt_sigreturn takes. A function that is entered with its stack at `returns_to` ends in that.
 */
struct signal_frame {
    uint64_t alignment, returns_to;
    ucontext_t context;
};

/* As it lies on the thread's stack. A call's own frames go below one of the first two. */
struct block {
    struct signal_frame then_close;
    _Alignas(16) struct signal_frame restore;
    char argument[LS_SETTINGS_BYTES];
    _Alignas(64) char xsave[MOST_XSAVE_BYTES + sizeof(uint32_t)];
};

struct injection {
    const struct ls_injector *injector;
    uint64_t function;
    const char *bytes;
    size_t size;

    struct ls_held *held;
    struct user_regs_struct original;
    uint64_t address; /* Of the block. */
    struct block block;
};

#define REMOTE(self, member) ((self)->address + offsetof(struct block, member))

/* glibc's restorer for signal handlers: mov $15, %rax; syscall. */
static uint64_t find_sigreturn(const struct ls_subject *subject) {
    static const char code[] = {0x48, (char)0xc7, (char)0xc0, SYS_rt_sigreturn, 0, 0,
                                0,    0x0f,       0x05};
    enum { REACH_BYTES = 16384 };
    char bytes[2 * REACH_BYTES];
    uint64_t from = ls_subject_symbol(subject, "sigprocmask", NULL) - REACH_BYTES;
    size_t size = ls_target_read(&subject->target, from, bytes, sizeof(bytes));
    const char *found = memmem(bytes, size, code, sizeof(code));
    return found ? from + (uint64_t)(found - bytes) : 0;
}

const char *ls_injector_open(struct ls_injector *injector, const struct ls_subject *subject,
                             int poll_fd) {
    if (subject->has_seccomp)
        return "a seccomp filter might kill it for the probe's system calls";
    if (subject->has_shadow_stack)
        return "it has a shadow stack";
    if (!ls_subject_symbol(subject, "gnu_get_libc_version", NULL))
        return "its C library is not glibc";
    *injector = (struct ls_injector){subject,
                                     poll_fd,
                                     find_sigreturn(subject),
                                     ls_subject_symbol(subject, "memfd_create", NULL),
                                     ls_subject_symbol(subject, "dlopen", NULL),
                                     ls_subject_symbol(subject, "close", NULL),
                                     ls_subject_symbol(subject, "getpid", NULL)};
    return injector->sigreturn && injector->memfd_create && injector->dlopen && injector->close &&
                   injector->getpid
               ? NULL
               : "its C library lacks a function that is needed";
}

/* An interrupted poll has EINTR for its result, and libuv polls again. */
static int run_to_poll(struct injection *self) {
    struct ls_held *held = self->held;
    for (int rc;;) {
        bool is_poll = ls_call_is_poll((long)held->registers.orig_rax, held->registers.rdi,
                                       self->injector->poll_fd);
        if (is_poll && ls_held_has_left_call(held))
            return 0;
        if ((rc = ls_held_run_to_call(held, is_poll)) < 0)
            return rc;
    }
}

/* The kernel refuses a frame that is larger than its own would be, and ptrace gives room for parts
 * that the thread may not use. So the frame ends with the last part that is in use. */
static int save_vector_state(struct injection *self) {
    enum { XSAVE_LEAF = 0xd, BASIC_PARTS = 3, PROTECTION_KEYS = 1 << 9 };
    char *xsave = self->block.xsave;
    struct iovec area = {xsave, MOST_XSAVE_BYTES};
    if (ptrace(PTRACE_GETREGSET, self->held->tid, NT_X86_XSTATE, &area) < 0)
        return -errno;
    uint64_t enabled, parts;
    memcpy(&enabled, xsave + XSAVE_NOTE, sizeof(enabled));
    memcpy(&parts, xsave + XSAVE_HEADER, sizeof(parts));
    parts |= BASIC_PARTS | (enabled & PROTECTION_KEYS);
    uint32_t size = XSAVE_LEAST_BYTES;
    for (unsigned part = 2, length, offset, unused; part < 64; part++) {
        if (parts >> part & 1 &&
            __get_cpuid_count(XSAVE_LEAF, part, &length, &offset, &unused, &unused))
            size = LS_MAX(size, offset + length);
    }
    if (size > area.iov_len)
        return -ENOTSUP;
    const struct _fpx_sw_bytes note = {FP_XSTATE_MAGIC1, size + sizeof(uint32_t), parts,
                                       .xstate_size = size};
    memcpy(xsave + XSAVE_NOTE, &note, sizeof(note));
    memcpy(xsave + size, &(uint32_t){FP_XSTATE_MAGIC2}, sizeof(uint32_t));
    return 0;
}

static void fill_frame(const struct injection *self, struct signal_frame *frame,
                       const struct user_regs_struct *registers) {
    /* These make the kernel leave the alternate signal stack as it is. */
    enum { INVALID_STACK_FLAGS = 0x7770 };
    frame->returns_to = self->injector->sigreturn;
    frame->context.uc_mcontext = ls_arch_context(registers);
    frame->context.uc_mcontext.fpregs = (void *)REMOTE(self, xsave);
    frame->context.uc_stack.ss_flags = INVALID_STACK_FLAGS;
    frame->context.uc_sigmask = self->block.restore.context.uc_sigmask;
}

static int write_block(const struct injection *self, size_t from, size_t size) {
    ssize_t written =
        process_vm_writev(self->held->tid, &(struct iovec){(char *)&self->block + from, size}, 1,
                          &(struct iovec){(void *)(self->address + from), size}, 1, 0);
    return written == (ssize_t)size ? 0 : -EFAULT;
}

static struct user_regs_struct calling(const struct injection *self, uint64_t function,
                                       uint64_t first, uint64_t second, uint64_t stack) {
    struct user_regs_struct registers = self->original;
    registers.rip = function;
    registers.rdi = first;
    registers.rsi = second;
    registers.rsp = stack;
    registers.orig_rax = (unsigned long long)-1; /* So that the kernel restarts no call. */
    return registers;
}

/* Nothing has changed for the thread until its registers are set, which is one step. */
static int begin_call(struct injection *self, struct ls_held *held, uint64_t function,
                      uint64_t second) {
    self->held = held;
    int rc = run_to_poll(self);
    if (rc < 0 || (rc = save_vector_state(self)) < 0)
        return rc;
    self->original = held->registers;
    /* Another tracer may have just asked for the call to be begun again, which a return through a
     * signal's frame would hand to libuv as an error. */
    if ((long)self->original.rax <= -FIRST_RESTART_CODE)
        self->original.rax = (unsigned long long)-EINTR;
    self->address = (held->registers.rsp - RED_ZONE_BYTES - sizeof(self->block)) &
                    -(uint64_t) _Alignof(struct block);
    if (ptrace(PTRACE_GETSIGMASK, held->tid, sizeof(uint64_t),
               &self->block.restore.context.uc_sigmask) < 0)
        return -errno;
    fill_frame(self, &self->block.restore, &self->original);
    struct user_regs_struct call =
        calling(self, function, REMOTE(self, argument), second, REMOTE(self, restore.returns_to));
    return (rc = write_block(self, 0, sizeof(self->block))) < 0
               ? rc
               : ls_held_set_registers(held, &call);
}

static int call_function(struct ls_held *held, void *context) {
    struct injection *self = context;
    memcpy(self->block.argument, self->bytes, LS_MIN(self->size, sizeof(self->block.argument)));
    return begin_call(self, held, self->function, 0);
}

static int fill_file(const struct injection *self, int theirs) {
    char name[32];
    snprintf(name, sizeof(name), "fd/%d", theirs);
    int fd = openat(self->injector->subject->folder, name, O_WRONLY | O_CLOEXEC);
    bool is_whole = fd >= 0 && write(fd, self->bytes, self->size) == (ssize_t)self->size;
    if (fd >= 0)
        close(fd);
    return is_whole ? 0 : -EIO;
}

/* As soon as the file exists, the thread's next step becomes to close it. Only once the file is
 * whole is dlopen put before that. */
static int load_library(struct ls_held *held, void *context) {
    struct injection *self = context;
    const struct ls_injector *injector = self->injector;
    strcpy(self->block.argument, LS_ATTACH_FILE);
    int rc = begin_call(self, held, injector->memfd_create, MFD_CLOEXEC);
    while (rc == 0 &&
           !(held->registers.orig_rax == SYS_memfd_create &&
             held->registers.rdi == REMOTE(self, argument) && ls_held_has_left_call(held)))
        rc = ls_held_run_to_call(held, false);
    int fd = (int)held->registers.rax;
    if (rc < 0 || fd < 0)
        return rc < 0 ? rc : fd;
    struct user_regs_struct closing =
        calling(self, injector->close, (uint64_t)fd, 0, REMOTE(self, restore.returns_to));
    if ((rc = ls_held_set_registers(held, &closing)) < 0 || (rc = fill_file(self, fd)) < 0)
        return rc;

    /* The loader knows a library by this name for good, so it is one that no program would use. */
    snprintf(self->block.argument, sizeof(self->block.argument), "/proc/self/fd/../fd/%d", fd);
    fill_frame(self, &self->block.then_close, &closing);
    struct user_regs_struct loading = calling(self, injector->dlopen, REMOTE(self, argument),
                                              RTLD_NOW, REMOTE(self, then_close.returns_to));
    return (rc = write_block(self, 0, sizeof(self->block))) < 0
               ? rc
               : ls_held_set_registers(held, &loading);
}

static int inject(const struct ls_injector *injector, int (*act)(struct ls_held *, void *),
                  uint64_t function, const char *bytes, size_t size) {
    struct injection injection = {injector, function, bytes, .size = size};
    return ls_hold_thread(
        &(struct ls_hold){injector->subject->pid, act, &injection, PATIENCE_NS, .wakes = true});
}

int ls_inject_library(const struct ls_injector *injector, const char *bytes, size_t size) {
    return inject(injector, load_library, 0, bytes, size);
}

int ls_inject_call(const struct ls_injector *injector, uint64_t function, const char *bytes,
                   size_t size) {
    return inject(injector, call_function, function, bytes, size);
}

#else

const char *ls_injector_open(struct ls_injector *injector LS_UNUSED,
                             const struct ls_subject *subject LS_UNUSED, int poll_fd LS_UNUSED) {
    return "the probe can be loaded late only on x86-64";
}

int ls_inject_library(const struct ls_injector *injector LS_UNUSED, const char *bytes LS_UNUSED,
                      size_t size LS_UNUSED) {
    return -ENOTSUP;
}

int ls_inject_call(const struct ls_injector *injector LS_UNUSED, uint64_t function LS_UNUSED,
                   const char *bytes LS_UNUSED, size_t size LS_UNUSED) {
    return -ENOTSUP;
}

#endif
