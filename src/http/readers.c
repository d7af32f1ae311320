#include "http/readers.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/clock.h"
#include "http/connections/bounds.h"

void ls_readers_init(struct ls_readers *readers, const char *db, const char *what, unsigned most,
                     uint64_t timeout_ns) {
    *readers = (struct ls_readers){db, what, most, timeout_ns, .lock = PTHREAD_MUTEX_INITIALIZER};
    sem_init(&readers->turns, 0, most);
}

static void close_reader(struct ls_reader *reader) {
    ls_store_close(reader->store);
    free(reader);
}

static int open_reader(const struct ls_readers *readers, ino_t inode, struct ls_reader **out,
                       struct ls_error *err) {
    struct ls_reader *reader = calloc(1, sizeof(*reader));
    if (!reader)
        return ls_fail(err, -ENOMEM, "out of memory");
    int rc = ls_store_open(readers->db, LS_STORE_READ, &reader->store, err);
    if (rc < 0) {
        free(reader);
        return rc;
    }
    ls_store_set_timeout(reader->store, readers->timeout_ns);
    reader->inode = inode;
    *out = reader;
    return 0;
}

int ls_readers_take(struct ls_readers *readers, struct ls_reader **out, struct ls_error *err) {
    struct timespec deadline = ls_ns_timespec(ls_monotonic_ns() + LS_HTTP_QUEUE_NS);
    if (sem_clockwait(&readers->turns, CLOCK_MONOTONIC, &deadline) < 0)
        return ls_fail(err, -EAGAIN, "too many %s: %u are already running", readers->what,
                       readers->most);

    pthread_mutex_lock(&readers->lock);
    struct ls_reader *reader = readers->idle;
    if (reader)
        readers->idle = reader->next;
    pthread_mutex_unlock(&readers->lock);

    /* People delete a database and record a new one while it is being served. */
    struct stat file;
    ino_t inode = stat(readers->db, &file) == 0 ? file.st_ino : 0;
    if (reader && reader->inode == inode) {
        *out = reader;
        return 0;
    }
    if (reader)
        close_reader(reader);
    int rc = open_reader(readers, inode, out, err);
    if (rc < 0)
        sem_post(&readers->turns);
    return rc;
}

void ls_readers_give_back(struct ls_readers *readers, struct ls_reader *reader) {
    reader->used_ns = ls_monotonic_ns();
    pthread_mutex_lock(&readers->lock);
    reader->next = readers->idle;
    readers->idle = reader;
    pthread_mutex_unlock(&readers->lock);
    sem_post(&readers->turns);
}

bool ls_readers_expire(struct ls_readers *readers, uint64_t before_ns) {
    pthread_mutex_lock(&readers->lock);
    struct ls_reader **link = &readers->idle;
    while (*link && (*link)->used_ns >= before_ns)
        link = &(*link)->next;
    struct ls_reader *old = *link;
    *link = NULL;
    bool any = readers->idle;
    pthread_mutex_unlock(&readers->lock);

    while (old) {
        struct ls_reader *next = old->next;
        close_reader(old);
        old = next;
    }
    return any;
}

void ls_readers_destroy(struct ls_readers *readers) {
    ls_readers_expire(readers, UINT64_MAX);
    sem_destroy(&readers->turns);
}
