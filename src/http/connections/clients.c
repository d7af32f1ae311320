#include "http/connections/clients.h"

#include <stdlib.h>
#include <sys/socket.h>
#include <utlist.h>

#include "core/clock.h"
#include "http/connections/bounds.h"

struct ls_client {
    int fd;
    bool cut;
    /* Written by the connection's thread, without the lock. */
    enum ls_client_stage stage;
    uint64_t since_ns, deadline_ns;
    struct ls_client *prev, *next;
};

static const uint64_t allowed_ns[] = {
    [LS_CLIENT_SENDING] = LS_HTTP_REQUEST_NS,
    [LS_CLIENT_SERVED] = LS_HTTP_REPLY_NS,
    [LS_CLIENT_IDLE] = LS_HTTP_IDLE_NS,
};

void ls_client_enter(struct ls_client *client, enum ls_client_stage stage) {
    if (!client)
        return;
    uint64_t now_ns = ls_monotonic_ns();
    LS_STORE(client->stage, stage);
    LS_STORE(client->since_ns, now_ns);
    LS_STORE(client->deadline_ns, now_ns + allowed_ns[stage]);
}

/* The connection's thread then sees the end of the stream, and closes it. */
static void cut_off(struct ls_clients *clients, struct ls_client *client) {
    shutdown(client->fd, SHUT_RDWR);
    client->cut = true;
    clients->count--;
}

static struct ls_client *longest_waiting(const struct ls_clients *clients,
                                         struct ls_client *newest) {
    struct ls_client *longest = newest;
    for (struct ls_client *client = clients->list; client; client = client->next) {
        if (!client->cut && LS_LOAD(client->stage) != LS_CLIENT_SERVED &&
            LS_LOAD(client->since_ns) < LS_LOAD(longest->since_ns))
            longest = client;
    }
    return longest;
}

struct ls_client *ls_clients_add(struct ls_clients *clients, int fd) {
    struct ls_client *client = calloc(1, sizeof(*client));
    if (!client) {
        shutdown(fd, SHUT_RDWR);
        return NULL;
    }
    client->fd = fd;
    ls_client_enter(client, LS_CLIENT_SENDING);
    pthread_mutex_lock(&clients->lock);
    DL_APPEND(clients->list, client);
    if (++clients->count > LS_HTTP_MOST_CONNECTIONS)
        cut_off(clients, longest_waiting(clients, client));
    pthread_mutex_unlock(&clients->lock);
    return client;
}

void ls_clients_remove(struct ls_clients *clients, struct ls_client *client) {
    if (!client)
        return;
    pthread_mutex_lock(&clients->lock);
    DL_DELETE(clients->list, client);
    clients->count -= !client->cut;
    pthread_mutex_unlock(&clients->lock);
    free(client);
}

bool ls_clients_expire(struct ls_clients *clients, uint64_t now_ns) {
    pthread_mutex_lock(&clients->lock);
    for (struct ls_client *client = clients->list; client; client = client->next) {
        if (!client->cut && now_ns >= LS_LOAD(client->deadline_ns))
            cut_off(clients, client);
    }
    bool any = clients->count > 0;
    pthread_mutex_unlock(&clients->lock);
    return any;
}
