/* The collectives as MPI calls: one description of each, from which
 * both the interposer's wrappers and the C API are made. */
#ifndef UNDYING_BINDING_ARGUMENTS_H
#define UNDYING_BINDING_ARGUMENTS_H

#include <mpi.h>

#include "src/base/base.h"
#include "src/plan/operation.h"

enum ud_form { UD_BLOCKING, UD_NONBLOCKING, UD_PERSISTENT };

struct ud_side {
    const void *buffer;
    MPI_Count count;
    MPI_Datatype type;
};

struct ud_arguments {
    enum ud_operation operation;
    struct ud_side send, receive;
    MPI_Comm comm;
    int root;
    MPI_Op op;
    bool uneven; /* the buffer with everybody's parts has these arrays instead of a count */
    bool wide;   /* they hold MPI_Count and MPI_Aint, not int */
    const void *counts, *displacements;
};

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)

#define UD_SENDS(Count) const void *sendbuf, Count sendcount, MPI_Datatype sendtype
#define UD_RECEIVES(Count) void *recvbuf, Count recvcount, MPI_Datatype recvtype
#define UD_RECEIVES_V(Count, Index) \
    void *recvbuf, const Count recvcounts[], const Index displs[], MPI_Datatype recvtype
#define UD_REDUCES(Count) \
    const void *sendbuf, void *recvbuf, Count count, MPI_Datatype datatype, MPI_Op op

#define UD_SEND_SIDE {sendbuf, sendcount, sendtype}
#define UD_RECEIVE_SIDE {recvbuf, recvcount, recvtype}
#define UD_BOTH_SIDES {sendbuf, count, datatype}, {recvbuf, count, datatype}
#define UD_UNEVEN(array) \
    .uneven = true, .wide = sizeof *array > sizeof(int), .counts = array, .displacements = displs

/* X(Name, Iname, name, (parameters), (their names), (a struct ud_arguments)). The first three are
 * the blocking form, the nonblocking one, and the C API's word. */
#define UD_BARRIER_CALL(X) \
    X(Barrier, Ibarrier, barrier, (MPI_Comm comm), (comm), (UD_BARRIER, .comm = comm))

#define UD_COUNTED_CALLS(X, Count, Index) \
    X(Bcast, Ibcast, bcast, \
      (void *buffer, Count count, MPI_Datatype type, int root, MPI_Comm comm), \
      (buffer, count, type, root, comm), \
      (UD_BCAST, {buffer, count, type}, .comm = comm, .root = root)) \
    X(Reduce, Ireduce, reduce, (UD_REDUCES(Count), int root, MPI_Comm comm), \
      (sendbuf, recvbuf, count, datatype, op, root, comm), \
      (UD_REDUCE, UD_BOTH_SIDES, comm, root, .op = op)) \
    X(Allreduce, Iallreduce, allreduce, (UD_REDUCES(Count), MPI_Comm comm), \
      (sendbuf, recvbuf, count, datatype, op, comm), \
      (UD_ALLREDUCE, UD_BOTH_SIDES, comm, .op = op)) \
    X(Allgather, Iallgather, allgather, (UD_SENDS(Count), UD_RECEIVES(Count), MPI_Comm comm), \
      (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, comm), \
      (UD_ALLGATHER, UD_SEND_SIDE, UD_RECEIVE_SIDE, .comm = comm)) \
    X(Allgatherv, Iallgatherv, allgatherv, \
      (UD_SENDS(Count), UD_RECEIVES_V(Count, Index), MPI_Comm comm), \
      (sendbuf, sendcount, sendtype, recvbuf, recvcounts, displs, recvtype, comm), \
      (UD_ALLGATHER, UD_SEND_SIDE, {recvbuf, 0, recvtype}, comm, UD_UNEVEN(recvcounts))) \
    X(Gather, Igather, gather, (UD_SENDS(Count), UD_RECEIVES(Count), int root, MPI_Comm comm), \
      (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root, comm), \
      (UD_GATHER, UD_SEND_SIDE, UD_RECEIVE_SIDE, comm, .root = root)) \
    X(Gatherv, Igatherv, gatherv, \
      (UD_SENDS(Count), UD_RECEIVES_V(Count, Index), int root, MPI_Comm comm), \
      (sendbuf, sendcount, sendtype, recvbuf, recvcounts, displs, recvtype, root, comm), \
      (UD_GATHER, UD_SEND_SIDE, {recvbuf, 0, recvtype}, comm, root, UD_UNEVEN(recvcounts))) \
    X(Scatter, Iscatter, scatter, (UD_SENDS(Count), UD_RECEIVES(Count), int root, MPI_Comm comm), \
      (sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root, comm), \
      (UD_SCATTER, UD_SEND_SIDE, UD_RECEIVE_SIDE, comm, .root = root)) \
    X(Scatterv, Iscatterv, scatterv, \
      (const void *sendbuf, const Count sendcounts[], const Index displs[], MPI_Datatype sendtype, \
       UD_RECEIVES(Count), int root, MPI_Comm comm), \
      (sendbuf, sendcounts, displs, sendtype, recvbuf, recvcount, recvtype, root, comm), \
      (UD_SCATTER, {sendbuf, 0, sendtype}, UD_RECEIVE_SIDE, comm, root, UD_UNEVEN(sendcounts)))

// NOLINTEND(bugprone-macro-parentheses)
// clang-format on

#define UD_BARE(...) __VA_ARGS__

static inline MPI_Count ud_count_at(const struct ud_arguments *arguments, uint32_t rank)
{
    return arguments->wide ? ((const MPI_Count *)arguments->counts)[rank]
                           : ((const int *)arguments->counts)[rank];
}

static inline MPI_Aint ud_displacement_at(const struct ud_arguments *arguments, uint32_t rank)
{
    return arguments->wide ? ((const MPI_Aint *)arguments->displacements)[rank]
                           : ((const int *)arguments->displacements)[rank];
}

#endif
