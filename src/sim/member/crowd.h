/* A simulated job whose processes each run a real member, on a network and a machine that can be
 * made to misbehave. Another protocol can live on the same processes as a guest. */
#ifndef UNDYING_SIM_MEMBER_CROWD_H
#define UNDYING_SIM_MEMBER_CROWD_H

#include <stdio.h>

#include "src/member/member.h"
#include "src/sim/queue.h"

struct ud_crowd;

/* All are optional. The callbacks of membership come with the process at which they happen. */
struct ud_guest {
    void (*receive)(struct ud_crowd *crowd, uint32_t process, const struct ud_frame *frame);
    /* Follows every event of a process, and returns its next deadline. */
    ud_time (*tick)(struct ud_crowd *crowd, uint32_t process);
    void (*died)(struct ud_crowd *crowd, uint32_t process, size_t from, bool by_verdict);
    void (*revoked)(struct ud_crowd *crowd, uint32_t process, uint64_t communicator);
    void (*ousted)(struct ud_crowd *crowd, uint32_t process);
};

struct ud_crowd_setup {
    uint32_t size;
    const uint32_t *node_of; /* by process: any numbers below `size`. NULL: a node for each */
    uint64_t seed;
    ud_time latency, node_latency; /* between nodes and on one; a frame takes up to twice that */
    uint32_t loss, repetition, lateness; /* percentages of the frames */
    ud_time longest_delay;               /* of a late frame */
    ud_time detection;                   /* the longest until a witness sees a death */
    ud_time pace, patience, silence_limit;
    const struct ud_guest *guest;
    FILE *trace; /* gets a line for each event, unless it is NULL */
};

struct ud_person {
    struct ud_member member;
    struct ud_crowd *crowd;
    uint32_t node;

    /* The adversary may set these at any time. Only processes of one side reach each other. */
    uint8_t side;
    bool deaf, mute;
    const struct ud_person *out_of_reach; /* or NULL */
    uint32_t fuse; /* if not 0, it is killed instead of making the send that brings this to 0 */

    bool killed;
    ud_time wakes; /* it is stopped until then */
    ud_time alarm;

    uint32_t sent, received, batches; /* frames, and `died` callbacks */
    uint32_t forgotten;               /* revocations */
    struct ud_set contacts;           /* the processes on other nodes that it has had frames with */
};

/* Embed it, and find the owner with UD_OWNER. */
struct ud_crowd {
    struct ud_crowd_setup setup;
    struct ud_seating seating;
    struct ud_person *people; /* by process */
    ud_time now;
    ud_time last_bustle; /* when a frame last left that was no plain ping or answer to one */
    uint64_t events, dice;

    struct ud_queue queue;
    UD_ARRAY(struct ud_crowd_letter *) letters; /* under way, or NULL */
    UD_ARRAY(uint32_t) vacancies;               /* in `letters` */
};

void ud_crowd_open(struct ud_crowd *crowd, const struct ud_crowd_setup *setup);
void ud_crowd_close(struct ud_crowd *crowd);

/* Runs all events up to that time. With UD_NEVER, until there are none, which needs a crowd without
 * a silence limit. */
void ud_crowd_run(struct ud_crowd *crowd, ud_time until);

/* For the guest's frames. The payload is copied. */
void ud_crowd_send(struct ud_crowd *crowd, uint32_t from, uint32_t to,
                   const struct ud_frame *frame);

/* Call after acting for a process from outside its events, so that its next tick is scheduled. */
void ud_crowd_attend(struct ud_crowd *crowd, uint32_t process);

/* Its mates see the death, and so does one process elsewhere, as if its supervisor had told it. */
void ud_crowd_kill(struct ud_crowd *crowd, uint32_t process);
/* All its processes end at once. If it is `reported`, one process elsewhere hears of them all. */
void ud_crowd_lose_node(struct ud_crowd *crowd, uint32_t node, bool reported);
/* Until then, or with UD_NEVER for good. Its frames wait for it. */
void ud_crowd_stop(struct ud_crowd *crowd, uint32_t process, ud_time until);

/* Not killed, not stopped for good, and not out of the job. */
bool ud_crowd_goes_on(const struct ud_crowd *crowd, uint32_t process);

#endif
