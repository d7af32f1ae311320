#include "launch/private-spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "core/user-file.h"
#include "launch/files.h"

#define PREFIX "loopscope-run-"
#define ROOM_BYTES (UINT64_C(24) << 20)

bool ls_private_spool_in_use(const char *home) {
    int fd = open(home, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (fd < 0)
        return errno != ENOENT;
    bool locked = flock(fd, LOCK_SH | LOCK_NB) < 0;
    close(fd);
    return locked;
}

/* A spool is locked before its mode is widened, which tells a stale one from one being made. */
static void sweep(const char *place, uid_t owner) {
    DIR *directory = opendir(place);
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        char home[PATH_MAX];
        struct stat status;
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0 &&
            ls_path_format(home, "%s/%s", place, entry->d_name) && lstat(home, &status) == 0 &&
            S_ISDIR(status.st_mode) && status.st_uid == owner && (status.st_mode & S_IXOTH) &&
            !ls_private_spool_in_use(home))
            ls_remove_tree(home);
    }
    closedir(directory);
}

static bool create_in(const char *place, struct ls_private_spool *spool) {
    if (!ls_path_format(spool->home, "%s/" PREFIX "XXXXXX", place) || !mkdtemp(spool->home))
        return false;
    uint64_t secret[2];
    spool->lock = open(spool->home, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    int inner = -1;
    if (spool->lock >= 0 && flock(spool->lock, LOCK_EX) == 0 && fchmod(spool->lock, 0711) == 0 &&
        getrandom(secret, sizeof(secret), 0) == sizeof(secret) &&
        ls_path_format(spool->path, "%s/%016" PRIx64 "%016" PRIx64, spool->home, secret[0],
                       secret[1]) &&
        mkdirat(spool->lock, basename(spool->path), 0700) == 0)
        inner = openat(spool->lock, basename(spool->path),
                       O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool is_made = inner >= 0 && fchmod(inner, S_ISVTX | 0733) == 0;
    if (inner >= 0)
        close(inner);
    if (is_made)
        return true;
    int cause = errno;
    ls_private_spool_remove(spool);
    errno = cause;
    return false;
}

static bool has_room(const char *place) {
    struct statvfs system;
    return statvfs(place, &system) == 0 &&
           (system.f_blocks == 0 || system.f_bavail * system.f_frsize >= ROOM_BYTES);
}

int ls_private_spool_create(struct ls_private_spool *spool, struct ls_error *err) {
    const char *places[] = {"/dev/shm", getenv("XDG_RUNTIME_DIR"), getenv("TMPDIR"), "/tmp"};
    spool->lock = spool->place = spool->inner = -1;
    for (int fussy = 1; fussy >= 0; fussy--) {
        for (size_t i = 0; i < LS_COUNTOF(places); i++) {
            if (!places[i] || *places[i] != '/')
                continue;
            sweep(places[i], geteuid());
            if ((!fussy || has_room(places[i])) && create_in(places[i], spool))
                return 0;
        }
    }
    *spool->home = *spool->path = '\0';
    return ls_fail(err, -errno, "no spool could be made in /dev/shm or /tmp: %s", strerror(errno));
}

/* The process may put a link in any folder's place, so the spool is then named by a descriptor. */
static bool create_under(const char *place, uid_t owner, struct ls_private_spool *spool) {
    char ours[64];
    int folder = ls_folder_open(place);
    if (folder < 0)
        return false;
    snprintf(ours, sizeof(ours), "/proc/%d/fd/%d", getpid(), folder);
    sweep(ours, owner);
    if (!create_in(ours, spool)) {
        close(folder);
        return false;
    }
    spool->place = folder;
    spool->inner =
        openat(spool->lock, basename(spool->path), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    ls_path_format(spool->their_path, "%s%s", place, spool->path + strlen(ours));
    return ls_path_format(spool->path, "/proc/%d/fd/%d/.", getpid(), spool->inner);
}

int ls_private_spool_create_for(struct ls_private_spool *spool, uid_t owner, gid_t group,
                                struct ls_error *err) {
    struct ls_rights rights;
    spool->lock = spool->place = spool->inner = -1;
    ls_rights_lower(&rights, owner, group);
    bool is_made = create_under("/dev/shm", owner, spool) || create_under("/tmp", owner, spool);
    int rc = is_made ? 0
                     : ls_fail(err, -EIO, "it can write to neither /dev/shm nor /tmp: %s",
                               strerror(errno));
    ls_rights_restore(&rights);
    return rc;
}

void ls_private_spool_remove(struct ls_private_spool *spool) {
    if (spool->lock < 0)
        return;
    ls_remove_tree(spool->home);
    const int descriptors[] = {spool->lock, spool->inner, spool->place};
    for (size_t i = 0; i < LS_COUNTOF(descriptors); i++) {
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    }
    spool->lock = spool->place = spool->inner = -1;
}
