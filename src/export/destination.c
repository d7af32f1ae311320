#include "export/destination.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store/store.h"

/* Static, for the signal handler. */
static char draft[PATH_MAX];

static void remove_draft_and_end(int number) {
    unlink(draft);
    raise(number);
}

static void clean_up_on_signals(void) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    struct sigaction action = {.sa_handler = remove_draft_and_end, .sa_flags = SA_RESETHAND}, old;
    for (size_t i = 0; i < LS_COUNTOF(numbers); i++) {
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
    signal(SIGXFSZ, SIG_IGN);
}

static bool is_database(const char *path) {
    struct ls_store *store = NULL;
    int rc = ls_store_open(path, LS_STORE_READ, &store, NULL);
    ls_store_close(store);
    return rc == 0 || rc == -EPROTO || rc == -EBUSY;
}

static bool belongs_to_database(const char *path) {
    const char *dash = strrchr(path, '-');
    if (!dash ||
        (strcmp(dash, "-wal") != 0 && strcmp(dash, "-shm") != 0 && strcmp(dash, "-journal") != 0))
        return false;
    char database[PATH_MAX];
    snprintf(database, sizeof(database), "%.*s", (int)(dash - path), path);
    return is_database(database);
}

static int cannot_write(const char *path, struct ls_error *err) {
    return ls_fail(err, -EIO, "cannot write %s: %s", path, strerror(errno));
}

static int open_draft(struct ls_destination *destination, mode_t mode, struct ls_error *err) {
    const char *path = destination->path, *slash = strrchr(path, '/');
    snprintf(draft, sizeof(draft), "%.*s.loopscope-XXXXXX", slash ? (int)(slash + 1 - path) : 0,
             path);
    clean_up_on_signals();
    int fd = mkostemp(draft, O_CLOEXEC);
    if (fd < 0)
        return cannot_write(path, err);
    fchmod(fd, mode); /* Some file systems have no modes. */
    destination->draft = draft;
    destination->stream = fdopen(fd, "w");
    if (destination->stream)
        return 0;
    int rc = cannot_write(path, err);
    close(fd);
    unlink(draft);
    return rc;
}

int ls_destination_open(struct ls_destination *destination, const char *path, bool secret,
                        struct ls_error *err) {
    *destination = (struct ls_destination){0};
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (!exists && errno != ENOENT)
        return cannot_write(path, err);
    /* Through a link, it is the target that is replaced. */
    if (!exists || !S_ISREG(status.st_mode) || !realpath(path, destination->path))
        snprintf(destination->path, sizeof(destination->path), "%s", path);

    if (exists && !S_ISREG(status.st_mode)) {
        destination->stream = fopen(path, "we");
        return destination->stream ? 0 : cannot_write(path, err);
    }
    if (is_database(destination->path) || belongs_to_database(destination->path))
        return ls_fail(
            err, -EEXIST,
            "will not replace %s, which holds recordings; choose another name or remove it", path);
    if (exists && access(path, W_OK) != 0)
        return cannot_write(path, err);

    mode_t mask = umask(0);
    umask(mask);
    return open_draft(destination, exists ? status.st_mode & 0777 : (secret ? 0600 : 0666) & ~mask,
                      err);
}

int ls_destination_commit(struct ls_destination *destination, struct ls_error *err) {
    bool done = fflush(destination->stream) == 0;
    if (done && destination->draft)
        done = fsync(fileno(destination->stream)) == 0 && rename(draft, destination->path) == 0;
    int rc = done ? 0 : cannot_write(destination->path, err);
    if (done)
        destination->draft = NULL;
    ls_destination_discard(destination);
    return rc;
}

void ls_destination_discard(struct ls_destination *destination) {
    fclose(destination->stream);
    if (destination->draft)
        unlink(destination->draft);
}
