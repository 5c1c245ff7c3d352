#include "src/launch/relay.h"

#include <stdio.h>
#include <unistd.h>

#include "src/launch/hub.h"

struct relay {
    struct ud_hub hub;
    struct ud_hub_peer *monitor;
};

static void pass_on(struct ud_hub *hub, struct ud_hub_peer *peer,
                    const struct ud_control_message *message)
{
    struct ud_hub_peer *monitor = UD_OWNER(hub, struct relay, hub)->monitor;
    if (peer != monitor) {
        ud_hub_send(hub, monitor, *message);
    } else if (message->kind != UD_HEARD) {
        ud_hub_send_to_all(hub, monitor, *message);
    } else {
        for (size_t i = 0; i < hub->peers.count; i++) {
            struct ud_hub_peer *supervisor = hub->peers.items[i];
            if (supervisor->ranks.count && supervisor->ranks.items[0] == message->rank)
                ud_hub_send(hub, supervisor, *message);
        }
    }
}

static void note_loss(struct ud_hub *hub, struct ud_hub_peer *peer)
{
    struct ud_hub_peer *monitor = UD_OWNER(hub, struct relay, hub)->monitor;
    if (peer == monitor)
        _exit(EXIT_SUCCESS);
    if (peer->ranks.count)
        ud_hub_send(
            hub, monitor,
            (struct ud_control_message){.kind = UD_DISCONNECTED, .rank = peer->ranks.items[0]});
}

static void close_all_but(int first, int second)
{
    unsigned low = (unsigned)(first < second ? first : second);
    unsigned high = (unsigned)(first < second ? second : first);
    for (unsigned file = 0; file < high; file++)
        if (file != low)
            close((int)file);
    closefrom((int)high + 1);
}

/* The launcher must neither wait for this process's output, nor kill it with the first rank's
 * process group. It ends when `undying run` does. */
static _Noreturn void serve(const struct ud_address *address, int listener, int monitor)
{
    setsid();
    close_all_but(listener, monitor);
    struct relay relay = {.hub = {.key = address->key, .heard = pass_on, .lost = note_loss}};
    relay.monitor = ud_hub_add(&relay.hub, monitor);
    ud_hub_listen(&relay.hub, listener);
    for (;;)
        ud_hub_wait(&relay.hub, NULL, 0, UD_NEVER);
}

static void start_relay(const struct ud_address *address, int listener)
{
    int monitor = ud_connect_remotely(address);
    if (monitor < 0)
        errx(EXIT_FAILURE,
             "cannot reach `undying run` on port %hu of %s; if a firewall is in the way, name an "
             "open port with --port",
             address->port, *address->hosts ? address->hosts : "its host, which has no address");
    pid_t relay = fork();
    if (relay < 0)
        err(EXIT_FAILURE, "cannot start a relay to `undying run`");
    if (relay == 0)
        serve(address, listener, monitor);
    close(monitor);
    close(listener);
}

int ud_reach_monitor(const struct ud_address *address)
{
    /* Another supervisor may have taken the name, and be about to listen. */
    enum { TRIES = 1000, PAUSE_US = 10000 };
    for (int i = 0; i < TRIES; i++) {
        int socket = ud_connect_locally(address);
        if (socket >= 0)
            return socket;
        int listener = ud_listen_locally(address);
        if (listener >= 0)
            start_relay(address, listener);
        else
            usleep(PAUSE_US);
    }
    err(EXIT_FAILURE, "cannot connect to `undying run` or its relay on this host");
}
