/* Who is dead, how the news spreads, and how the survivors agree. */
#ifndef UNDYING_RUNTIME_MEMBERSHIP_H
#define UNDYING_RUNTIME_MEMBERSHIP_H

#include "src/runtime/comm.h"

#pragma GCC visibility push(hidden)

struct ud_deaths {
    bool *dead;     /* by process: takes no part in broadcasts */
    bool *gone;     /* by process: really dead, or evicted */
    uint32_t *log;  /* the dead, in the order in which this process learnt of them */
    uint32_t count; /* of the dead */
    _Atomic uint32_t gone_count;
    uint32_t gone_view;
};

extern struct ud_deaths ud_deaths;

/* membership.c. Opening and closing need no lock. */
bool ud_membership_open(void);
void ud_membership_close(void);
void ud_membership_tick(ud_time now);
void ud_membership_receive(const struct ud_header *header);

/* Starts the delay after which this process learns who plays dead. */
void ud_note_first_broadcast(void);

/* Declares a process gone, which may be this one, and spreads the news. */
void ud_bury(uint32_t process);
void ud_share_deaths(uint32_t to);

/* silence.c: eviction, under `undying run` only. */
bool ud_silence_open(void);
void ud_silence_close(void);
void ud_silence_tick(ud_time now);
void ud_silence_heard(uint32_t process);

/* agree.c. Call with the lock, which is let go meanwhile. `comm` is NULL for all processes that are
 * not gone, those that play dead too. On success `*flag` is the agreed one, and the first `*deaths`
 * entries of the log hold the agreed dead. Returns an error class. */
int ud_agree(struct ud_comm *comm, uint32_t *flag, uint32_t *deaths);
void ud_agreement_receive(const struct ud_header *header);

/* When a vote last came for an agreement that this process had already decided. */
ud_time ud_last_late_vote(void);

/* stall.c, without the lock: under `undying run`, ends the job if one of the MPI's own blocking
 * calls waits too long on a communicator with a dead rank. */
struct ud_guard {
    const char *call;
    const uint32_t *processes; /* those that the call waits for; NULL: the first `size` */
    uint32_t size;
    struct ud_group *narrowed;
    ud_time waited;
    LIST_ENTRY(ud_guard) all;
};
void ud_guard_begin(struct ud_guard *guard, const char *call, MPI_Comm comm);
/* For a call that involves only some members of the communicator. */
void ud_guard_narrow(struct ud_guard *guard, MPI_Group members);
void ud_guard_end(struct ud_guard *guard);

/* With the lock. */
void ud_guards_tick(ud_time elapsed);

#pragma GCC visibility pop

#endif
