/* The MPI calls that the interposer takes over. libundying_pmpi.so defines MPI_<name> and
 * PMPI_<name> as a jump to the wrapper, which libundying.so exports as undying_MPI_<name>. */
#ifndef UNDYING_PMPI_CALLS_H
#define UNDYING_PMPI_CALLS_H

#include <mpi.h>

#define UD_WRAPPER_PREFIX "undying_"

// clang-format off

#if MPI_VERSION >= 4
#define UD_SINCE_4_0(...) __VA_ARGS__
#else
#define UD_SINCE_4_0(...)
#endif

#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
#define UD_SINCE_4_1(...) __VA_ARGS__
#else
#define UD_SINCE_4_1(...)
#endif

/* Open MPI 5 has most of MPI 4, but not its large counts. */
#ifdef MPI_SESSION_NULL
#define UD_SINCE_ALMOST_4(...) __VA_ARGS__
#else
#define UD_SINCE_ALMOST_4(...)
#endif

/* Open MPI 4 has the persistent collectives as an extension. */
#if defined OPEN_MPI && !defined MPI_SESSION_NULL
#include <mpi-ext.h>
#endif
#if defined OMPI_HAVE_MPI_EXT_PCOLLREQ && !defined MPI_SESSION_NULL
#define UD_IF_INITS_ARE_EXTENSIONS(...) __VA_ARGS__
#else
#define UD_IF_INITS_ARE_EXTENSIONS(...)
#endif

/* A call with int and with large counts; and a collective in all its forms. */
#define UD_COUNTED(X, name) X(name) UD_SINCE_4_0(X(name##_c))
#define UD_FORMS(X, blocking, nonblocking) \
    UD_COUNTED(X, blocking) UD_COUNTED(X, nonblocking) \
    UD_SINCE_ALMOST_4(UD_COUNTED(X, blocking##_init))

#define UD_SERVED_COLLECTIVES(X) \
    X(Barrier) X(Ibarrier) UD_SINCE_ALMOST_4(X(Barrier_init)) \
    UD_FORMS(X, Reduce, Ireduce) UD_FORMS(X, Allreduce, Iallreduce) \
    UD_FORMS(X, Gather, Igather) UD_FORMS(X, Gatherv, Igatherv) \
    UD_FORMS(X, Scatter, Iscatter) UD_FORMS(X, Scatterv, Iscatterv) \
    UD_FORMS(X, Allgather, Iallgather) UD_FORMS(X, Allgatherv, Iallgatherv) \
    UD_FORMS(X, Bcast, Ibcast)

#define UD_CALLS(X) \
    UD_SERVED_COLLECTIVES(X) \
    X(Init) X(Init_thread) X(Query_thread) X(Finalize) X(Finalized) X(Abort) X(Error_string) \
    X(Comm_set_attr) X(Attr_put) X(Comm_get_attr) X(Comm_set_info) \
    X(Start) X(Startall) X(Request_free) X(Request_get_status) \
    X(Wait) X(Waitall) X(Waitany) X(Waitsome) X(Test) X(Testall) X(Testany) X(Testsome) \
    X(Iprobe) X(Improbe) X(Win_test) \
    UD_SINCE_4_1(X(Request_get_status_all) X(Request_get_status_any) X(Request_get_status_some)) \
    X(Comm_dup) X(Comm_dup_with_info) X(Comm_idup) X(Comm_create) X(Comm_create_group) \
    X(Comm_split) X(Comm_split_type) X(Intercomm_merge) X(Cart_create) X(Cart_sub) \
    X(Graph_create) X(Dist_graph_create) X(Dist_graph_create_adjacent) \
    UD_SINCE_ALMOST_4(X(Session_finalize) X(Comm_idup_with_info))

#define UD_WATCHED_COLLECTIVES(X) \
    UD_FORMS(X, Alltoall, Ialltoall) UD_FORMS(X, Alltoallv, Ialltoallv) \
    UD_FORMS(X, Alltoallw, Ialltoallw) UD_FORMS(X, Scan, Iscan) UD_FORMS(X, Exscan, Iexscan) \
    UD_FORMS(X, Reduce_scatter, Ireduce_scatter) \
    UD_FORMS(X, Reduce_scatter_block, Ireduce_scatter_block) \
    UD_FORMS(X, Neighbor_allgather, Ineighbor_allgather) \
    UD_FORMS(X, Neighbor_allgatherv, Ineighbor_allgatherv) \
    UD_FORMS(X, Neighbor_alltoall, Ineighbor_alltoall) \
    UD_FORMS(X, Neighbor_alltoallv, Ineighbor_alltoallv) \
    UD_FORMS(X, Neighbor_alltoallw, Ineighbor_alltoallw) \
    X(Comm_free) X(Comm_disconnect) X(Intercomm_create) \
    X(Comm_spawn) X(Comm_spawn_multiple) X(Comm_accept) X(Comm_connect) \
    UD_SINCE_ALMOST_4(X(Comm_create_from_group) X(Intercomm_create_from_groups))

#define UD_MESSAGE_FORMS(X, blocking, nonblocking) \
    UD_COUNTED(X, blocking) UD_COUNTED(X, nonblocking) UD_COUNTED(X, blocking##_init)

#define UD_WATCHED_MESSAGES(X) \
    UD_MESSAGE_FORMS(X, Send, Isend) UD_MESSAGE_FORMS(X, Ssend, Issend) \
    UD_MESSAGE_FORMS(X, Rsend, Irsend) UD_MESSAGE_FORMS(X, Bsend, Ibsend) \
    UD_MESSAGE_FORMS(X, Recv, Irecv) \
    UD_COUNTED(X, Sendrecv) UD_COUNTED(X, Sendrecv_replace) UD_COUNTED(X, Buffer_detach) \
    X(Probe) X(Mprobe) UD_COUNTED(X, Mrecv) UD_COUNTED(X, Imrecv) \
    UD_SINCE_ALMOST_4(UD_COUNTED(X, Isendrecv) UD_COUNTED(X, Isendrecv_replace) \
                      X(Psend_init) X(Precv_init) X(Parrived))

#define UD_WATCHED_WINDOWS(X) \
    UD_COUNTED(X, Win_create) UD_COUNTED(X, Win_allocate) UD_COUNTED(X, Win_allocate_shared) \
    X(Win_create_dynamic) X(Win_free) X(Win_set_info) X(Win_fence) \
    X(Win_post) X(Win_start) X(Win_complete) X(Win_wait) \
    X(Win_lock) X(Win_unlock) X(Win_lock_all) X(Win_unlock_all) \
    X(Win_flush) X(Win_flush_local) X(Win_flush_all) X(Win_flush_local_all) \
    UD_COUNTED(X, Put) UD_COUNTED(X, Get) UD_COUNTED(X, Accumulate) UD_COUNTED(X, Get_accumulate) \
    UD_COUNTED(X, Rput) UD_COUNTED(X, Rget) UD_COUNTED(X, Raccumulate) \
    UD_COUNTED(X, Rget_accumulate) X(Fetch_and_op) X(Compare_and_swap)

#define UD_WATCHED_ACCESSES(X, verb) \
    UD_COUNTED(X, File_##verb##_all) UD_COUNTED(X, File_##verb##_at_all) \
    UD_COUNTED(X, File_##verb##_ordered) UD_COUNTED(X, File_##verb##_shared) \
    UD_COUNTED(X, File_i##verb##_all) UD_COUNTED(X, File_i##verb##_at_all) \
    UD_COUNTED(X, File_##verb##_all_begin) UD_COUNTED(X, File_##verb##_at_all_begin) \
    UD_COUNTED(X, File_##verb##_ordered_begin) \
    X(File_##verb##_all_end) X(File_##verb##_at_all_end) X(File_##verb##_ordered_end)

#define UD_WATCHED_FILES(X) \
    X(File_open) X(File_close) X(File_set_size) X(File_preallocate) X(File_set_info) \
    X(File_set_view) X(File_set_atomicity) X(File_sync) X(File_seek_shared) \
    UD_WATCHED_ACCESSES(X, read) UD_WATCHED_ACCESSES(X, write)

/* These go straight to the MPI, except under `undying run`. */
#define UD_WATCHED_CALLS(X) \
    UD_WATCHED_COLLECTIVES(X) UD_WATCHED_MESSAGES(X) UD_WATCHED_WINDOWS(X) UD_WATCHED_FILES(X)

/* These begin with MPIX_. */
#define UD_EXTENSIONS(X) \
    UD_IF_INITS_ARE_EXTENSIONS(X(Barrier_init) X(Bcast_init) X(Reduce_init) X(Allreduce_init) \
                               X(Gather_init) X(Gatherv_init) X(Scatter_init) X(Scatterv_init) \
                               X(Allgather_init) X(Allgatherv_init)) \
    X(Comm_revoke) X(Comm_is_revoked) X(Comm_agree) X(Comm_iagree) X(Comm_shrink) \
    X(Comm_get_failed) X(Comm_ack_failed) X(Comm_failure_ack) X(Comm_failure_get_acked)

/* Fortran's attributes are integers, so its bindings set them through calls of the MPI's own.
 * MPICH also lacks the bindings of some of ULFM's calls. */
#if defined OPEN_MPI
#define UD_FORTRAN_CALLS(X) X(ompi_attr_set_aint) X(ompi_attr_set_fint)
#elif defined MPICH_VERSION
#define UD_FORTRAN_CALLS(X) X(MPII_Comm_set_attr) \
    X(mpix_comm_agree_) X(mpix_comm_agree_bits_f08_) \
    X(mpix_comm_is_revoked_) X(mpix_comm_iagree_) X(mpix_comm_get_failed_) \
    X(mpix_comm_ack_failed_) X(mpix_comm_is_revoked_f08_) X(mpix_comm_iagree_f08_) \
    X(mpix_comm_get_failed_f08_) X(mpix_comm_ack_failed_f08_)
#else
#define UD_FORTRAN_CALLS(X)
#endif

// clang-format on

#endif
