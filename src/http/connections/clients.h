/* The open connections, each with an absolute deadline. libmicrohttpd's own timeout restarts with
 * every byte, so it would let a client that drips bytes stay for ever. Any thread may call these.
 */
#ifndef LS_HTTP_CLIENTS_H
#define LS_HTTP_CLIENTS_H

#include <pthread.h>

#include "core/base.h"

enum ls_client_stage { LS_CLIENT_SENDING, LS_CLIENT_SERVED, LS_CLIENT_IDLE };

struct ls_client;

/* Zero-initialised is empty. */
struct ls_clients {
    pthread_mutex_t lock;
    struct ls_client *list;
    size_t count; /* Leaves out those that have been cut off. */
};

/* Past the limit, cuts off whoever has waited longest without being served, so that silent clients
 * cannot lock others out. Returns NULL, having cut `fd` off, if memory ran out. */
struct ls_client *ls_clients_add(struct ls_clients *clients, int fd);

/* Call before the descriptor is closed. This and the next accept NULL for `client`. */
void ls_clients_remove(struct ls_clients *clients, struct ls_client *client);

/* Starts the stage's time limit. */
void ls_client_enter(struct ls_client *client, enum ls_client_stage stage);

/* Cuts off those that are past their limit at `now_ns`. Returns whether any are left. */
bool ls_clients_expire(struct ls_clients *clients, uint64_t now_ns);

#endif
