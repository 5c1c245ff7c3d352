/* A process's connections for messages. It never blocks on a peer, however slow. */
#ifndef UNDYING_LAUNCH_HUB_H
#define UNDYING_LAUNCH_HUB_H

#include <poll.h>

#include "src/launch/message.h"
#include "src/launch/words.h"

/* The usual limit. A job should outlast a hiccup of the network that launchers use. */
#define UD_LONG_SILENCE (900 * UD_SECOND)

struct ud_hub_peer {
    int socket;
    bool remote;
    bool trusted;             /* it has shown the key */
    UD_ARRAY(uint32_t) ranks; /* that have joined through it */
    UD_ARRAY(char) outbox;
    struct ud_control_message arriving;
    size_t arrived; /* bytes */
};

/* The owner embeds this, sets the first fields, and finds itself again with UD_OWNER. */
struct ud_hub {
    uint64_t name, key;
    void (*heard)(struct ud_hub *hub, struct ud_hub_peer *peer,
                  const struct ud_control_message *message);
    void (*lost)(struct ud_hub *hub, struct ud_hub_peer *peer);

    ud_time silence_limit; /* 0: the usual one */
    UD_ARRAY(int) listeners;
    UD_ARRAY(struct ud_hub_peer *) peers;
    UD_ARRAY(struct pollfd) polled;
};

/* Both take over the socket. The second trusts its peer. */
void ud_hub_listen(struct ud_hub *hub, int listener);
struct ud_hub_peer *ud_hub_add(struct ud_hub *hub, int socket);

/* Messages leave during the next wait. The second sends to all trusted peers but `except`. */
void ud_hub_send(struct ud_hub *hub, struct ud_hub_peer *peer, struct ud_control_message message);
void ud_hub_send_to_all(struct ud_hub *hub, const struct ud_hub_peer *except,
                        struct ud_control_message message);

/* Sends to `most` peers, which are spread over all. */
void ud_hub_send_to_some(struct ud_hub *hub, size_t most, struct ud_control_message message);

/* Waits for a peer, one of `others` or the deadline, and makes the callbacks. False if nothing was
 * ready. */
bool ud_hub_wait(struct ud_hub *hub, struct pollfd *others, size_t count, ud_time deadline);

/* From now on, a remote peer is lost when its host has not answered for this long. */
void ud_hub_limit_silence(struct ud_hub *hub, ud_time limit);

/* Makes no callbacks. */
void ud_hub_close(struct ud_hub *hub);

#endif
