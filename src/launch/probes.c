#include "launch/probes.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>
#include <zlib.h>

#include "launch/files.h"

static bool needs_quoting(const char *path) {
    return strpbrk(path, " \t\n:$\"\\") != NULL;
}

static bool anyone_can_reach(const char *directory) {
    char path[PATH_MAX];
    struct stat status;
    snprintf(path, sizeof(path), "%s", directory);
    for (char *at = path; strcmp(at, "/") != 0; at = dirname(at)) {
        if (stat(at, &status) < 0 || !(status.st_mode & S_IXOTH))
            return false;
    }
    return true;
}

static bool is_file(DIR *directory, const struct dirent *entry, struct stat *status) {
    return fstatat(dirfd(directory), entry->d_name, status, 0) == 0 && S_ISREG(status->st_mode);
}

/* From the contents, so that a copy in use is never overwritten and a reinstall makes no new one.
 */
static unsigned long version_of(DIR *source) {
    unsigned long version = 0;
    struct stat status;
    for (struct dirent *entry; (entry = readdir(source));) {
        int fd = is_file(source, entry, &status)
                     ? openat(dirfd(source), entry->d_name, O_RDONLY | O_CLOEXEC)
                     : -1;
        if (fd < 0)
            continue;
        Bytef bytes[16384];
        uLong sum = 0;
        for (ssize_t size; (size = read(fd, bytes, sizeof(bytes))) > 0;)
            sum = crc32(sum, bytes, (uInt)size);
        version += sum + ((unsigned long)status.st_size << 32);
        close(fd);
    }
    return version;
}

static bool copy_file(int from_directory, int to_directory, const char *name, off_t size) {
    int from = openat(from_directory, name, O_RDONLY | O_CLOEXEC);
    int to = openat(to_directory, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
    bool copied = from >= 0 && to >= 0 && sendfile(to, from, NULL, (size_t)size) == size &&
                  fchmod(to, 0644) == 0 && fsync(to) == 0;
    if (from >= 0)
        close(from);
    if (to >= 0)
        close(to);
    return copied;
}

/* The copy appears whole or not at all. */
static bool copy_directory(DIR *source, const char *target) {
    char draft[PATH_MAX];
    if (!ls_path_format(draft, "%s.XXXXXX", target) || !mkdtemp(draft))
        return false;
    int to = open(draft, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    bool copied = to >= 0 && fchmod(to, 0755) == 0;
    struct stat status;
    rewinddir(source);
    for (struct dirent *entry; copied && (entry = readdir(source));)
        copied = !is_file(source, entry, &status) ||
                 copy_file(dirfd(source), to, entry->d_name, status.st_size);
    if (to >= 0)
        close(to);
    if (!copied || rename(draft, target) < 0)
        ls_remove_tree(draft);
    return access(target, X_OK) == 0;
}

/* Code is loaded from it, so nobody else may be able to write there. */
static bool is_safe_home(const char *home) {
    struct stat status;
    struct statvfs system;
    if (*home != '/' || needs_quoting(home))
        return false;
    if (mkdir(home, 0755) == 0)
        chmod(home, 0755);
    return lstat(home, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & 022) && statvfs(home, &system) == 0 && !(system.f_flag & ST_NOEXEC);
}

/* Programs may start children for months, so places that are never cleaned come first. The
 * others are worse than the installation itself, if that is `usable`. */
static bool copy_somewhere(DIR *source, bool usable, char directory[PATH_MAX]) {
    const char *cache = getenv("XDG_CACHE_HOME"), *home = getenv("HOME");
    char own_cache[PATH_MAX], path[PATH_MAX], copy[PATH_MAX];
    if (geteuid() == 0)
        cache = "/var/cache";
    else if ((!cache || !*cache) && home && ls_path_format(own_cache, "%s/.cache", home))
        mkdir(cache = own_cache, 0700);

    const char *places[] = {cache, "/var/tmp", "/tmp", "/dev/shm"};
    unsigned long version = version_of(source);
    for (size_t i = 0; i < (usable ? 1 : LS_COUNTOF(places)); i++) {
        if (places[i] && ls_path_format(path, "%s/loopscope-probes-%u", places[i], geteuid()) &&
            is_safe_home(path) && ls_path_format(copy, "%s/%lx", path, version) &&
            (access(copy, X_OK) == 0 || copy_directory(source, copy)))
            return ls_path_format(directory, "%s", copy);
    }
    return false;
}

int ls_probes_path(const char *name, char path[PATH_MAX], struct ls_error *err) {
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
        return ls_fail(err, -ENOENT, "cannot find the probes: /proc is not mounted");
    if (!ls_path_format(path, "%s/lib/loopscope/%s", dirname(dirname(self)), name) ||
        access(path, R_OK) < 0)
        return ls_fail(err, -ENOENT, "cannot read the probe %s: %s", path, strerror(errno));
    return 0;
}

int ls_probes_find(char directory[PATH_MAX], struct ls_error *err) {
    int rc = ls_probes_path(LS_PROBE_PRELOAD, directory, err);
    if (rc < 0)
        return rc;
    *strrchr(directory, '/') = '\0';
    bool usable = !needs_quoting(directory) && (geteuid() != 0 || anyone_can_reach(directory));
    if (usable && strcmp(directory, "/usr/lib/loopscope") == 0)
        return 0;

    DIR *source = opendir(directory);
    bool copied = source && copy_somewhere(source, usable, directory);
    if (source)
        closedir(source);
    if (!copied && needs_quoting(directory))
        return ls_fail(err, -ENOENT,
                       "LD_PRELOAD cannot name %s, and there is nowhere to copy it to; install "
                       "loopscope under a path without spaces or colons",
                       directory);
    return 0;
}
