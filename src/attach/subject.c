#include "attach/subject.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/uio.h>
#include <unistd.h>

#include "attach/proc.h"
#include "core/clock.h"
#include "core/spool.h"

/* The kernel's own default allows 65,530 mappings, which take about 8 MB. */
enum { MOST_MAPS_BYTES = 64 << 20 };
/* Another loopscope traces a thread for well under a millisecond at a time. */
enum { TRACER_TRIES = 10 };
/* After `node server.js &`, the process is at first a shell, and then a Node without a loop. */
#define YOUNG_NS (500 * LS_MS)
#define YOUNG_WAIT_NS (10 * LS_MS)
#define TRACER_WAIT_NS (3 * LS_MS)

static size_t read_memory(void *context, uint64_t address, void *into, size_t size) {
    const struct ls_subject *subject = context;
    ssize_t copied = process_vm_readv(subject->pid, &(struct iovec){into, size}, 1,
                                      &(struct iovec){(void *)address, size}, 1, 0);
    return copied < 0 ? 0 : (size_t)copied;
}

static uint64_t find_nodes_symbol(void *context, const char *name) {
    const struct ls_subject *subject = context;
    return ls_image_symbol(&subject->node, &subject->target, name);
}

int ls_subject_read_maps(struct ls_subject *subject) {
    char *text;
    ssize_t size = ls_proc_read_all(subject->folder, "maps", MOST_MAPS_BYTES, &text);
    if (size < 0) {
        free(text);
        return (int)size;
    }
    free(subject->maps_text);
    subject->maps_text = text;
    subject->maps_size = (size_t)size;
    subject->mappings.count = 0;
    const char *at = text;
    for (struct ls_mapping mapping; ls_maps_next(&at, text + size, &mapping);) {
        if (!LS_ARRAY_PUSH(subject->mappings, mapping))
            return -ENOMEM;
    }
    return 0;
}

const struct ls_mapping *ls_subject_mapping(const struct ls_subject *subject, uint64_t address) {
    size_t rank = LS_ARRAY_RANK(subject->mappings, address);
    return rank && address < subject->mappings.items[rank - 1].end
               ? &subject->mappings.items[rank - 1]
               : NULL;
}

/* To read a mapped device or a file of data could have effects, so a file must also have code. */
static bool starts_image(const struct ls_subject *subject, const struct ls_mapping *mapping) {
    enum { MOST_PARTS = 6 };
    const struct ls_mapping *end = subject->mappings.items + subject->mappings.count;
    for (const struct ls_mapping *part = mapping;
         mapping->inode && mapping->offset == 0 && part < end && part < mapping + MOST_PARTS;
         part++) {
        if (part->executable && part->inode == mapping->inode)
            return true;
    }
    return false;
}

uint64_t ls_subject_symbol(const struct ls_subject *subject, const char *name,
                           struct ls_image *image) {
    struct ls_image each;
    for (const struct ls_mapping *mapping = NULL;
         (mapping = LS_ARRAY_NEXT(subject->mappings, mapping));) {
        uint64_t address =
            starts_image(subject, mapping) && ls_image_open(&each, &subject->target, mapping->start)
                ? ls_image_symbol(&each, &subject->target, name)
                : 0;
        if (address && image)
            *image = each;
        if (address)
            return address;
    }
    return 0;
}

bool ls_subject_is_recorded(const struct ls_subject *subject) {
    char path[PATH_MAX];
    for (const struct ls_mapping *mapping = NULL;
         (mapping = LS_ARRAY_NEXT(subject->mappings, mapping));) {
        snprintf(path, sizeof(path), "%.*s", (int)mapping->path_size, mapping->path);
        if (mapping->writable && !mapping->deleted &&
            ls_spool_name_is(basename(path), LS_SEGMENT_SUFFIX))
            return true;
    }
    return false;
}

static int check_state(const struct ls_subject *subject, const char *status, struct ls_error *err) {
    pid_t pid = subject->pid, group = (pid_t)strtol(ls_proc_field(status, "Tgid"), NULL, 10);
    long tracer = strtol(ls_proc_field(status, "TracerPid"), NULL, 10);
    char state = *ls_proc_field(status, "State");
    if (!state)
        return ls_fail(err, -ESRCH, "there is no process %d; `ps -ef` lists them", pid);
    if (group != pid)
        return ls_fail(err, -ESRCH, "%d is a thread; give its process, which is %d", pid, group);
    if (state == 'Z' || state == 'X')
        return ls_fail(err, -ESRCH,
                       "process %d has ended, and is a zombie until its parent, process %ld, reaps "
                       "it; nothing is left to look at",
                       pid, strtol(ls_proc_field(status, "PPid"), NULL, 10));
    if (tracer || state == 't')
        return ls_fail(
            err, -EBUSY,
            "process %d is being traced by process %ld; end that debugger or tracer first", pid,
            tracer);
    if (state == 'T')
        return ls_fail(err, -EAGAIN,
                       "process %d is stopped, as by Ctrl-Z; let it go on with: kill -CONT %d", pid,
                       pid);
    return 0;
}

static int read_status(struct ls_subject *subject, struct ls_error *err) {
    char status[16384], *at;
    int rc = -EBUSY;
    for (int i = 0; rc == -EBUSY && i < TRACER_TRIES; i++) {
        if (i > 0)
            nanosleep(&(struct timespec){.tv_nsec = TRACER_WAIT_NS}, NULL);
        ls_proc_read(subject->folder, status, sizeof(status), "status");
        rc = check_state(subject, status, err);
    }
    /* The real id comes first, and then the effective one. */
    strtoul(ls_proc_field(status, "Uid"), &at, 10);
    subject->owner = (uid_t)strtoul(at, NULL, 10);
    strtoul(ls_proc_field(status, "Gid"), &at, 10);
    subject->group = (gid_t)strtoul(at, NULL, 10);
    subject->has_seccomp = strtol(ls_proc_field(status, "Seccomp"), NULL, 10) != 0;
    subject->has_shadow_stack =
        strncmp(ls_proc_field(status, "x86_Thread_features"), "shstk", strlen("shstk")) == 0;
    return rc;
}

/* Yama does not guard the maps, so if `maps_were_read` it is the likely cause. */
static int explain_refusal(const struct ls_subject *subject, bool maps_were_read,
                           struct ls_error *err) {
    char scope[8];
    pid_t pid = subject->pid;
    ls_proc_read(AT_FDCWD, scope, sizeof(scope), "/proc/sys/kernel/yama/ptrace_scope");
    if (*scope == '3')
        return ls_fail(err, -EPERM,
                       "kernel.yama.ptrace_scope is 3, which forbids all tracing until the next "
                       "boot; start the program with `loopscope run` or `exec` instead");
    if (maps_were_read && *scope > '0')
        return ls_fail(err, -EPERM,
                       "kernel.yama.ptrace_scope is %c, which forbids tracing process %d; use "
                       "sudo, or have CAP_SYS_PTRACE",
                       *scope, pid);
    if (geteuid() == 0)
        return ls_fail(err, -EPERM,
                       "even root may not trace process %d here; in a container, add "
                       "CAP_SYS_PTRACE or run loopscope on the host",
                       pid);
    if (subject->owner != geteuid())
        return ls_fail(
            err, -EPERM,
            "process %d belongs to another user (uid %u); use sudo, or run loopscope as that user",
            pid, subject->owner);
    return ls_fail(err, -EPERM,
                   "process %d may not be traced, as after it has changed its user or gained "
                   "capabilities; use sudo",
                   pid);
}

/* The start is known to a tick of the clock. Files that were written just before it are not to look
 * newer than the process, so it is rounded up. */
static void read_times(struct ls_subject *subject) {
    char path[64];
    uint64_t ticks = ls_proc_stat(subject->tasks, subject->pid).start_ticks + 1;
    uint64_t age_ns =
        ls_minus(ls_clock_ns(CLOCK_BOOTTIME), ticks * (LS_SECOND / (uint64_t)sysconf(_SC_CLK_TCK)));
    subject->born_wall_ns = ls_wall_ns() - age_ns;
    snprintf(path, sizeof(path), "%s/timens_offsets", subject->path);
    subject->ahead_ns = ls_clock_skew_in(path) - ls_clock_skew_ns();
}

static void find_program(struct ls_subject *subject) {
    static const char deleted[] = " (deleted)";
    char *path = subject->program_path;
    ssize_t length = readlinkat(subject->folder, "exe", path, sizeof(subject->program_path) - 1);
    if (length >= (ssize_t)strlen(deleted) && strcmp(path + length - strlen(deleted), deleted) == 0)
        path[length - strlen(deleted)] = '\0';
    subject->program = openat(subject->folder, "exe", O_PATH | O_CLOEXEC);
    subject->root = openat(subject->folder, "root", O_PATH | O_DIRECTORY | O_CLOEXEC);
}

int ls_subject_open(struct ls_subject *subject, pid_t pid, bool may_wait, struct ls_error *err) {
    *subject = (struct ls_subject){
        .pid = pid, .root = -1, .program = -1, .target = {read_memory, find_nodes_symbol, subject}};
    snprintf(subject->path, sizeof(subject->path), "/proc/%d", pid);
    subject->folder = open(subject->path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    subject->tasks = openat(subject->folder, "task", O_PATH | O_DIRECTORY | O_CLOEXEC);
    int rc = read_status(subject, err);
    if (rc < 0)
        return rc;
    if ((rc = ls_subject_read_maps(subject)) < 0)
        return rc == -ENOMEM ? ls_fail(err, rc, "out of memory")
                             : explain_refusal(subject, false, err);
    /* Nothing is mapped at 0, so this reads nothing. */
    char byte;
    if (subject->mappings.count && !read_memory(subject, 0, &byte, 1) && errno != EFAULT)
        return explain_refusal(subject, true, err);

    read_times(subject);
    while (pid == getpid() || !ls_subject_symbol(subject, "uv_version", &subject->libuv)) {
        if (!may_wait || !ls_subject_wait_if_young(subject))
            return ls_fail(err, -ENOEXEC,
                           "process %d (%s) is neither Node nor a program that loads libuv", pid,
                           ls_proc_stat(subject->tasks, pid).name);
    }
    subject->is_node = ls_subject_symbol(subject, "node_module_register", &subject->node);
    find_program(subject);
    return 0;
}

bool ls_subject_is_alive(const struct ls_subject *subject) {
    return !strchr("ZX", ls_proc_stat(subject->tasks, subject->pid).state);
}

bool ls_subject_wait_if_young(struct ls_subject *subject) {
    if (ls_wall_ns() > subject->born_wall_ns + YOUNG_NS || !ls_subject_is_alive(subject))
        return false;
    nanosleep(&(struct timespec){.tv_nsec = YOUNG_WAIT_NS}, NULL);
    return ls_subject_read_maps(subject) == 0;
}

void ls_subject_close(struct ls_subject *subject) {
    const int descriptors[] = {subject->folder, subject->tasks, subject->root, subject->program};
    for (size_t i = 0; i < LS_COUNTOF(descriptors); i++) {
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    }
    free(subject->maps_text);
    free(subject->mappings.items);
}
