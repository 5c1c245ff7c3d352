/* The glue between src/member and this process: its transports, the kernel's and the supervisor's
 * word of deaths, and the ranks that play dead.
 *
 * A process is "dead" if it has really died or has been evicted. It is "absent" if it is dead or is
 * known to play dead: broadcasts are planned without the absent. The two sets are
 * `runtime->member.dead` and `*runtime->member.absent`. */
#ifndef UNDYING_RUNTIME_MEMBERSHIP_H
#define UNDYING_RUNTIME_MEMBERSHIP_H

#include "src/member/member.h"
#include "src/runtime/comm.h"

#pragma GCC visibility push(hidden)

/* What the hot paths ask. The counts may be read without the lock, and stay after the end. */
struct ud_deaths {
    bool plays_dead, evicted;    /* this process itself, which is never among the dead */
    _Atomic uint32_t dead_count; /* with this process, if it is evicted */
    _Atomic uint32_t
        revocations; /* grows at each, and when a revoked communicator comes into use */
};

struct ud_membership {
    bool *listed;     /* by process: plays dead; NULL once announced, or if nobody does */
    ud_time announce; /* when the listed become absent; 0 before the first broadcast */
    uint32_t next_mate;
};

/* What the dispatch calls. Opening and closing need no lock. `plays_dead` is by process, is taken
 * over, and is NULL if nobody does. */
bool ud_membership_open(struct ud_runtime *runtime, bool *plays_dead);
void ud_membership_close(struct ud_runtime *runtime);
void ud_membership_tick(struct ud_runtime *runtime, ud_time now);
void ud_membership_receive(struct ud_runtime *runtime, const struct ud_frame *frame);

/* Call for each frame that shows a view other than this process's. */
void ud_share_deaths(struct ud_runtime *runtime, uint32_t peer);

/* Starts the delay after which this process learns who plays dead. */
void ud_note_first_broadcast(struct ud_runtime *runtime);

#pragma GCC visibility pop

#endif
