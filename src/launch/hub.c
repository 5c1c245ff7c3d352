#include "src/launch/hub.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "src/launch/address.h"
#include "src/transport/clock.h"

void ud_hub_listen(struct ud_hub *hub, int listener)
{
    UD_MUST_ALLOCATE(UD_APPEND(&hub->listeners, listener));
}

struct ud_hub_peer *ud_hub_add(struct ud_hub *hub, int socket)
{
    struct ud_hub_peer *peer = calloc(1, sizeof *peer);
    UD_MUST_ALLOCATE(peer && UD_APPEND(&hub->peers, peer));
    peer->socket = socket;
    peer->remote = ud_is_remote(socket);
    peer->trusted = true;
    if (peer->remote)
        ud_limit_silence(socket, hub->silence_limit ? hub->silence_limit : UD_LONG_SILENCE);
    return peer;
}

static void enqueue(struct ud_hub_peer *peer, const struct ud_control_message *message)
{
    UD_MUST_ALLOCATE(UD_RESERVE(&peer->outbox, peer->outbox.count + sizeof *message));
    memcpy(peer->outbox.items + peer->outbox.count, message, sizeof *message);
    peer->outbox.count += sizeof *message;
}

void ud_hub_send(struct ud_hub *hub, struct ud_hub_peer *peer, struct ud_control_message message)
{
    message.key = hub->key;
    enqueue(peer, &message);
}

void ud_hub_send_to_all(struct ud_hub *hub, const struct ud_hub_peer *except,
                        struct ud_control_message message)
{
    for (size_t i = 0; i < hub->peers.count; i++)
        if (hub->peers.items[i]->trusted && hub->peers.items[i] != except)
            ud_hub_send(hub, hub->peers.items[i], message);
}

void ud_hub_send_to_some(struct ud_hub *hub, size_t most, struct ud_control_message message)
{
    size_t trusted = 0;
    for (size_t i = 0; i < hub->peers.count; i++)
        trusted += hub->peers.items[i]->trusted;
    for (size_t i = 0, seen = 0; trusted && i < hub->peers.count; i++)
        if (hub->peers.items[i]->trusted && seen++ * most % trusted < most)
            ud_hub_send(hub, hub->peers.items[i], message);
}

/* A broken connection is left to `receive`, which first takes what has arrived on it. */
static void flush(struct ud_hub_peer *peer)
{
    ssize_t sent =
        send(peer->socket, peer->outbox.items, peer->outbox.count, MSG_DONTWAIT | MSG_NOSIGNAL);
    size_t done = sent >= 0 ? (size_t)sent : errno == EAGAIN ? 0 : peer->outbox.count;
    peer->outbox.count -= done;
    memmove(peer->outbox.items, peer->outbox.items + done, peer->outbox.count);
}

/* False if the peer has gone, or is not of this job. */
static bool receive(struct ud_hub *hub, struct ud_hub_peer *peer)
{
    struct ud_control_message *message = &peer->arriving;
    for (;;) {
        ssize_t count = recv(peer->socket, (char *)message + peer->arrived,
                             sizeof *message - peer->arrived, MSG_DONTWAIT);
        if (count <= 0)
            return count < 0 && errno == EAGAIN;
        if ((peer->arrived += (size_t)count) < sizeof *message)
            continue;
        peer->arrived = 0;
        if (message->key != hub->key)
            return false;
        peer->trusted = true;
        message->report.host[UD_HOST_SIZE - 1] = '\0';
        if (message->kind == UD_JOINED)
            UD_MUST_ALLOCATE(UD_APPEND(&peer->ranks, message->rank));
        hub->heard(hub, peer, message);
    }
}

static void free_peer(struct ud_hub_peer *peer)
{
    close(peer->socket);
    free(peer->ranks.items);
    free(peer->outbox.items);
    free(peer);
}

static void drop(struct ud_hub *hub, size_t index)
{
    struct ud_hub_peer *peer = hub->peers.items[index];
    hub->peers.items[index] = hub->peers.items[--hub->peers.count];
    hub->lost(hub, peer);
    free_peer(peer);
}

/* Connections from outside the job must not use up the descriptors, and so end it. */
static void drop_a_stranger(struct ud_hub *hub)
{
    for (size_t i = 0; i < hub->peers.count; i++) {
        if (hub->peers.items[i]->remote && !hub->peers.items[i]->trusted) {
            drop(hub, i);
            return;
        }
    }
    errx(EXIT_FAILURE, "cannot hold a connection for each host and local rank; see `ulimit -Hn`");
}

static void admit(struct ud_hub *hub, int listener)
{
    int socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC);
    if (socket < 0 && errno == EMFILE)
        drop_a_stranger(hub);
    for (; socket >= 0; socket = accept4(listener, NULL, NULL, SOCK_CLOEXEC)) {
        struct ud_hub_peer *peer = ud_hub_add(hub, socket);
        peer->trusted = false;
        if (peer->remote)
            enqueue(peer, &(struct ud_control_message){.key = hub->name, .kind = UD_GREETING});
    }
}

static void poll_for(struct ud_hub *hub, int file, bool writing)
{
    struct pollfd entry = {file, writing ? POLLIN | POLLOUT : POLLIN, 0};
    UD_MUST_ALLOCATE(UD_APPEND(&hub->polled, entry));
}

static int milliseconds_until(ud_time deadline)
{
    ud_time now = ud_now();
    return deadline <= now ? 0 : (int)ud_min((deadline - now) / UD_MILLISECOND + 1, INT_MAX);
}

bool ud_hub_wait(struct ud_hub *hub, struct pollfd *others, size_t count, ud_time deadline)
{
    size_t peers = hub->peers.count;
    hub->polled.count = 0;
    for (size_t i = 0; i < peers; i++) {
        struct ud_hub_peer *peer = hub->peers.items[i];
        if (peer->outbox.count)
            flush(peer);
        poll_for(hub, peer->socket, peer->outbox.count);
    }
    for (size_t i = 0; i < count; i++)
        poll_for(hub, others[i].fd, false);
    for (size_t i = 0; i < hub->listeners.count; i++)
        poll_for(hub, hub->listeners.items[i], false);

    const struct pollfd *polled = hub->polled.items;
    int ready = poll(hub->polled.items, hub->polled.count, milliseconds_until(deadline));
    for (size_t i = peers; i--;) /* downwards, since dropping a peer moves the last one */
        if (polled[i].revents & ~POLLOUT && !receive(hub, hub->peers.items[i]))
            drop(hub, i);
    for (size_t i = 0; i < count; i++)
        others[i].revents = polled[peers + i].revents;
    for (size_t i = peers + count; i < hub->polled.count; i++)
        if (polled[i].revents)
            admit(hub, polled[i].fd);
    return ready > 0;
}

void ud_hub_limit_silence(struct ud_hub *hub, ud_time limit)
{
    hub->silence_limit = limit;
    for (size_t i = 0; i < hub->peers.count; i++)
        if (hub->peers.items[i]->remote)
            ud_limit_silence(hub->peers.items[i]->socket, limit);
}

void ud_hub_close(struct ud_hub *hub)
{
    while (hub->peers.count)
        free_peer(hub->peers.items[--hub->peers.count]);
    while (hub->listeners.count)
        close(hub->listeners.items[--hub->listeners.count]);
    free(hub->peers.items);
    free(hub->listeners.items);
    free(hub->polled.items);
}
