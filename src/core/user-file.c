#include "core/user-file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/clock.h"

/* The C library's setgroups changes every thread. */
static bool set_thread_groups(int count, const gid_t *groups) {
    return syscall(SYS_setgroups, count, groups) == 0;
}

void ls_rights_lower(struct ls_rights *rights, uid_t owner, gid_t group) {
    *rights = (struct ls_rights){.owner = owner, .group = group};
    int count = owner != 0 && geteuid() == 0 ? getgroups(0, NULL) : -1;
    if (count < 0)
        return;
    rights->groups = calloc((size_t)count + 1, sizeof(gid_t));
    rights->group_count = rights->groups ? getgroups(count, rights->groups) : -1;
    if (rights->group_count < 0 || !set_thread_groups(0, NULL))
        return;

    /* These report no failure, but an invalid id reads the current one back. */
    setfsgid(group);
    setfsuid(owner);
    rights->lowered = true;
    if ((gid_t)setfsgid((gid_t)-1) != group || (uid_t)setfsuid((uid_t)-1) != owner)
        ls_rights_restore(rights);
}

void ls_rights_restore(struct ls_rights *rights) {
    if (rights->lowered) {
        setfsuid(geteuid());
        setfsgid(getegid());
        set_thread_groups(rights->group_count, rights->groups);
    }
    free(rights->groups);
    rights->groups = NULL;
    rights->lowered = false;
}

static bool owner_may_read(const struct ls_rights *rights, const struct stat *status) {
    if (rights->lowered || rights->owner == 0 || rights->owner == geteuid())
        return true;
    if (status->st_uid == rights->owner)
        return status->st_mode & S_IRUSR;
    return status->st_mode & (status->st_gid == rights->group ? S_IRGRP : S_IROTH);
}

static struct ls_stamp stamp_of(const struct stat *status) {
    return (struct ls_stamp){
        .device = status->st_dev,
        .inode = status->st_ino,
        .size = (uint64_t)status->st_size,
        .modified_ns = ls_timespec_ns(&status->st_mtim),
        .changed_ns = ls_timespec_ns(&status->st_ctim),
    };
}

struct ls_stamp ls_file_stamp(const char *path) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return (struct ls_stamp){0};
    return stamp_of(&status);
}

bool ls_stamp_equal(const struct ls_stamp *a, const struct ls_stamp *b) {
    return memcmp(a, b, sizeof(*a)) == 0;
}

int ls_file_open(const struct ls_rights *rights, const char *path, struct ls_stamp *stamp) {
    /* Merely opening a device or a FIFO has effects, so look first, then open what was seen. */
    int handle = open(path, O_PATH | O_CLOEXEC);
    if (handle < 0)
        return -errno;
    int fd = -EACCES;
    struct stat status;
    if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) && owner_may_read(rights, &status)) {
        char link[32];
        snprintf(link, sizeof(link), "/proc/self/fd/%d", handle);
        fd = open(link, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
        fd = fd < 0 ? -errno : fd;
        *stamp = stamp_of(&status);
    }
    close(handle);
    return fd;
}

char *ls_file_read(const struct ls_rights *rights, const char *path, size_t most, size_t *size) {
    struct ls_stamp stamp = {0};
    int fd = ls_file_open(rights, path, &stamp);
    if (fd < 0)
        return NULL;
    char *data = stamp.size > 0 && stamp.size <= most ? malloc(stamp.size) : NULL;
    if (data && read(fd, data, stamp.size) != (ssize_t)stamp.size) {
        free(data);
        data = NULL;
    }
    close(fd);
    *size = stamp.size;
    return data;
}
