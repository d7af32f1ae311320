#include "core/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int ls_spool_find(char *path, size_t size) {
    const char *chosen = secure_getenv(LS_ENV_SPOOL);
    if ((!chosen || !*chosen) && access(LS_SPOOL_SHARED, W_OK | X_OK) == 0)
        chosen = LS_SPOOL_SHARED;
    if (chosen && *chosen)
        return (size_t)snprintf(path, size, "%s", chosen) < size ? 0 : -ENAMETOOLONG;

    struct stat status;
    snprintf(path, size, "/dev/shm/loopscope-%u", (unsigned)geteuid());
    if ((mkdir(path, 0700) < 0 && errno != EEXIST) || lstat(path, &status) < 0)
        return -errno;
    /* Anyone can create a name in /dev/shm, and segments hold stack bytes. */
    if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || (status.st_mode & 077))
        return -EPERM;
    return 0;
}

const char *ls_spool_suffix(const char *name) {
    size_t pid_length = strspn(name, "0123456789");
    if (pid_length == 0 || name[pid_length] != '-')
        return NULL;
    const char *rest = name + pid_length + 1;
    size_t random_length = strspn(rest, "0123456789abcdef");
    return random_length > 0 && rest[random_length] == '.' ? rest + random_length : NULL;
}

bool ls_spool_name_is(const char *name, const char *suffix) {
    const char *found = ls_spool_suffix(name);
    return found && strcmp(found, suffix) == 0;
}

bool ls_spool_segment_is_live(int fd) {
    struct flock lock = {.l_type = F_RDLCK, .l_whence = SEEK_SET};
    return fcntl(fd, F_OFD_GETLK, &lock) < 0 || lock.l_type != F_UNLCK;
}
