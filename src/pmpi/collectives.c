/* The MPI's own blocking collectives. Under `undying run` a guard watches each, since it would wait
 * for a dead rank for ever. The constructors among them also give their communicator its id. */
#include "src/pmpi/stall.h"
#include "src/pmpi/wrappers.h"

#define GUARDED(name, before, afterwards, parameters, arguments)                                   \
    int MPI_##name parameters                                                                      \
    {                                                                                              \
        struct ud_guard guard;                                                                     \
        guard.call = NULL;                                                                         \
        if (ud_library.record)                                                                     \
            ud_guard_begin(&guard, "MPI_" #name, comm);                                            \
        before;                                                                                    \
        int error = PMPI_##name arguments;                                                         \
        afterwards;                                                                                \
        if (guard.call)                                                                            \
            ud_guard_end(&guard);                                                                  \
        return error;                                                                              \
    }

#define COLLECTIVE(name, parameters, arguments)                                                    \
    GUARDED(name, (void)0, (void)0, parameters, arguments)
#define CONSTRUCTOR(name, parameters, arguments)                                                   \
    GUARDED(name, (void)0, ud_comm_adopt(error ? MPI_COMM_NULL : *made), parameters, arguments)

/* A duplicate gets its id from the attribute's copy callback, which runs within even a nonblocking
 * call. Another attribute's callback may duplicate something else meanwhile. */
#define DUPLICATOR(name, parameters, arguments)                                                    \
    GUARDED(name, MPI_Comm outer = ud_expect_duplicate(comm), ud_expect_duplicate(outer),          \
            parameters, arguments)

// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
// clang-format off

/* Those that move data, which MPI 4 has with large counts too. */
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

#define EXCHANGE(name, Count) \
    COLLECTIVE(name, (SENDS(Count), RECEIVES(Count), MPI_Comm comm), (SEND, RECEIVE, comm))
#define ROOTED(name, Count) \
    COLLECTIVE(name, (SENDS(Count), RECEIVES(Count), int root, MPI_Comm comm), \
               (SEND, RECEIVE, root, comm))
#define ALLGATHER_V(name, Count, Index) \
    COLLECTIVE(name, (SENDS(Count), RECEIVES_V(Count, Index), MPI_Comm comm), \
               (SEND, RECEIVE_V, comm))
#define ALLTOALL_V(name, Count, Index) \
    COLLECTIVE(name, (SENDS_V(Count, Index), RECEIVES_V(Count, Index), MPI_Comm comm), \
               (SEND_V, RECEIVE_V, comm))
#define ALLTOALL_W(name, Count, Index) \
    COLLECTIVE(name, (BOTH_W(Count, Index), MPI_Comm comm), (SEND_V, RECEIVE_V, comm))
#define REDUCTION(name, Counts) \
    COLLECTIVE(name, (const void *from, void *to, Counts count, MPI_Datatype type, MPI_Op op, \
                      MPI_Comm comm), (from, to, count, type, op, comm))

#define MOVERS(c, Count, Index) \
    EXCHANGE(Allgather##c, Count) \
    EXCHANGE(Alltoall##c, Count) \
    EXCHANGE(Neighbor_allgather##c, Count) \
    EXCHANGE(Neighbor_alltoall##c, Count) \
    ROOTED(Gather##c, Count) \
    ROOTED(Scatter##c, Count) \
    ALLGATHER_V(Allgatherv##c, Count, Index) \
    ALLGATHER_V(Neighbor_allgatherv##c, Count, Index) \
    ALLTOALL_V(Alltoallv##c, Count, Index) \
    ALLTOALL_V(Neighbor_alltoallv##c, Count, Index) \
    ALLTOALL_W(Alltoallw##c, Count, Index) \
    ALLTOALL_W(Neighbor_alltoallw##c, Count, MPI_Aint) \
    REDUCTION(Allreduce##c, Count) \
    REDUCTION(Scan##c, Count) \
    REDUCTION(Exscan##c, Count) \
    REDUCTION(Reduce_scatter_block##c, Count) \
    REDUCTION(Reduce_scatter##c, const Count *) \
    COLLECTIVE(Reduce##c, (const void *from, void *to, Count count, MPI_Datatype type, MPI_Op op, \
                           int root, MPI_Comm comm), (from, to, count, type, op, root, comm)) \
    COLLECTIVE(Gatherv##c, (SENDS(Count), RECEIVES_V(Count, Index), int root, MPI_Comm comm), \
               (SEND, RECEIVE_V, root, comm)) \
    COLLECTIVE(Scatterv##c, (SENDS_V(Count, Index), RECEIVES(Count), int root, MPI_Comm comm), \
               (SEND_V, RECEIVE, root, comm))

MOVERS(, int, int)
#if MPI_VERSION >= 4
MOVERS(_c, MPI_Count, MPI_Aint)
#endif

COLLECTIVE(Barrier, (MPI_Comm comm), (comm))

DUPLICATOR(Comm_dup, (MPI_Comm comm, MPI_Comm *made), (comm, made))
DUPLICATOR(Comm_dup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *made), (comm, info, made))
DUPLICATOR(Comm_idup, (MPI_Comm comm, MPI_Comm *made, MPI_Request *request), (comm, made, request))
#ifdef MPI_SESSION_NULL
DUPLICATOR(Comm_idup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *made, MPI_Request *request),
           (comm, info, made, request))
#endif

CONSTRUCTOR(Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm *made), (comm, group, made))
GUARDED(Comm_create_group, ud_guard_narrow(&guard, group),
        ud_comm_adopt(error ? MPI_COMM_NULL : *made),
        (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made), (comm, group, tag, made))
CONSTRUCTOR(Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm *made),
            (comm, color, key, made))
CONSTRUCTOR(Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made),
            (comm, type, key, info, made))
CONSTRUCTOR(Intercomm_merge, (MPI_Comm comm, int high, MPI_Comm *made), (comm, high, made))
CONSTRUCTOR(Cart_create, (MPI_Comm comm, int count, const int sizes[], const int periods[],
                          int reorder, MPI_Comm *made), (comm, count, sizes, periods, reorder, made))
CONSTRUCTOR(Cart_sub, (MPI_Comm comm, const int kept[], MPI_Comm *made), (comm, kept, made))
CONSTRUCTOR(Graph_create, (MPI_Comm comm, int count, const int ends[], const int edges[],
                           int reorder, MPI_Comm *made), (comm, count, ends, edges, reorder, made))
CONSTRUCTOR(Dist_graph_create,
            (MPI_Comm comm, int count, const int sources[], const int degrees[],
             const int targets[], const int weights[], MPI_Info info, int reorder, MPI_Comm *made),
            (comm, count, sources, degrees, targets, weights, info, reorder, made))
CONSTRUCTOR(Dist_graph_create_adjacent,
            (MPI_Comm comm, int ins, const int sources[], const int in_weights[], int outs,
             const int targets[], const int out_weights[], MPI_Info info, int reorder,
             MPI_Comm *made),
            (comm, ins, sources, in_weights, outs, targets, out_weights, info, reorder, made))

// clang-format on
// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
