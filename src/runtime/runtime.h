/* One process's runtime: its transports, its protocols, its thread, and what it knows of the other
 * processes. It knows no MPI handle and has no globals. Unless a function of this folder says
 * otherwise, its caller must hold the lock.
 *
 * The files call each other downward only:
 *
 *     thread, transfer, receipt    who drives the runtime: the library's thread, or the application
 *     progress            polling the transports, and waiting
 *     dispatch            which protocol a frame or a tick goes to
 *     broadcast, collectives, membership    the glue between each protocol and the transports
 *     comm, group, directory, post, window, lock
 */
#ifndef UNDYING_RUNTIME_RUNTIME_H
#define UNDYING_RUNTIME_RUNTIME_H

#include "src/runtime/broadcast.h"
#include "src/runtime/bundles.h"
#include "src/runtime/collectives.h"
#include "src/runtime/cuts.h"
#include "src/runtime/directory.h"
#include "src/runtime/lock.h"
#include "src/runtime/membership.h"
#include "src/runtime/thread.h"
#include "src/runtime/window.h"
#include "src/transport/clock.h"
#include "src/transport/link.h"
#include "src/transport/shm.h"

#pragma GCC visibility push(hidden)

/* What the runtime needs from the layers above it. All but `keep_mpi_moving` run under the lock,
 * on either thread. */
struct ud_hooks {
    /* Copy packed bytes out of and into a buffer that has a layout. */
    void (*gather)(const struct ud_transfer *transfer, uint64_t offset, void *to, size_t length);
    void (*scatter)(const struct ud_transfer *transfer, uint64_t offset, const void *from,
                    size_t length);
    void (*pack)(const void *layout, const void *start, uint64_t offset, void *to, size_t length);
    void (*unpack)(const void *layout, void *start, uint64_t offset, const void *from,
                   size_t length);
    /* The last user of a communicator has released it. */
    void (*free_comm)(struct ud_comm *comm);
    /* Membership is about to forget this revocation, so a communicator with that id that is not yet
     * in use has to remember it itself. */
    void (*revoke_unused)(uint64_t id);
    /* Called now and then by an application thread that waits here, so that the MPI's own traffic
     * does not starve. */
    void (*keep_mpi_moving)(void);
    /* This process has just learnt that it is evicted. */
    void (*evicted)(void);
    /* Ends the job, after the runtime has said why it cannot go on. Does not return. */
    void (*give_up)(void);
    /* This process has just learnt that another has died or is evicted. */
    void (*died)(uint32_t process);
    /* Takes the deaths that a supervisor has reported since the last call, and returns how many. */
    size_t (*reported_deaths)(uint32_t *processes, size_t capacity);
    /* Optional. Called at each tick with the time since the last one, which leaves out most of any
     * period in which the process was stopped. */
    void (*tick)(ud_time elapsed);
    /* Optional. Takes the frames of the kind UD_WAITING. */
    void (*waiting)(const struct ud_header *header);
    /* Optional, for diagnostics. Takes the frames that belong to no stream. */
    void (*stray)(const struct ud_frame *frame);
};

struct ud_runtime {
    struct ud_lock lock;
    /* Keep these two apart from plain bools, which a compiler might load together with them. */
    atomic_bool chores_due; /* the thread asks the application to tick */
    atomic_bool serving;    /* from the end of set-up until the job has drained */
    uint32_t self, size;
    uint32_t rivals; /* other processes for each core: if any, a waiting one yields at once */

    struct ud_shm *shm;   /* NULL without shared memory */
    struct ud_link *link; /* NULL if shared memory reaches all processes */

    /* These three point into the directory. */
    const uint16_t *mate_of;       /* by process: UD_NO_MATE for one that the link reaches */
    const uint32_t *mates;         /* the processes on this node */
    const struct ud_place *places; /* by process; without shared memory, each is a node */
    uint32_t mate_count;

    uint64_t arrivals;  /* changes whenever a frame has brought work */
    uint32_t next_ring; /* the mate whose ring is polled next without a reason */
    uint32_t openings;  /* calls of ud_make_room */
    ud_time last_tick, next_link_check;
    uint32_t starved_checks; /* in a row that have found the link short of something */
    ud_time flush_stalled;   /* since when no frame has left the link, or 0 */

    struct ud_deaths deaths;
    struct ud_member member;
    struct ud_broadcasts broadcasts;
    struct ud_collectives collectives;
    struct ud_bundles bundles;
    struct ud_comms comms;
    struct ud_membership membership;
    struct ud_directory directory;
    struct ud_window window;
    struct ud_cuts cuts;
    struct ud_thread thread;
    struct ud_hooks hooks;

    /* From the settings. */
    struct ud_wishes wishes;
    ud_time silence_limit, detection_delay;
    bool supervised; /* under `undying run`, where silent processes are evicted */
};

/* Needs no lock. */
static inline bool ud_runtime_is_serving(const struct ud_runtime *runtime)
{
    return atomic_load_explicit(&runtime->serving, memory_order_acquire);
}

/* How long the data protocols wait before they ask again: at first, and after many tries. */
static inline ud_time ud_least_patience(const struct ud_runtime *runtime)
{
    return (runtime->rivals ? 4 : 1) * UD_MILLISECOND;
}
#define UD_MOST_PATIENCE (100 * UD_MILLISECOND)

/* Really dead, or evicted. Never true of this process itself. */
static inline bool ud_is_known_dead(const struct ud_runtime *runtime, uint32_t process)
{
    return ud_dead_has(&runtime->member.dead, process);
}

/* Dead, or known to play dead. */
static inline bool ud_is_absent(const struct ud_runtime *runtime, uint32_t process)
{
    return ud_dead_has(runtime->member.absent, process);
}

static inline uint32_t ud_absent_count(const struct ud_runtime *runtime)
{
    return (uint32_t)runtime->member.absent->log.count;
}

#pragma GCC visibility pop

#endif
