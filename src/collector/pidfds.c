#include "collector/pidfds.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>
#include <uthash.h>

/* The first version of `struct pidfd_info` in <linux/pidfd.h>, which older headers lack. */
struct process_info {
    uint64_t mask, cgroup;
    uint32_t pid, tgid, parent_pid;
    uint32_t credentials[8];
    int32_t wait_status;
};

#define GET_INFO _IOWR(0xFF, 11, struct process_info)
#define INFO_PID (UINT64_C(1) << 0)
#define INFO_EXIT (UINT64_C(1) << 3)

struct ls_watch {
    uint32_t pid;
    int fd; /* Or -1 once it has been shed. Only a watch that has one is in the table. */
    size_t holders;
    uint64_t exited_ns;
    UT_hash_handle hh;
};

/* Linux 6.13 answers GET_INFO for a live process just as 6.15 does, so asking tells nothing. */
static bool kernel_keeps_exits(void) {
    struct utsname system;
    return uname(&system) == 0 && strverscmp(system.release, "6.15") >= 0;
}

void ls_pidfds_open(struct ls_pidfds *pidfds) {
    *pidfds = (struct ls_pidfds){.epoll = kernel_keeps_exits() ? epoll_create1(EPOLL_CLOEXEC) : -1};
}

void ls_pidfds_close(struct ls_pidfds *pidfds) {
    if (pidfds->epoll >= 0)
        close(pidfds->epoll);
    pidfds->epoll = -1;
}

void ls_pidfds_poll(struct ls_pidfds *pidfds, uint64_t now_ns) {
    enum { BATCH = 256 };
    struct epoll_event events[BATCH];
    for (int count = BATCH; pidfds->open && count == BATCH;) {
        count = epoll_wait(pidfds->epoll, events, BATCH, 0);
        for (int i = 0; i < count; i++) {
            struct ls_watch *watch = events[i].data.ptr;
            watch->exited_ns = watch->exited_ns ? watch->exited_ns : now_ns;
        }
    }
}

static void close_watch(struct ls_pidfds *pidfds, struct ls_watch *watch) {
    if (watch->fd < 0)
        return;
    HASH_DEL(pidfds->watches, watch);
    epoll_ctl(pidfds->epoll, EPOLL_CTL_DEL, watch->fd, NULL);
    close(watch->fd);
    watch->fd = -1;
    pidfds->open--;
}

void ls_pidfds_shed(struct ls_pidfds *pidfds) {
    if (pidfds->watches)
        close_watch(pidfds, pidfds->watches);
}

static bool exits_within(int fd, int timeout_ms) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, timeout_ms) > 0;
}

static bool is_running_child_of(int fd, uint32_t parent_pid) {
    struct process_info info = {.mask = INFO_PID};
    return ioctl(fd, GET_INFO, &info) == 0 && info.parent_pid == parent_pid && !exits_within(fd, 0);
}

static struct ls_watch *open_watch(struct ls_pidfds *pidfds, uint32_t pid, uint32_t parent_pid) {
    int fd = (int)syscall(SYS_pidfd_open, (pid_t)pid, 0);
    if (fd < 0)
        return NULL;
    struct ls_watch *watch = is_running_child_of(fd, parent_pid) ? malloc(sizeof(*watch)) : NULL;
    struct epoll_event event = {EPOLLIN | EPOLLONESHOT, {.ptr = watch}};
    if (!watch || epoll_ctl(pidfds->epoll, EPOLL_CTL_ADD, fd, &event) < 0) {
        free(watch);
        close(fd);
        return NULL;
    }
    *watch = (struct ls_watch){.pid = pid, .fd = fd, .holders = 1};
    HASH_ADD(hh, pidfds->watches, pid, sizeof(pid), watch);
    pidfds->open++;
    return watch;
}

struct ls_watch *ls_watch_acquire(struct ls_pidfds *pidfds, uint32_t pid, uint32_t parent_pid,
                                  bool room) {
    struct ls_watch *watch;
    HASH_FIND(hh, pidfds->watches, &pid, sizeof(pid), watch);
    if (!watch)
        return room && pidfds->epoll >= 0 ? open_watch(pidfds, pid, parent_pid) : NULL;
    if (!is_running_child_of(watch->fd, parent_pid))
        return NULL;
    watch->holders++;
    return watch;
}

void ls_watch_release(struct ls_pidfds *pidfds, struct ls_watch **watch) {
    if (*watch && --(*watch)->holders == 0) {
        close_watch(pidfds, *watch);
        free(*watch);
    }
    *watch = NULL;
}

uint64_t ls_watch_exited_ns(const struct ls_watch *watch) {
    return watch->exited_ns;
}

bool ls_watch_await(struct ls_watch *watch, uint64_t now_ns, uint64_t deadline_ns) {
    if (!watch->exited_ns && watch->fd >= 0 &&
        exits_within(watch->fd, (int)(ls_minus(deadline_ns, now_ns) / LS_MS)))
        watch->exited_ns = now_ns;
    return watch->exited_ns != 0;
}

int ls_watch_signal(const struct ls_watch *watch) {
    struct process_info info = {.mask = INFO_EXIT};
    if (watch->fd < 0 || ioctl(watch->fd, GET_INFO, &info) < 0 || !(info.mask & INFO_EXIT))
        return -1;
    return WIFSIGNALED(info.wait_status) ? WTERMSIG(info.wait_status) : 0;
}
