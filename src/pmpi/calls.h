/* The MPI calls that the interposer takes over. libundying_pmpi.so defines each as a jump to its
 * wrapper, which libundying.so exports as undying_MPI_<name>. */
#ifndef UNDYING_PMPI_CALLS_H
#define UNDYING_PMPI_CALLS_H

#include <mpi.h>

#define UD_WRAPPER_PREFIX "undying_"

// clang-format off

#define UD_CALLS_WITH_COUNTS(X, c) \
    X(Bcast##c) X(Ibcast##c) X(Bcast_init##c) \
    X(Gather##c) X(Gatherv##c) X(Scatter##c) X(Scatterv##c) X(Allgather##c) X(Allgatherv##c) \
    X(Alltoall##c) X(Alltoallv##c) X(Alltoallw##c) \
    X(Neighbor_allgather##c) X(Neighbor_allgatherv##c) \
    X(Neighbor_alltoall##c) X(Neighbor_alltoallv##c) X(Neighbor_alltoallw##c) \
    X(Reduce##c) X(Allreduce##c) X(Reduce_scatter##c) X(Reduce_scatter_block##c) \
    X(Scan##c) X(Exscan##c)

#if MPI_VERSION >= 4
#define UD_CALLS_OF_4_0(X) UD_CALLS_WITH_COUNTS(X, _c)
#else
#define UD_CALLS_OF_4_0(X)
#endif

#define UD_HAS_MPI_4_1 (MPI_VERSION * 10 + MPI_SUBVERSION >= 41)
#if UD_HAS_MPI_4_1
#define UD_CALLS_OF_4_1(X) \
    X(Request_get_status_all) X(Request_get_status_any) X(Request_get_status_some)
#else
#define UD_CALLS_OF_4_1(X)
#endif

/* Open MPI 5 has these, but not all of MPI 4. */
#ifdef MPI_SESSION_NULL
#define UD_CALLS_OF_ALMOST_4(X) X(Session_finalize) X(Comm_idup_with_info)
#else
#define UD_CALLS_OF_ALMOST_4(X)
#endif

#define UD_CALLS(X) \
    X(Init) X(Init_thread) X(Query_thread) X(Finalize) X(Finalized) X(Abort) \
    X(Comm_set_attr) X(Attr_put) \
    X(Start) X(Startall) X(Request_free) X(Request_get_status) \
    X(Wait) X(Waitall) X(Waitany) X(Waitsome) X(Test) X(Testall) X(Testany) X(Testsome) \
    X(Barrier) X(Comm_dup) X(Comm_dup_with_info) X(Comm_create) X(Comm_create_group) \
    X(Comm_split) X(Comm_split_type) X(Intercomm_merge) X(Cart_create) X(Cart_sub) \
    X(Comm_idup) X(Graph_create) X(Dist_graph_create) X(Dist_graph_create_adjacent) \
    UD_CALLS_WITH_COUNTS(X, ) UD_CALLS_OF_4_0(X) UD_CALLS_OF_4_1(X) UD_CALLS_OF_ALMOST_4(X)

/* Fortran's attributes are integers, so its bindings set them through calls of the MPI's own. Only
 * those bindings are redirected, to undying_MPI_fortran_<name>. */
#define UD_FORTRAN_PREFIX UD_WRAPPER_PREFIX "MPI_fortran_"
#if defined OPEN_MPI
#define UD_FORTRAN_CALLS(X) X(ompi_attr_set_aint) X(ompi_attr_set_fint)
#elif defined MPICH_VERSION
#define UD_FORTRAN_CALLS(X) X(MPII_Comm_set_attr)
#else
#define UD_FORTRAN_CALLS(X)
#endif

// clang-format on

#endif
