/* The collectives that stay the MPI's, in their three forms, under `undying run`. */
#include "src/pmpi/pass.h"

// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
// clang-format off

#define FORMS(PASS_BLOCKING, PASS_NONBLOCKING, PASS_INIT, name, started, c, parameters, arguments) \
    int MPI_##name##c parameters \
    { \
        UD_BEGIN_CALL(); \
        return PASS_BLOCKING(name##c, comm, UD_BARE arguments); \
    } \
    int MPI_##started##c(UD_BARE parameters, MPI_Request *request) \
    { \
        UD_BEGIN_CALL(); \
        return PASS_NONBLOCKING(started##c, comm, request, UD_BARE arguments, request); \
    } \
    UD_SINCE_ALMOST_4( \
    int MPI_##name##_init##c(UD_BARE parameters, MPI_Info info, MPI_Request *request) \
    { \
        UD_BEGIN_CALL(); \
        return PASS_INIT(comm, request, PMPI_##name##_init##c(UD_BARE arguments, info, request)); \
    })

#define WHOLE(...) FORMS(UD_PASS_BLOCKING, UD_PASS_NONBLOCKING, UD_PASS_INIT, __VA_ARGS__)

/* A rank's neighbours may all be alive, so a death elsewhere does not fail these. */
#define NEIGHBOURLY(...) \
    FORMS(PASS_AMONG_NEIGHBOURS, START_AMONG_NEIGHBOURS, INIT_AMONG_NEIGHBOURS, __VA_ARGS__)
#define INIT_AMONG_NEIGHBOURS(comm, request, call) UD_WATCH_INIT(comm, request, call, true)
#define PASS_AMONG_NEIGHBOURS(name, comm, ...) \
    UD_UNLESS_REVOKED(comm, UD_GUARDED(UD_BULK, ud_party_of(comm), PMPI_##name(__VA_ARGS__)))
#define START_AMONG_NEIGHBOURS(name, comm, request, ...) \
    UD_STARTED(comm, UD_NO_PEER, request, PMPI_##name(__VA_ARGS__))

#define SENDS(Count) const void *from, Count sent, MPI_Datatype sent_type
#define RECEIVES(Count) void *to, Count received, MPI_Datatype received_type
#define SENDS_V(Count, Index) \
    const void *from, const Count sent[], const Index sent_at[], MPI_Datatype sent_type
#define RECEIVES_V(Count, Index) \
    void *to, const Count received[], const Index received_at[], MPI_Datatype received_type
#define BOTH_W(Count, Index) \
    const void *from, const Count sent[], const Index sent_at[], const MPI_Datatype sent_type[], \
    void *to, const Count received[], const Index received_at[], const MPI_Datatype received_type[]
#define SEND from, sent, sent_type
#define RECEIVE to, received, received_type
#define SEND_V from, sent, sent_at, sent_type
#define RECEIVE_V to, received, received_at, received_type

#define EXCHANGE(Count) (SENDS(Count), RECEIVES(Count), MPI_Comm comm), (SEND, RECEIVE, comm)
#define ALLGATHER_V(Count, Index) \
    (SENDS(Count), RECEIVES_V(Count, Index), MPI_Comm comm), (SEND, RECEIVE_V, comm)
#define ALLTOALL_V(Count, Index) \
    (SENDS_V(Count, Index), RECEIVES_V(Count, Index), MPI_Comm comm), (SEND_V, RECEIVE_V, comm)
#define ALLTOALL_W(Count, Index) (BOTH_W(Count, Index), MPI_Comm comm), (SEND_V, RECEIVE_V, comm)
#define REDUCTION(Counts) \
    (const void *from, void *to, Counts count, MPI_Datatype type, MPI_Op op, MPI_Comm comm), \
    (from, to, count, type, op, comm)

#define COLLECTIVES(c, Count, Index) \
    WHOLE(Alltoall, Ialltoall, c, EXCHANGE(Count)) \
    WHOLE(Alltoallv, Ialltoallv, c, ALLTOALL_V(Count, Index)) \
    WHOLE(Alltoallw, Ialltoallw, c, ALLTOALL_W(Count, Index)) \
    WHOLE(Scan, Iscan, c, REDUCTION(Count)) \
    WHOLE(Exscan, Iexscan, c, REDUCTION(Count)) \
    WHOLE(Reduce_scatter, Ireduce_scatter, c, REDUCTION(const Count *)) \
    WHOLE(Reduce_scatter_block, Ireduce_scatter_block, c, REDUCTION(Count)) \
    NEIGHBOURLY(Neighbor_allgather, Ineighbor_allgather, c, EXCHANGE(Count)) \
    NEIGHBOURLY(Neighbor_allgatherv, Ineighbor_allgatherv, c, ALLGATHER_V(Count, Index)) \
    NEIGHBOURLY(Neighbor_alltoall, Ineighbor_alltoall, c, EXCHANGE(Count)) \
    NEIGHBOURLY(Neighbor_alltoallv, Ineighbor_alltoallv, c, ALLTOALL_V(Count, Index)) \
    NEIGHBOURLY(Neighbor_alltoallw, Ineighbor_alltoallw, c, ALLTOALL_W(Count, MPI_Aint))

COLLECTIVES(, int, int)
UD_SINCE_4_0(COLLECTIVES(_c, MPI_Count, MPI_Aint))

// clang-format on
// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
