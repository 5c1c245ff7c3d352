/* The glue between src/collective and the communicators and transports. */
#ifndef UNDYING_RUNTIME_COLLECTIVES_H
#define UNDYING_RUNTIME_COLLECTIVES_H

#include "src/collective/collective.h"
#include "src/runtime/comm.h"

#pragma GCC visibility push(hidden)

struct ud_comm_lane {
    struct ud_lane lane;
    struct ud_comm *comm;
    struct ud_crew *crew;
    LIST_ENTRY(ud_comm_lane) siblings;
};

struct ud_collectives {
    struct ud_collective collective;
    struct ud_collective_host host;
    LIST_HEAD(, ud_crew) crews; /* those with lanes */
    bool some_play_dead;
    uint64_t served;
};

/* Opening and closing need no lock. `window` is the setting of that name. */
bool ud_collectives_open(struct ud_runtime *runtime, uint64_t window, bool some_play_dead);
void ud_collectives_close(struct ud_runtime *runtime);

void ud_collectives_receive(struct ud_runtime *runtime, const struct ud_frame *frame);

/* Lists at most `capacity` mates whose rings the operations wait on. Returns their number. */
int ud_collectives_sources(const struct ud_runtime *runtime, uint16_t *mates, int capacity);

/* After deaths, and after this process's eviction. */
void ud_collectives_replan(struct ud_runtime *runtime);

/* NULL if out of memory. The lane keeps the communicator, and frees itself once it has closed. */
struct ud_lane *ud_open_lane(struct ud_runtime *runtime, struct ud_comm *comm, uint32_t number);

/* For the lanes that a communicator has at most once. */
static inline struct ud_lane *ud_lane_of(struct ud_runtime *runtime, struct ud_comm *comm,
                                         uint32_t number)
{
    struct ud_lane **lane = &comm->own_lanes[number];
    return *lane ? *lane : (*lane = ud_open_lane(runtime, comm, number));
}

/* The application has freed the communicator. */
void ud_collectives_end(struct ud_comm *comm);

/* Fails all of the communicator's operations but its agreements. */
void ud_collectives_revoke(struct ud_comm *comm);

/* How many entries of a log of the dead it takes to hold `members` members of the group. */
size_t ud_log_length_for(const struct ud_group *group, const uint32_t *log, size_t length,
                         uint32_t members);

#pragma GCC visibility pop

#endif
