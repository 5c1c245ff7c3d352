/* Who is dead, how the news spreads, and how the survivors agree. */
#ifndef UNDYING_RUNTIME_MEMBERSHIP_H
#define UNDYING_RUNTIME_MEMBERSHIP_H

#include "src/runtime/comm.h"

#pragma GCC visibility push(hidden)

/* What this process knows of the others. The rest of the library only reads it.
 *
 * A process is "dead" if it has really died or has been evicted. It is "absent" if it is dead or
 * is known to play dead: broadcasts are planned without the absent. */
struct ud_deaths {
    bool plays_dead, evicted; /* this process itself, which the arrays leave out */
    bool *dead, *absent;      /* by process */
    uint32_t *log;            /* the absent, in the order in which this process learnt of them */
    uint32_t absent_count;
    _Atomic uint32_t dead_count; /* with this process, if it is evicted; may be read without lock */
    uint32_t dead_view;          /* the sum of the dead's marks */
};

enum { UD_PINGS_PER_LIMIT = 8 };

/* The times count only while this process runs, so that a suspended job evicts nobody. */
struct ud_silence {
    bool *answered;   /* by process, during a roll call */
    uint32_t *pulses; /* by mate, as last seen */
    uint32_t watched;
    ud_time awake, next_ping, heard;
    ud_time calling; /* since when; 0 outside a roll call */
};

struct ud_membership {
    bool *listed;     /* by process: plays dead; NULL once announced, or if nobody does */
    ud_time announce; /* when the listed become absent; 0 before the first broadcast */
    uint32_t next_mate, next_shared;
    bool job_ended; /* the survivors have agreed to end, so silence means nothing any more */
    struct ud_silence silence;
};

/* membership.c: what the dispatch calls. Opening and closing need no lock. `plays_dead` is by
 * process, is taken over, and is NULL if nobody does. */
bool ud_membership_open(struct ud_runtime *runtime, bool *plays_dead);
void ud_membership_close(struct ud_runtime *runtime);
void ud_membership_tick(struct ud_runtime *runtime, ud_time now, ud_time elapsed);
void ud_membership_receive(struct ud_runtime *runtime, const struct ud_header *header);

/* silence.c: eviction, under `undying run` only. */
bool ud_silence_open(struct ud_runtime *runtime);
void ud_silence_close(struct ud_silence *silence);
void ud_silence_tick(struct ud_runtime *runtime, ud_time elapsed);
void ud_silence_heard(struct ud_silence *silence, uint32_t process);

/* deaths.c. Declares a process dead, which may be this one, and spreads the news. */
void ud_bury(struct ud_runtime *runtime, uint32_t process);
void ud_mark_absent(struct ud_runtime *runtime, uint32_t process);
void ud_tell_of_death(struct ud_runtime *runtime, uint32_t to, uint32_t dead);
void ud_share_deaths(struct ud_runtime *runtime, uint32_t to);

/* Starts the delay after which this process learns who plays dead. */
void ud_note_first_broadcast(struct ud_runtime *runtime);

#pragma GCC visibility pop

#endif
