/* The process's one runtime: its transports, its engine, its thread, and what it knows of the
 * others. Unless a function says otherwise, it wants the lock held. */
#ifndef UNDYING_RUNTIME_JOB_H
#define UNDYING_RUNTIME_JOB_H

#include <mpi.h>

#include "src/engine/engine.h"
#include "src/options/options.h"
#include "src/runtime/lock.h"
#include "src/runtime/record.h"
#include "src/topology/topology.h"
#include "src/transport/clock.h"
#include "src/transport/shm.h"

#pragma GCC visibility push(hidden)

enum ud_phase {
    UD_UNSTARTED,
    UD_SERVING,
    UD_PASSING, /* every broadcast goes to the MPI */
};

struct ud_job {
    struct ud_lock lock;
    atomic_bool chores_due; /* not beside plain flags, which a compiler may load as one word */
    _Atomic int phase;
    bool plays_dead, evicted;
    uint32_t rivals; /* other processes for each core: if any, a waiting one yields at once */
    bool threaded;
    bool one_caller; /* MPI_THREAD_MULTIPLE was asked for by the library, not the application */
    uint32_t self, size;

    struct ud_shm *shm;
    uint16_t *mate_of; /* by process: UD_NO_MATE for one that the link reaches */
    uint32_t *mates;   /* the processes on this node */
    uint32_t mate_count;
    struct ud_place *places; /* by process; without shared memory, each is a node */
    struct ud_machine machine;
    struct ud_link *link;
    struct ud_ofi_address *addresses;
    MPI_Comm hidden;    /* only with the link over the MPI */
    const char *remark; /* why the job is not served as usual */

    struct ud_engine engine;
    uint64_t arrivals;
    uint64_t served;
    _Atomic uint64_t passed;

    void (*on_stray)(const struct ud_frame *frame); /* for diagnostics: frames of no stream */

    struct ud_settings settings;
    struct ud_record *record; /* NULL unless under `undying run` */
};

extern struct ud_job ud_job;

static inline bool ud_is_serving(void)
{
    return atomic_load_explicit(&ud_job.phase, memory_order_acquire) == UD_SERVING;
}

/* setup.c, without the lock. Collective over `comm`, which holds all processes. Returns an error
 * class, the same on all of them, after one has explained it. */
int ud_start_job(MPI_Comm comm);

/* Whether MPI_Init should ask for MPI_THREAD_MULTIPLE on the library's behalf. */
bool ud_wants_thread_multiple(void);

/* consent.c. Collective: true if all ranks have the same settings and no `complaint`. Otherwise one
 * rank says what is wrong. */
bool ud_consent(MPI_Comm comm, const struct ud_settings *settings, const char *complaint);

/* window.c */
size_t ud_window_size(uint64_t window);
bool ud_window_open(uint64_t window, void *memory);
void ud_window_close(void);

/* finish.c, without the lock. Drains the broadcasts and waits for the other survivors to get here.
 * False if MPI_Finalize would now hang or abort. */
bool ud_drain_job(void);

/* The two halves of what follows: the first makes the last calls to the MPI. */
void ud_leave_mpi(void);
void ud_end_job(void);
void ud_release_transports(bool deaths);

/* Serves the others until all have called this, or one has died. */
void ud_meet_through_mpi(void);

/* progress.c */
void ud_post(uint32_t to, const struct ud_frame *frame);
void ud_post_news(uint32_t to, struct ud_header header);
void ud_dispatch(const struct ud_frame *frame);
void ud_progress(void);
void ud_do_chores(void);

/* Polls the link, whose frames only leave while it is polled. True once the application may go:
 * when they have left, or their peers are so slow that the thread takes over. */
bool ud_flush(void);

/* One pass over everything, for whoever has no particular request to drive. */
void ud_poll_all(void);

/* Without the lock: between two polls that found nothing. `idle` counts them, from 0. The
 * first is for an application that may have other work, the second for one that is blocked. */
void ud_give_way(uint32_t *idle);
void ud_relax(uint32_t *idle);

/* Takes the lock, and polls until `done`, which runs under it. */
void ud_poll_until(bool (*done)(void *context), void *context);

static inline void ud_enter(void)
{
    ud_lock_enter(&ud_job.lock);
    if (atomic_load_explicit(&ud_job.chores_due, memory_order_relaxed))
        ud_do_chores();
}

static inline void ud_leave(void)
{
    ud_lock_leave(&ud_job.lock);
}

/* thread.c, without the lock. */
bool ud_thread_start(void);
void ud_thread_release(void);
void ud_thread_wake(void);
void ud_thread_stop(void);

/* Prints one line to stderr, to explain a failure. Needs no lock. */
void ud_say(const char *format, ...) __attribute__((format(printf, 1, 2)));

#pragma GCC visibility pop

#endif
