/* A bounded set of reusable connections to the database. Any thread may call these. */
#ifndef LS_HTTP_READERS_H
#define LS_HTTP_READERS_H

#include <pthread.h>
#include <semaphore.h>
#include <sys/types.h>

#include "store/store.h"

struct ls_reader {
    struct ls_store *store;
    ino_t inode; /* Of the file that it opened. */
    uint64_t used_ns;
    struct ls_reader *next;
};

struct ls_readers {
    const char *db, *what;
    unsigned most;
    uint64_t timeout_ns;
    sem_t turns;
    pthread_mutex_t lock;
    struct ls_reader *idle; /* The most recently used first. */
};

/* `what` is a plural noun for their work. Each transaction may last `timeout_ns`. */
void ls_readers_init(struct ls_readers *readers, const char *db, const char *what, unsigned most,
                     uint64_t timeout_ns);

/* Fails as ls_store_open does, or with -EAGAIN if all of them stayed in use. */
int ls_readers_take(struct ls_readers *readers, struct ls_reader **out, struct ls_error *err);
void ls_readers_give_back(struct ls_readers *readers, struct ls_reader *reader);

/* Closes those that were last used before `before_ns`. Returns whether idle ones are left. */
bool ls_readers_expire(struct ls_readers *readers, uint64_t before_ns);

/* None may be in use. */
void ls_readers_destroy(struct ls_readers *readers);

#endif
