#include "src/transport/link.h"

#include <stdlib.h>
#include <string.h>

#include "src/base/array.h"
#include "src/transport/resources.h"

/* The packets under way to one peer may weigh MAX_WEIGHT in all, and a small one weighs 1. */
enum { SMALL_PACKET = 4096, LARGE_WEIGHT = 16, MAX_WEIGHT = 48, MAX_BACKLOG = 2048 };

enum { MAX_COPIED = 1 << 20 }; /* bytes in one peer's backlog */

struct ud_waiting {
    STAILQ_ENTRY(ud_waiting) queue;
    struct ud_frame frame;
    UD_ARRAY(char) copy; /* of a payload without a seal; the memory is kept for the next frame */
};

void ud_link_init(struct ud_link *link, const struct ud_carrier *carrier,
                  const struct ud_link_setup *setup)
{
    *link = (struct ud_link){.carrier = carrier, .setup = *setup};
    STAILQ_INIT(&link->spare_waitings);
}

void ud_packets_free(struct ud_packets *packets, void (*release_region)(void *region))
{
    for (struct ud_packet *packet = LIST_FIRST(packets), *next = NULL; packet; packet = next) {
        next = LIST_NEXT(packet, list);
        if (packet->region)
            release_region(packet->region);
        free(packet);
    }
}

void ud_link_destroy(struct ud_link *link, void (*release_region)(void *region))
{
    for (struct ud_entry *entry = ud_map_next(&link->peers, NULL), *next = NULL; entry;
         entry = next) {
        next = ud_map_next(&link->peers, entry);
        struct ud_peer *peer = UD_OWNER(entry, struct ud_peer, by_process);
        STAILQ_CONCAT(&link->spare_waitings, &peer->backlog);
        free(peer);
    }
    ud_map_free(&link->peers);
    ud_packets_free(&link->under_way, release_region);
    ud_packets_free(&link->spare[0], release_region);
    ud_packets_free(&link->spare[1], release_region);
    for (struct ud_waiting *waiting = STAILQ_FIRST(&link->spare_waitings), *next = NULL; waiting;
         waiting = next) {
        next = STAILQ_NEXT(waiting, queue);
        free(waiting->copy.items);
        free(waiting);
    }
}

struct ud_packet *ud_packet_new(uint32_t capacity)
{
    struct ud_packet *packet = malloc(sizeof *packet + capacity);
    if (packet)
        *packet = (struct ud_packet){.capacity = capacity};
    return packet;
}

static uint32_t weight_of(const struct ud_packet *packet)
{
    return packet->envelope.header.length > SMALL_PACKET ? LARGE_WEIGHT : 1;
}

void ud_link_sent(struct ud_link *link, struct ud_packet *packet)
{
    link->events++;
    struct ud_peer *peer = packet->to;
    peer->weight -= weight_of(packet);
    if (weight_of(packet) == LARGE_WEIGHT && peer->large) {
        peer->large--;
        link->unsent--;
    }
    if (packet->loan.bytes) {
        --*packet->loan.loans;
        link->may_borrow++;
    }
    LIST_REMOVE(packet, list);
    LIST_INSERT_HEAD(&link->spare[packet->capacity > SMALL_PACKET], packet, list);
}

void ud_link_arrived(struct ud_link *link, const struct ud_packet *packet, size_t size)
{
    struct ud_frame frame;
    link->events++;
    if (ud_decode(&packet->envelope, size, link->setup.job_key, link->setup.processes, &frame))
        link->setup.deliver(link->setup.context, &frame);
    else
        link->refused++;
}

/* False if the frame has to wait. */
static bool post(struct ud_link *link, struct ud_peer *peer, const struct ud_frame *frame)
{
    uint32_t length = frame->header.length;
    if (peer->weight >= MAX_WEIGHT && !(frame->header.flags & UD_FINAL))
        return false;
    if (!ud_intact(&frame->payload))
        return true;
    bool borrows = length > SMALL_PACKET && link->may_borrow && frame->payload.loans;
    bool large = length > SMALL_PACKET && !borrows;
    struct ud_packet *packet = LIST_FIRST(&link->spare[large]);
    if (packet)
        LIST_REMOVE(packet, list);
    else if (!(packet = ud_packet_new(large ? UD_MAX_CHUNK : SMALL_PACKET)))
        return false;

    packet->to = peer;
    packet->size = (uint32_t)sizeof packet->envelope + length;
    packet->envelope = (struct ud_envelope){link->setup.job_key, frame->header};
    packet->loan = borrows ? frame->payload : (struct ud_payload){0};
    if (borrows) {
        ++*packet->loan.loans;
        link->may_borrow--;
    } else if (length) {
        memcpy(packet->payload, frame->payload.bytes, length);
    }
    peer->weight += weight_of(packet);
    peer->large += weight_of(packet) == LARGE_WEIGHT;
    link->unsent += weight_of(packet) == LARGE_WEIGHT;
    LIST_INSERT_HEAD(&link->under_way, packet, list);
    if (link->carrier->post(link, packet))
        return true;
    ud_link_sent(link, packet);
    link->events--;
    return false;
}

static uint32_t bytes_to_copy(const struct ud_frame *frame)
{
    return frame->payload.seal ? 0 : frame->header.length;
}

/* NULL if out of memory. */
static struct ud_waiting *new_waiting(struct ud_link *link, const struct ud_frame *frame)
{
    struct ud_waiting *waiting = STAILQ_FIRST(&link->spare_waitings);
    if (!waiting && (waiting = calloc(1, sizeof *waiting)))
        STAILQ_INSERT_HEAD(&link->spare_waitings, waiting, queue);
    uint32_t bytes = bytes_to_copy(frame);
    if (!waiting || !UD_RESERVE(&waiting->copy, bytes))
        return NULL;
    STAILQ_REMOVE_HEAD(&link->spare_waitings, queue);
    waiting->frame = *frame;
    if (bytes)
        waiting->frame.payload =
            (struct ud_payload){.bytes = memcpy(waiting->copy.items, frame->payload.bytes, bytes)};
    return waiting;
}

static void enqueue(struct ud_link *link, struct ud_peer *peer, const struct ud_frame *frame)
{
    bool final = frame->header.flags & UD_FINAL;
    bool fits = peer->waiting < MAX_BACKLOG && peer->copied + bytes_to_copy(frame) <= MAX_COPIED;
    struct ud_waiting *waiting = fits || final ? new_waiting(link, frame) : NULL;
    if (!waiting)
        return;
    peer->copied += bytes_to_copy(frame);
    if (final)
        STAILQ_INSERT_HEAD(&peer->backlog, waiting, queue);
    else
        STAILQ_INSERT_TAIL(&peer->backlog, waiting, queue);
    link->unposted_finals += final;
    link->unsent++;
    if (!peer->waiting++)
        LIST_INSERT_HEAD(&link->backlogged, peer, backlogged);
}

static void dequeue(struct ud_link *link, struct ud_peer *peer)
{
    struct ud_waiting *waiting = STAILQ_FIRST(&peer->backlog);
    link->unposted_finals -= (waiting->frame.header.flags & UD_FINAL) != 0;
    peer->copied -= bytes_to_copy(&waiting->frame);
    link->unsent--;
    STAILQ_REMOVE_HEAD(&peer->backlog, queue);
    STAILQ_INSERT_HEAD(&link->spare_waitings, waiting, queue);
    if (!--peer->waiting)
        LIST_REMOVE(peer, backlogged);
}

/* NULL if out of memory. */
static struct ud_peer *peer_for(struct ud_link *link, uint32_t process)
{
    struct ud_entry *entry = ud_map_find(&link->peers, process, 0);
    if (entry)
        return UD_OWNER(entry, struct ud_peer, by_process);
    struct ud_peer *peer = malloc(sizeof *peer);
    if (peer) {
        *peer = (struct ud_peer){.process = process};
        STAILQ_INIT(&peer->backlog);
        ud_map_add(&link->peers, &peer->by_process, process, 0);
    }
    return peer;
}

void ud_link_send(struct ud_link *link, uint32_t to, const struct ud_frame *frame)
{
    struct ud_peer *peer = peer_for(link, to);
    if (peer && (peer->waiting || !post(link, peer, frame)) && !peer->forgotten)
        enqueue(link, peer, frame);
}

bool ud_link_poll(struct ud_link *link)
{
    uint64_t events = link->events;
    link->carrier->poll(link);
    for (struct ud_peer *peer = LIST_FIRST(&link->backlogged), *next = NULL; peer; peer = next) {
        next = LIST_NEXT(peer, backlogged);
        while (peer->waiting && post(link, peer, &STAILQ_FIRST(&peer->backlog)->frame))
            dequeue(link, peer);
    }
    return link->events != events;
}

void ud_link_forget(struct ud_link *link, uint32_t process)
{
    struct ud_peer *peer = peer_for(link, process);
    link->forgotten++;
    if (!peer)
        return;
    while (peer->waiting)
        dequeue(link, peer);
    link->unsent -= peer->large;
    peer->large = 0;
    peer->forgotten = true;
}

const char *ud_link_shortage(const struct ud_link *link)
{
    const struct ud_peer *peer = LIST_FIRST(&link->backlogged);
    while (peer && peer->weight)
        peer = LIST_NEXT(peer, backlogged);
    if (!peer)
        return NULL;
    if (link->is_tcp && !ud_has_free_descriptors(1))
        return "open files (ulimit -n)";
    return ud_has_free_memory(UD_HEADROOM) ? NULL : "memory (ulimit -v)";
}
