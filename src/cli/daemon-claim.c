#include "cli/daemon-claim.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/spool.h"
#include "launch/files.h"

int ls_spool_choose(const char *given, char path[PATH_MAX], struct ls_error *err) {
    char found[PATH_MAX];
    int rc = given ? 0 : ls_spool_find(found, sizeof(found));
    const char *chosen = given ? given : found;
    if (rc == -EPERM)
        return ls_fail(err, rc, "cannot use the spool %s: it is not private to this user", chosen);
    if (rc == 0 && !ls_path_absolute(path, chosen))
        rc = -errno;
    return rc < 0 ? ls_fail(err, rc, "cannot use the spool %s: %s", chosen, strerror(-rc)) : 0;
}

static int lock(int fd, const char *what, const char *path, struct ls_error *err) {
    if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0)
        return fd;
    int cause = errno;
    if (fd >= 0)
        close(fd);
    if (cause == EWOULDBLOCK)
        return ls_fail(err, -EBUSY, "another daemon is already using the %s %s", what, path);
    return ls_fail(err, -EIO, "cannot use the %s %s: %s", what, path, strerror(cause));
}

int ls_claim_spool(const char *path, bool shared, struct ls_error *err) {
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return ls_fail(err, -EIO, "cannot create the spool %s: %s", path, strerror(errno));
    int claim = lock(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), "spool", path, err);
    /* Segments in a setgid spool are readable by its group. Root needs no such help. */
    if (claim >= 0 && shared && fchmod(claim, (geteuid() ? S_ISGID : 0) | S_ISVTX | 0733) < 0) {
        ls_fail(err, 0, "cannot share the spool %s: %s", path, strerror(errno));
        close(claim);
        return -EIO;
    }
    return claim;
}

int ls_claim_database(const char *path, struct ls_error *err) {
    return lock(open(path, O_RDONLY | O_CLOEXEC), "database", path, err);
}

bool ls_claim_is_stale(int claim, const char *path) {
    struct stat held, named;
    return fstat(claim, &held) < 0 || stat(path, &named) < 0 || held.st_ino != named.st_ino ||
           held.st_dev != named.st_dev;
}
