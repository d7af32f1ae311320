#include "daemon/claim.h"

#include <dirent.h>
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

static bool is_foreign(const char *name) {
    return !ls_spool_suffix(name) && strcmp(name, ".") != 0 && strcmp(name, "..") != 0 &&
           strcmp(name, "lost+found") != 0;
}

static bool holds_foreign_files(const char *path) {
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    const struct dirent *entry;
    while ((entry = readdir(directory)) && !is_foreign(entry->d_name))
        continue;
    bool found = entry != NULL;
    closedir(directory);
    return found;
}

static int share(int claim, const char *path, struct ls_error *err) {
    /* Segments in a setgid spool are readable by its group. Root needs no such help. */
    mode_t mode = (geteuid() ? S_ISGID : 0) | S_ISVTX | 0733;
    struct stat status;
    /* Once it is shared, anyone can add any name, and that must not stop the daemon. */
    bool was_shared =
        fstat(claim, &status) == 0 && (status.st_mode & ALLPERMS & ~S_ISGID) == (mode & ~S_ISGID);
    if (!was_shared && holds_foreign_files(path))
        return ls_fail(
            err, -ENOTEMPTY,
            "cannot share the spool %s: it holds other files; give it a directory of its own",
            path);
    if (fchmod(claim, mode) < 0)
        return ls_fail(err, -EIO, "cannot share the spool %s: %s", path, strerror(errno));
    return 0;
}

int ls_claim_spool(const char *path, bool shared, struct ls_error *err) {
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return ls_fail(err, -EIO, "cannot create the spool %s: %s", path, strerror(errno));
    int claim = lock(open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC), "spool", path, err);
    int rc = claim >= 0 && shared ? share(claim, path, err) : 0;
    if (rc == 0)
        return claim;
    close(claim);
    return rc;
}

int ls_claim_database(const char *path, struct ls_error *err) {
    return lock(open(path, O_RDONLY | O_CLOEXEC), "database", path, err);
}

bool ls_claim_is_stale(int claim, const char *path) {
    struct stat held, named;
    return fstat(claim, &held) < 0 || stat(path, &named) < 0 || held.st_ino != named.st_ino ||
           held.st_dev != named.st_dev;
}
