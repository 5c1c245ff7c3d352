/* Packets between processes, over the MPI or libfabric.
 *
 * A send to a dead or stopped peer may never complete. So each peer has only a few packets under
 * way, and a bounded backlog. A frame in the backlog refers to its payload if that has a seal, and
 * otherwise holds a copy. A frame that does not fit, or whose payload has been reused by its turn,
 * is dropped, and the protocol repairs the loss. */
#ifndef UNDYING_TRANSPORT_LINK_H
#define UNDYING_TRANSPORT_LINK_H

#include <sys/queue.h>
#include <sys/uio.h>

#include "src/base/map.h"
#include "src/wire/wire.h"

enum { UD_MAX_PACKET = sizeof(struct ud_envelope) + UD_MAX_CHUNK };

struct ud_link;

/* What a link keeps for each process that it has sent to. */
struct ud_peer {
    struct ud_entry by_process;
    LIST_ENTRY(ud_peer) backlogged;
    STAILQ_HEAD(ud_waitings, ud_waiting) backlog;
    uint32_t process;
    uint32_t waiting, copied; /* in the backlog: frames, and the bytes of their copies */
    uint32_t weight, large;   /* of the packets under way: their weight, and the large ones */
    bool forgotten;
    uint64_t handle; /* the carrier's; 0 at first */
};

struct ud_packet {
    LIST_ENTRY(ud_packet) list;
    void *scratch[8];       /* the carrier's, while the packet is under way */
    struct iovec parts[2];  /* likewise */
    void *descriptors[2];   /* likewise */
    void *region;           /* the carrier's, for the packet's life */
    struct ud_payload loan; /* if it has bytes, they follow the envelope in place of `payload` */
    struct ud_peer *to;     /* NULL in a packet for receiving */
    uint32_t size, capacity;
    uint64_t number; /* the carrier's, in a packet for receiving */
    struct ud_envelope envelope;
    char payload[];
};

/* What carries the packets. */
struct ud_carrier {
    /* False if the carrier cannot take the packet now. Otherwise it calls ud_link_sent when the
     * send ends, which may be never. */
    bool (*post)(struct ud_link *link, struct ud_packet *packet);
    /* Reports finished sends and arrivals. */
    void (*poll)(struct ud_link *link);
    /* Frees the carrier, and with ud_link_destroy the link. Collective, unless `deaths`. */
    void (*close)(struct ud_link *link, bool deaths);
};

struct ud_link_setup {
    uint64_t job_key;
    uint32_t self, processes;
    void (*deliver)(void *context, const struct ud_frame *frame);
    void *context;
};

struct ud_link {
    const struct ud_carrier *carrier;
    struct ud_link_setup setup;
    char name[48];
    bool is_tcp;
    uint64_t events;  /* sends finished and packets come */
    uint64_t refused; /* foreign or malformed packets */
    uint32_t unposted_finals;
    uint32_t unsent; /* frames to live peers that need more polls to leave: waiting or large ones */
    uint32_t may_borrow; /* how many more payloads may be sent without a copy */

    uint32_t forgotten; /* calls of ud_link_forget */

    struct ud_map peers;
    LIST_HEAD(, ud_peer) backlogged;
    LIST_HEAD(ud_packets, ud_packet) under_way, spare[2]; /* spare: small and large */
    struct ud_waitings spare_waitings;
};

void ud_link_send(struct ud_link *link, uint32_t to, const struct ud_frame *frame);

/* True if anything happened. */
bool ud_link_poll(struct ud_link *link);

/* Drops the backlog of a dead peer. Later frames to it go at once or not at all. */
void ud_link_forget(struct ud_link *link, uint32_t process);

/* If frames wait although nothing is under way to their peer, and this process lacks something that
 * sending them would take, names it for the user. Otherwise NULL. Takes some microseconds. */
const char *ud_link_shortage(const struct ud_link *link);

static inline bool ud_link_is_quiet(const struct ud_link *link)
{
    return LIST_EMPTY(&link->under_way) && LIST_EMPTY(&link->backlogged);
}

/* For carriers. */
void ud_link_init(struct ud_link *link, const struct ud_carrier *carrier,
                  const struct ud_link_setup *setup);
void ud_link_destroy(struct ud_link *link, void (*release_region)(void *region));
struct ud_packet *ud_packet_new(uint32_t capacity);
void ud_packets_free(struct ud_packets *packets, void (*release_region)(void *region));
void ud_link_sent(struct ud_link *link, struct ud_packet *packet);
void ud_link_arrived(struct ud_link *link, const struct ud_packet *packet, size_t size);

#endif
