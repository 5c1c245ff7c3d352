/* The layout of a node's shared memory: for the files behind shm.h. */
#ifndef UNDYING_TRANSPORT_SEGMENT_H
#define UNDYING_TRANSPORT_SEGMENT_H

#include <pthread.h>
#include <stdalign.h>

#include "src/transport/shm.h"

enum { LINE = 64, PAGE = 4096, BELLS = LINE - 1, MAILBOXES = 1024 };

/* The ring counts in cache lines, and is reused a section at a time. */
enum { SECTIONS = 8, RING_LINES = UD_SHM_RING / LINE, SECTION_LINES = RING_LINES / SECTIONS };

/* A frame's first line. A payload that is inline runs on into the next ones. */
struct slot {
    alignas(LINE) _Atomic uint32_t stamp; /* the line's number, once the frame is whole */
    uint32_t to;
    struct ud_header header;
    union {
        char bytes[16];
        struct {
            uint64_t offset, sealed;
        } block;
    };
};
_Static_assert(sizeof(struct slot) == LINE, "a small broadcast moves one cache line");

enum {
    HEAD = sizeof((struct slot *)0)->bytes,
    MAX_LINES = 1 + (UD_SHM_INLINE - HEAD + LINE - 1) / LINE
};

/* One mate's part of the segment. The window follows. */
struct home {
    alignas(2 * LINE) pthread_mutex_t life;
    atomic_bool evicted;
    uint64_t proof;
    _Atomic uint32_t mailboxes_used;
    /* For each part of the ring, the number of the section that it holds now. */
    alignas(2 * LINE) _Atomic uint64_t seals[SECTIONS];
    /* A mate that sends to this one alone sets its bell, and then `rung`. Several mates share a
     * bell. That is safe without a lock, since they only ever store true, and no death can leave
     * that half done. */
    alignas(2 * LINE) atomic_bool rung;
    atomic_bool bells[BELLS];
    alignas(PAGE) struct slot ring[RING_LINES];
    /* UD_FINAL frames wait here, where nothing overwrites them. A mailbox's stamp is 1 + the number
     * of its reader while it is full, and otherwise 0. */
    struct slot mailboxes[MAILBOXES];
    char letters[MAILBOXES][UD_SHM_LETTER]; /* their payloads */
};

/* How the window is best written: see fill.c. */
struct ud_filling {
    int countdown;    /* copies until the next trial, which takes two */
    int lead;         /* of the stores that bypass the caches, in trials won */
    uint64_t cost[2]; /* in the latest trial, without and with those */
};

struct ud_shm {
    char *base;
    size_t stride;
    struct home *home;
    uint32_t mates;
    uint16_t self;
    uint64_t next;

    /* For the hints to the caches, none of which changes a result. */
    bool can_claim;
    int64_t trend; /* broadcast frames in a row: written if positive, read if negative */
    int64_t trend_at_miss;
    bool held_back;
    struct ud_filling filling;

    alignas(
        16) char letter[UD_SHM_LETTER]; /* the payload of the UD_FINAL frame that was read last */
    uint64_t cursor[];                  /* by mate */
};

static inline struct home *home_of(const struct ud_shm *shm, uint16_t mate)
{
    return (struct home *)(shm->base + mate * shm->stride);
}

#endif
