#include "core/user-file.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "core/clock.h"

enum { NO_GROUP = 65534 }; /* By convention it owns nothing. */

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

    group = group == LS_GROUP_UNKNOWN ? NO_GROUP : group;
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

struct link {
    char path[32];
};

static struct link link_to(int fd) {
    struct link link;
    snprintf(link.path, sizeof(link.path), "/proc/self/fd/%d", fd);
    return link;
}

bool ls_file_real_path(int fd, char path[PATH_MAX]) {
    ssize_t size = readlink(link_to(fd).path, path, PATH_MAX);
    if (size <= 0 || size == PATH_MAX)
        return false;
    path[size] = '\0';
    return true;
}

static struct {
    int root, program; /* -1 for none. */
    char root_path[PATH_MAX], program_path[PATH_MAX];
} entered = {-1, -1, "", ""};

void ls_files_enter(int root, int program, const char *program_path) {
    struct statx ours = {0}, theirs = {0};
    statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours);
    statx(root, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &theirs);
    bool is_ours = ours.stx_ino == theirs.stx_ino && ours.stx_dev_major == theirs.stx_dev_major &&
                   ours.stx_dev_minor == theirs.stx_dev_minor &&
                   ours.stx_mnt_id == theirs.stx_mnt_id;
    entered.root = is_ours ? -1 : root;
    entered.program = program;
    snprintf(entered.program_path, sizeof(entered.program_path), "%s", program_path);
    if (is_ours || !ls_file_real_path(root, entered.root_path) ||
        strcmp(entered.root_path, "/") == 0)
        *entered.root_path = '\0';
}

/* Opens nothing but the path. */
static int look_up(const char *path, int flags) {
    struct open_how how = {.flags = (uint64_t)(flags | O_PATH | O_CLOEXEC),
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    if (entered.program >= 0 && strcmp(path, entered.program_path) == 0)
        return fcntl(entered.program, F_DUPFD_CLOEXEC, 0);
    return entered.root < 0 ? open(path, (int)how.flags)
                            : (int)syscall(SYS_openat2, entered.root, path, &how, sizeof(how));
}

static bool examine(const char *path, struct stat *status) {
    if (entered.program < 0)
        return stat(path, status) == 0;
    int fd = look_up(path, 0);
    bool found = fd >= 0 && fstat(fd, status) == 0;
    if (fd >= 0)
        close(fd);
    return found;
}

int ls_folder_open(const char *path) {
    return look_up(path, O_DIRECTORY);
}

/* `access` is S_IROTH or S_IXOTH. */
static bool mode_permits(const struct ls_rights *rights, const struct stat *status, mode_t access) {
    bool as_owner = status->st_mode >> 6 & access, as_member = status->st_mode >> 3 & access,
         as_other = status->st_mode & access;
    if (status->st_uid == rights->owner)
        return as_owner;
    if (rights->group == LS_GROUP_UNKNOWN)
        return as_member && as_other;
    return status->st_gid == rights->group ? as_member : as_other;
}

/* The kernel's form of an access control list. */
struct acl {
    struct posix_acl_xattr_header header;
    struct posix_acl_xattr_entry entries[512];
};

/* Whether everyone has `access` except for some group or user. We do not know all of the owner's
 * groups, and without them would pass for everyone. */
static bool may_be_excepted(const struct ls_rights *rights, int fd, const struct stat *status,
                            mode_t access) {
    if (status->st_uid == rights->owner || !(status->st_mode & access))
        return false;
    struct acl acl;
    ssize_t size = getxattr(link_to(fd).path, "system.posix_acl_access", &acl, sizeof(acl));
    bool is_excepted = !(status->st_mode >> 3 & access) || (size < 0 && errno == ERANGE);
    for (ssize_t i = 0; (ssize_t)sizeof(acl.header) + i * (ssize_t)sizeof(*acl.entries) < size;
         i++) {
        const struct posix_acl_xattr_entry *entry = &acl.entries[i];
        bool may_apply = entry->e_tag & (ACL_GROUP_OBJ | ACL_GROUP) ||
                         (entry->e_tag == ACL_USER && entry->e_id == rights->owner);
        is_excepted |= may_apply && !(entry->e_perm & access);
    }
    return is_excepted;
}

static bool kernel_has_checked(const struct ls_rights *rights) {
    return rights->lowered && rights->group != LS_GROUP_UNKNOWN;
}

/* For a file that we were able to look up, or with a negative `fd` were not. */
static bool permits(const struct ls_rights *rights, int fd, mode_t access) {
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0)
        return kernel_has_checked(rights);
    return (kernel_has_checked(rights) || mode_permits(rights, &status, access)) &&
           !may_be_excepted(rights, fd, &status, access);
}

/* Files in a private home folder are often readable by all, and only the folder hides them. */
static bool can_reach(const struct ls_rights *rights, int fd) {
    char path[PATH_MAX];
    bool can = ls_file_real_path(fd, path);
    char *inner = can ? path + LS_MIN(strlen(entered.root_path), strlen(path)) : NULL;
    for (char *slash; can && (slash = strrchr(inner, '/')) && slash > inner;) {
        *slash = '\0';
        int folder = ls_folder_open(inner);
        can = permits(rights, folder, S_IXOTH);
        if (folder >= 0)
            close(folder);
    }
    return can;
}

static bool owner_may_read(const struct ls_rights *rights, int fd) {
    return rights->owner == 0 || rights->owner == geteuid() ||
           (permits(rights, fd, S_IROTH) && can_reach(rights, fd));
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
    if (!examine(path, &status) || !S_ISREG(status.st_mode))
        return (struct ls_stamp){0};
    return stamp_of(&status);
}

bool ls_stamp_equal(const struct ls_stamp *a, const struct ls_stamp *b) {
    return memcmp(a, b, sizeof(*a)) == 0;
}

int ls_file_open(const struct ls_rights *rights, const char *path, struct ls_stamp *stamp) {
    /* Merely opening a device or a FIFO has effects, so look first, then open what was seen. */
    int handle = look_up(path, 0);
    if (handle < 0)
        return -errno;
    int fd = -EACCES;
    struct stat status;
    if (fstat(handle, &status) == 0 && S_ISREG(status.st_mode) && owner_may_read(rights, handle)) {
        fd = open(link_to(handle).path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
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
