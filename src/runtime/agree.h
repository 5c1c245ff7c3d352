/* Agreement among survivors, on a flag and on who is absent. */
#ifndef UNDYING_RUNTIME_AGREE_H
#define UNDYING_RUNTIME_AGREE_H

#include "src/runtime/comm.h"
#include "src/wire/wire.h"

#pragma GCC visibility push(hidden)

struct ud_decision {
    uint64_t id;
    uint32_t round, flag, view;
};

/* One agreement that this process is in. */
struct ud_ballot {
    LIST_ENTRY(ud_ballot) all;
    struct ud_runtime *runtime;
    const struct ud_group *group; /* NULL in the finale */
    struct ud_decision state;
    bool decided;
    uint32_t size, deaths, coordinator;
    ud_time repeat;
    bool *voted; /* by process, in the current view */
};

/* A rank that lacks a decision is still inside that agreement, so the latest ones are enough. */
enum { UD_REMEMBERED = 256 };

struct ud_agreements {
    struct ud_decision decisions[UD_REMEMBERED];
    uint32_t decision_count;
    LIST_HEAD(, ud_ballot) ballots;
    ud_time last_late_vote; /* when a vote last came for an agreement that was decided here */
};

/* `comm` is NULL for all processes that are not dead, those that play dead too. False if out of
 * memory. */
bool ud_ballot_open(struct ud_runtime *runtime, struct ud_ballot *ballot, struct ud_comm *comm,
                    uint32_t flag);

/* For ud_poll_until. True once the ballot is decided, or this process is evicted. */
bool ud_ballot_advance(void *context);

/* Returns how many entries of the log hold the agreed absent processes. */
uint32_t ud_ballot_close(struct ud_ballot *ballot);

void ud_agreement_receive(struct ud_runtime *runtime, const struct ud_header *header);

#pragma GCC visibility pop

#endif
