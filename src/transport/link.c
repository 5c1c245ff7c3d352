#include "src/transport/link.h"

#include <stdlib.h>
#include <string.h>

/* A peer's packets under way may weigh this much. A small one weighs 1. */
enum { SMALL_PACKET = 4096, LARGE_WEIGHT = 16, MAX_WEIGHT = 48, MAX_BACKLOG = 2048 };

struct ud_waiting {
    STAILQ_ENTRY(ud_waiting) queue;
    struct ud_frame frame;
};

struct ud_peer {
    LIST_ENTRY(ud_peer) backlogged;
    struct ud_waitings backlog;
    uint32_t process, waiting, weight, large;
    bool forgotten;
};

bool ud_link_init(struct ud_link *link, const struct ud_carrier *carrier,
                  const struct ud_link_setup *setup)
{
    *link = (struct ud_link){.carrier = carrier, .setup = *setup};
    STAILQ_INIT(&link->spare_waitings);
    link->peers = calloc(setup->processes, sizeof(struct ud_peer *));
    return link->peers;
}

void ud_link_destroy(struct ud_link *link, void (*release_region)(void *region))
{
    for (uint32_t process = 0; link->peers && process < link->setup.processes; process++) {
        ud_link_forget(link, process);
        free(link->peers[process]);
    }
    free(link->peers);
    struct ud_packets *lists[] = {&link->under_way, &link->spare[0], &link->spare[1]};
    for (size_t i = 0; i < sizeof lists / sizeof(struct ud_packets *); i++) {
        for (struct ud_packet *packet = LIST_FIRST(lists[i]), *next = NULL; packet; packet = next) {
            next = LIST_NEXT(packet, list);
            if (packet->region)
                release_region(packet->region);
            free(packet);
        }
    }
    for (struct ud_waiting *waiting = STAILQ_FIRST(&link->spare_waitings), *next = NULL; waiting;
         waiting = next) {
        next = STAILQ_NEXT(waiting, queue);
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
    struct ud_peer *peer = link->peers[packet->to];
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

    packet->to = peer->process;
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

static void enqueue(struct ud_link *link, struct ud_peer *peer, const struct ud_frame *frame)
{
    bool final = frame->header.flags & UD_FINAL;
    struct ud_waiting *waiting = STAILQ_FIRST(&link->spare_waitings);
    if (peer->waiting >= MAX_BACKLOG && !final)
        return;
    if (waiting)
        STAILQ_REMOVE_HEAD(&link->spare_waitings, queue);
    else if (!(waiting = malloc(sizeof *waiting)))
        return;
    waiting->frame = *frame;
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
    link->unsent--;
    STAILQ_REMOVE_HEAD(&peer->backlog, queue);
    STAILQ_INSERT_HEAD(&link->spare_waitings, waiting, queue);
    if (!--peer->waiting)
        LIST_REMOVE(peer, backlogged);
}

void ud_link_send(struct ud_link *link, uint32_t to, const struct ud_frame *frame)
{
    struct ud_peer *peer = link->peers[to];
    if (!peer) {
        if (!(peer = link->peers[to] = malloc(sizeof *peer)))
            return;
        *peer = (struct ud_peer){.process = to};
        STAILQ_INIT(&peer->backlog);
    }
    if ((peer->waiting || !post(link, peer, frame)) && !peer->forgotten)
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
    struct ud_peer *peer = link->peers[process];
    if (!peer)
        return;
    while (peer->waiting)
        dequeue(link, peer);
    link->unsent -= peer->large;
    peer->large = 0;
    peer->forgotten = true;
}
