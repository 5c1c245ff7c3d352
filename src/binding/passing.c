/* The C API's calls that the library does not serve, as calls of the MPI's own. */
#include <stdlib.h>

#include "src/binding/api.h"

#if MPI_VERSION >= 4
#define WIDE(name) name##_c
typedef MPI_Count mpi_count;
#else
#define WIDE(name) name
typedef int mpi_count;
#endif

/* Open MPI 5 has MPI 4's persistent collectives, and its sessions, but calls itself 3.1. */
#ifdef MPI_SESSION_NULL
enum { HAS_PERSISTENT = true };
#define PERSISTENT(name, ...) name(__VA_ARGS__)
#else
enum { HAS_PERSISTENT = false };
#define PERSISTENT(name, ...) ((void)info, MPI_ERR_INTERN)
#endif

#define FORMS(blocking, nonblocking, persistent, ...)                                              \
    (form == UD_BLOCKING      ? blocking(__VA_ARGS__)                                              \
     : form == UD_NONBLOCKING ? nonblocking(__VA_ARGS__, request)                                  \
                              : PERSISTENT(persistent, __VA_ARGS__, info, request))
#define CALL(name, iname, ...)                                                                     \
    FORMS(WIDE(PMPI_##name), WIDE(PMPI_##iname), WIDE(PMPI_##name##_init), __VA_ARGS__, a->comm)
#define SEND (void *)a->send.buffer, (mpi_count)a->send.count, a->send.type
#define RECEIVE (void *)a->receive.buffer, (mpi_count)a->receive.count, a->receive.type
#define ALL(side) (void *)a->side.buffer, a->counts, a->displacements, a->side.type

static int call_mpi(enum ud_form form, const struct ud_arguments *a, MPI_Info info,
                    MPI_Request *request)
{
    switch (a->operation) {
    case UD_BCAST:
        return CALL(Bcast, Ibcast, SEND, a->root);
    case UD_BARRIER:
        return FORMS(PMPI_Barrier, PMPI_Ibarrier, PMPI_Barrier_init, a->comm);
    case UD_REDUCE:
        return CALL(Reduce, Ireduce, a->send.buffer, RECEIVE, a->op, a->root);
    case UD_ALLREDUCE:
        return CALL(Allreduce, Iallreduce, a->send.buffer, RECEIVE, a->op);
    case UD_ALLGATHER:
        return a->uneven ? CALL(Allgatherv, Iallgatherv, SEND, ALL(receive))
                         : CALL(Allgather, Iallgather, SEND, RECEIVE);
    case UD_GATHER:
        return a->uneven ? CALL(Gatherv, Igatherv, SEND, ALL(receive), a->root)
                         : CALL(Gather, Igather, SEND, RECEIVE, a->root);
    default:
        return a->uneven ? CALL(Scatterv, Iscatterv, ALL(send), RECEIVE, a->root)
                         : CALL(Scatter, Iscatter, SEND, RECEIVE, a->root);
    }
}

static int call(enum ud_form form, const struct ud_arguments *arguments, MPI_Info info,
                MPI_Request *request)
{
    return ud_library.watched ? ud_library.watched->pass(call_mpi, form, arguments, info, request)
                              : call_mpi(form, arguments, info, request);
}

/* How many entries of the arrays count on this rank. */
static uint32_t entries_in_arrays(const struct ud_arguments *arguments)
{
    int inter = 0;
    int rank = 0;
    int size = 0;
    PMPI_Comm_test_inter(arguments->comm, &inter);
    PMPI_Comm_rank(arguments->comm, &rank);
    (inter ? PMPI_Comm_remote_size : PMPI_Comm_size)(arguments->comm, &size);
    return arguments->operation == UD_ALLGATHER || arguments->root == (inter ? MPI_ROOT : rank)
               ? (uint32_t)size
               : 0;
}

/* An MPI without large counts wants the arrays as int, for as long as the request lives. Returns an
 * error class. */
static int narrow(const struct ud_arguments *arguments, int **arrays, uint32_t *entries)
{
    if (arguments->send.count != (mpi_count)arguments->send.count ||
        arguments->receive.count != (mpi_count)arguments->receive.count)
        return MPI_ERR_COUNT;
    if (sizeof(mpi_count) == sizeof(MPI_Count) || !arguments->counts || !arguments->displacements)
        return MPI_SUCCESS;
    *entries = entries_in_arrays(arguments);
    if (!(*arrays = calloc(2 * (size_t)*entries + 1, sizeof(int))))
        return MPI_ERR_NO_MEM;
    for (uint32_t i = 0; i < *entries; i++)
        if (__builtin_add_overflow(ud_count_at(arguments, i), 0, &(*arrays)[i]) ||
            __builtin_add_overflow(ud_displacement_at(arguments, i), 0, &(*arrays)[*entries + i]))
            return MPI_ERR_COUNT;
    return MPI_SUCCESS;
}

int ud_pass_to_mpi(enum ud_form form, const struct ud_arguments *arguments, MPI_Info info,
                   undying_request *made)
{
    int *arrays = NULL;
    uint32_t entries = 0;
    int error = narrow(arguments, &arrays, &entries);
    undying_request request =
        error || form == UD_BLOCKING ? NULL : ud_passed_request(form == UD_PERSISTENT);
    if (error || (form != UD_BLOCKING && !request)) {
        free(arrays);
        return ud_raise(arguments->comm, error ? error : MPI_ERR_NO_MEM);
    }
    ud_count_passed();
    struct ud_arguments narrowed = *arguments;
    if (arrays) {
        narrowed.counts = arrays;
        narrowed.displacements = arrays + entries;
    }
    if (form == UD_PERSISTENT && !HAS_PERSISTENT)
        error = ud_keep_arguments(&narrowed, &request->kept);
    else
        error = call(form, &narrowed, info, request ? &request->passed : NULL);
    if (!request) {
        free(arrays);
        return error;
    }
    request->arrays = arrays;
    request->active = form == UD_NONBLOCKING;
    *made = request;
    if (error)
        ud_recycle(request);
    return error;
}

int ud_start_passed(undying_request request)
{
    return request->kept ? call(UD_NONBLOCKING, request->kept, MPI_INFO_NULL, &request->passed)
                         : UD_OWN_CALL(Start)(&request->passed);
}
