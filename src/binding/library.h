/* The library's one process-wide variable: the runtime, and what ties it to the MPI. */
#ifndef UNDYING_BINDING_LIBRARY_H
#define UNDYING_BINDING_LIBRARY_H

#include <mpi.h>

#include "src/binding/arguments.h"
#include "src/binding/totals.h"
#include "src/launch/record.h"
#include "src/options/options.h"
#include "src/runtime/progress.h"
#include "src/runtime/say.h"
#include "src/transport/ofi.h"

#pragma GCC visibility push(hidden)

enum { UD_CACHED_COMMS = 64 };

typedef int ud_mpi_collective(enum ud_form form, const struct ud_arguments *arguments,
                              MPI_Info info, MPI_Request *request);

/* Versions of the MPI's calls that the library makes on a program's behalf. After a death they fail
 * or end the job, where the MPI's own would hang. */
struct ud_own_calls {
    int (*pass)(ud_mpi_collective *call, enum ud_form form, const struct ud_arguments *arguments,
                MPI_Info info, MPI_Request *request);
    __typeof__(PMPI_Comm_create_group) *Comm_create_group;
    __typeof__(PMPI_Start) *Start;
    __typeof__(PMPI_Wait) *Wait;
    __typeof__(PMPI_Test) *Test;
    __typeof__(PMPI_Request_free) *Request_free;
};
#define UD_OWN_CALL(name) (ud_library.watched ? ud_library.watched->name : PMPI_##name)

struct ud_library {
    struct ud_runtime runtime;

    /* Set-up has succeeded. Calls that the runtime is not serving then go to the MPI. */
    atomic_bool started;
    enum { UD_NOT_ENDING, UD_DRAINED, UD_LEFT_MPI } ending;
    struct ud_settings settings;
    struct ud_record *record;     /* NULL unless under `undying run` */
    const char *remark;           /* why the job is not served as usual */
    char reason[UD_MESSAGE_SIZE]; /* holds the remark, if that is no constant */
    _Atomic uint64_t passed;      /* calls that went to the MPI */

    MPI_Comm hidden; /* only with the link over the MPI */

    /* attribute.c */
    int keyval;
    _Atomic uint32_t adoptions;
    struct ud_attached *cached[UD_CACHED_COMMS]; /* by a hash of the handle */

    /* stats.c. Some figures are counted under the runtime's lock and some not, so they have their
     * own. */
    bool counts_calls; /* on all ranks, if any has asked for the stats */
    pthread_mutex_t counting;
    struct ud_totals totals;

    /* operations.c. A blocking call has been served since the last ud_catch_up_mpi. */
    atomic_bool has_outrun_mpi;

    /* request.c */
    struct undying_request *all_requests, *free_requests;

    /* What the interposer sets, before set-up. */
    bool interposed;   /* it will end the library before MPI_Finalize begins, if need be */
    bool one_caller;   /* MPI_THREAD_MULTIPLE was asked for by the library, not the application */
    bool mpi_has_ulfm; /* the MPI itself survives deaths, and `undying run` is not there */
    void (*on_requests_closed)(void);
    const struct ud_own_calls *watched; /* NULL unless under `undying run` */
};

extern struct ud_library ud_library;

static inline struct ud_runtime *ud_runtime(void)
{
    return &ud_library.runtime;
}

static inline bool ud_is_serving(void)
{
    return ud_runtime_is_serving(ud_runtime());
}

/* Take and release the runtime's lock. No other function of this header wants it held. */
static UD_INLINE void ud_enter(void)
{
    ud_runtime_enter(ud_runtime());
}

static UD_INLINE void ud_leave(void)
{
    ud_runtime_leave(ud_runtime());
}

/* Makes the MPI progress, and nothing else. */
static inline void ud_poke_mpi(void)
{
    PMPI_Iprobe((int)ud_runtime()->self, INT16_MAX, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
}

/* The MPI's own collectives take in the messages that were sent before them, and programs count on
 * one probe finding those afterwards. Served ones leave the MPI alone, so a probe does this first.
 */
static inline void ud_catch_up_mpi(void)
{
    enum { POLLS = 4 };
    if (!atomic_load_explicit(&ud_library.has_outrun_mpi, memory_order_relaxed))
        return;
    atomic_store_explicit(&ud_library.has_outrun_mpi, false, memory_order_relaxed);
    for (int i = 0; i < POLLS && ud_is_serving(); i++)
        ud_poke_mpi();
}

/* The program has listed, acknowledged, agreed or shrunk, and so has dealt with the deaths that
 * this process knows. `undying run` does not count such losses against the job. */
static inline void ud_note_recovery(void)
{
    ud_record_note_recovery(ud_library.record, ud_runtime()->deaths.dead_count);
}

/* setup.c. Collective over `comm`, which holds all processes. Returns an error class, the same on
 * all of them, after one has explained it. */
int ud_start_job(MPI_Comm comm);

/* Under `undying run`, claims the rank's record. Call it before the MPI's own MPI_Init. */
void ud_meet_supervisor(void);

/* Whether MPI_Init should ask for MPI_THREAD_MULTIPLE on the library's behalf. */
bool ud_wants_thread_multiple(void);

/* Before set-up: whether this is a copy from libundying.a, beside the interposer's under `undying
 * run`. A supervisor tells only one runtime's peers of a death, so the other's would wait. */
bool ud_is_second_runtime(void);

/* hooks.c. Gives the runtime the hooks that it cannot do without. */
void ud_install_hooks(struct ud_hooks *hooks);

/* finish.c. Drains the operations and waits for the other survivors to get here. False if
 * MPI_Finalize would now hang or abort. */
bool ud_drain_job(void);

/* The two halves of what follows: the first makes the last calls to the MPI. */
void ud_leave_mpi(void);
void ud_end_job(void);

/* Serves the others until all have called this, or one has died. */
void ud_meet_through_mpi(void);

/* Prints the stats, if the user wants them, of a process that has only passed broadcasts on since
 * the library was never set up. Counts anew from there. */
void ud_report_unstarted(uint32_t rank);

#pragma GCC visibility pop

#endif
