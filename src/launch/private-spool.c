#include "launch/private-spool.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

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
static void sweep(const char *place) {
    DIR *directory = opendir(place);
    if (!directory)
        return;
    for (struct dirent *entry; (entry = readdir(directory));) {
        char home[PATH_MAX];
        struct stat status;
        if (strncmp(entry->d_name, PREFIX, strlen(PREFIX)) == 0 &&
            ls_path_format(home, "%s/%s", place, entry->d_name) && lstat(home, &status) == 0 &&
            S_ISDIR(status.st_mode) && status.st_uid == geteuid() && (status.st_mode & S_IXOTH) &&
            !ls_private_spool_in_use(home))
            ls_remove_tree(home);
    }
    closedir(directory);
}

static bool create_in(const char *place, struct ls_private_spool *spool) {
    if (!ls_path_format(spool->home, "%s/" PREFIX "XXXXXX", place) || !mkdtemp(spool->home))
        return false;
    uint64_t secret[2];
    spool->lock = open(spool->home, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (spool->lock >= 0 && flock(spool->lock, LOCK_EX) == 0 && fchmod(spool->lock, 0711) == 0 &&
        getrandom(secret, sizeof(secret), 0) == sizeof(secret) &&
        ls_path_format(spool->path, "%s/%016" PRIx64 "%016" PRIx64, spool->home, secret[0],
                       secret[1]) &&
        mkdir(spool->path, 0700) == 0 && chmod(spool->path, S_ISVTX | 0733) == 0)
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
    spool->lock = -1;
    for (int fussy = 1; fussy >= 0; fussy--) {
        for (size_t i = 0; i < LS_COUNTOF(places); i++) {
            if (!places[i] || *places[i] != '/')
                continue;
            sweep(places[i]);
            if ((!fussy || has_room(places[i])) && create_in(places[i], spool))
                return 0;
        }
    }
    *spool->home = *spool->path = '\0';
    return ls_fail(err, -errno, "no spool could be made in /dev/shm or /tmp: %s", strerror(errno));
}

void ls_private_spool_remove(struct ls_private_spool *spool) {
    if (spool->lock < 0)
        return;
    ls_remove_tree(spool->home);
    close(spool->lock);
    spool->lock = -1;
}
