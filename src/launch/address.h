/* The sockets by which supervisors find `undying run`.
 *
 * On each host a job has one abstract Unix socket. On its own host `undying run` listens there, and
 * on any other a relay, which has one TCP connection to it. */
#ifndef UNDYING_LAUNCH_ADDRESS_H
#define UNDYING_LAUNCH_ADDRESS_H

#include "src/launch/words.h"

struct ud_address {
    uint64_t name; /* anybody can see this */
    uint64_t key;  /* only a peer that has said the name is told this */
    uint16_t port;
    const char *hosts; /* numeric, separated by commas */
};

/* Listens on TCP, at any free port if `address->port` is 0, and sets the port. */
int ud_listen_remotely(struct ud_address *address);

/* Adds the address as one word, with all interfaces of this host. */
void ud_address_write(const struct ud_address *address, struct ud_words *words);
bool ud_address_read(struct ud_address *address, const char *word);

/* Each returns a socket, or -1. The first fails if somebody on this host is listening already. */
int ud_listen_locally(const struct ud_address *address);
int ud_connect_locally(const struct ud_address *address);
int ud_connect_remotely(const struct ud_address *address);

bool ud_is_remote(int socket);

/* Has the kernel probe a TCP peer, and break the connection when it has not answered for `limit`.
 * The peer's kernel answers, so a process that is merely suspended stays connected. */
void ud_limit_silence(int socket, ud_time limit);

#endif
