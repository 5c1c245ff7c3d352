/* Probes, and partitioned messages, which are probed too. A plain preload wraps only the probes
 * that do not block. */
#include "src/pmpi/completion.h"
#include "src/pmpi/pass.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the MPIs' headers differ

struct probe {
    int source, tag;
    MPI_Comm comm;
    bool matches;
    MPI_Message *message;
    MPI_Status *status;
};

static int ask_mpi(const struct probe *probe, int *found)
{
    if (!probe->matches)
        return PMPI_Iprobe(probe->source, probe->tag, probe->comm, found, probe->status);
    MPI_Status own;
    MPI_Status *status = probe->status == MPI_STATUS_IGNORE ? &own : probe->status;
    int error = PMPI_Improbe(probe->source, probe->tag, probe->comm, found, probe->message, status);
    if (!error && *found && *probe->message != MPI_MESSAGE_NO_PROC)
        ud_watch(UD_MESSAGE_HANDLE, (uintptr_t)*probe->message, ud_party_of(probe->comm),
                 (struct ud_posting){UD_OPAQUE_MESSAGE, .peer = status->MPI_SOURCE,
                                     .announced = ud_may_be_announced(status)});
    return error;
}

/* A message that a rank sent before it died is still found. */
static int probe_until(const struct probe *probe, bool blocks, int *found)
{
    struct ud_outer_guard outer;
    ud_guard_begin(&outer, UD_MESSAGES, NULL);
    int error = MPI_SUCCESS;
    int obstacle = MPI_SUCCESS;
    for (uint32_t idle = 0;; ud_wait_on(&idle)) {
        obstacle = ud_obstacle_on(probe->comm, probe->source);
        if (obstacle)
            ud_take_in_remains();
        *found = false;
        if (!obstacle || !ud_obstacle_on(probe->comm, UD_NO_PEER))
            error = ask_mpi(probe, found);
        if (error || *found || obstacle || !blocks)
            break;
    }
    ud_guard_end(&outer);
    if (error || *found)
        return error;
    ud_tested_mpi_in_vain();
    return ud_raise(probe->comm, obstacle == UNDYING_ERR_PROC_FAILED_PENDING
                                     ? UNDYING_ERR_PROC_FAILED
                                     : obstacle);
}

int MPI_Probe(int source, int tag, MPI_Comm comm, MPI_Status *status)
{
    UD_BEGIN_CALL();
    return probe_until(&(struct probe){source, tag, comm, false, NULL, status}, true, &(int){0});
}

int MPI_Iprobe(int source, int tag, MPI_Comm comm, int *flag, MPI_Status *status)
{
    UD_BEGIN_CALL();
    ud_catch_up_mpi();
    return flag && ud_is_watching()
               ? probe_until(&(struct probe){source, tag, comm, false, NULL, status}, false, flag)
               : PMPI_Iprobe(source, tag, comm, flag, status);
}

int MPI_Mprobe(int source, int tag, MPI_Comm comm, MPI_Message *message, MPI_Status *status)
{
    UD_BEGIN_CALL();
    return probe_until(&(struct probe){source, tag, comm, true, message, status}, true, &(int){0});
}

int MPI_Improbe(int source, int tag, MPI_Comm comm, int *flag, MPI_Message *message,
                MPI_Status *status)
{
    UD_BEGIN_CALL();
    struct probe probe = {source, tag, comm, true, message, status};
    ud_catch_up_mpi();
    return flag && ud_is_watching() ? probe_until(&probe, false, flag)
                                    : PMPI_Improbe(source, tag, comm, flag, message, status);
}

#ifdef MPI_SESSION_NULL
#define PARTITIONED(name, Bytes)                                                                   \
    int MPI_##name(Bytes *buffer, /* NOLINT(bugprone-macro-parentheses) */                         \
                   int partitions, MPI_Count count, MPI_Datatype type, int peer, int tag,          \
                   MPI_Comm comm, MPI_Info info, MPI_Request *request)                             \
    {                                                                                              \
        UD_BEGIN_CALL();                                                                           \
        return ud_watch_request(                                                                   \
            PMPI_##name(buffer, partitions, count, type, peer, tag, comm, info, request), request, \
            comm, (struct ud_posting){UD_OPAQUE_MESSAGE, peer, .persistent = true});               \
    }

PARTITIONED(Psend_init, const void)
PARTITIONED(Precv_init, void)

int MPI_Parrived(MPI_Request request, int partition, int *flag)
{
    UD_BEGIN_CALL();
    const struct ud_watched *watched = ud_watched(UD_REQUEST_HANDLE, (uintptr_t)request);
    if (watched && watched->unstarted)
        return ud_raise_result(&request, true, MPI_STATUS_IGNORE);
    int error = PMPI_Parrived(request, partition, flag);
    if (!error && !*flag)
        ud_standing_of(request); /* which ends the job if the sender is dead */
    return error;
}
#endif

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
