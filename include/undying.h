/* Undying: MPI collectives that are fast and survive dead ranks.
 *
 * The calls take MPI's arguments in MPI's order and return MPI error codes. An error first goes to
 * the communicator's error handler, so set MPI_ERRORS_RETURN to see it. Beyond the classes that MPI
 * specifies for bad arguments, a collective can end with:
 *
 *   UNDYING_ERR_PROC_FAILED  the result needs a rank that has died, or this rank was evicted
 *   UNDYING_ERR_REVOKED      the communicator has been revoked
 *   MPI_ERR_TRUNCATE         the ranks' calls differ in their amounts, roots or operations
 *   MPI_ERR_INFO_VALUE       the ranks have different undying_* info keys
 *   MPI_ERR_OTHER            another rank's init was refused, or it finalized without the call
 *   MPI_ERR_NO_MEM
 *
 * While the root of a broadcast or scatter lives, every live rank gets its bytes. A barrier,
 * reduction or gather that lacks a dead rank's part fails, unless undying_on_death is `continue`.
 * Whoever dies, a broadcast, barrier, allreduce or allgather ends alike on all survivors.
 *
 * The first call on a communicator is collective and may block; later ones are local. MPI_Finalize
 * shuts the library down. The calls are as thread-safe as the level that MPI was started with. */
#ifndef UNDYING_H
#define UNDYING_H

#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

#define UNDYING_VERSION "0.3.0"

#if defined(MPI_ERR_PROC_FAILED)
#define UNDYING_ERR_PROC_FAILED MPI_ERR_PROC_FAILED
#define UNDYING_ERR_PROC_FAILED_PENDING MPI_ERR_PROC_FAILED_PENDING
#define UNDYING_ERR_REVOKED MPI_ERR_REVOKED
#elif defined(MPIX_ERR_PROC_FAILED)
#define UNDYING_ERR_PROC_FAILED (MPIX_ERR_PROC_FAILED)
#define UNDYING_ERR_PROC_FAILED_PENDING (MPIX_ERR_PROC_FAILED_PENDING)
#define UNDYING_ERR_REVOKED (MPIX_ERR_REVOKED)
#else
#define UNDYING_ERR_PROC_FAILED MPI_ERR_OTHER
#define UNDYING_ERR_PROC_FAILED_PENDING MPI_ERR_PENDING
#define UNDYING_ERR_REVOKED MPI_ERR_COMM
#endif

typedef struct undying_request *undying_request;
#define UNDYING_REQUEST_NULL ((undying_request)0)

/* Sets the library up; collective over MPI_COMM_WORLD. The interposer does this by itself, and so
 * does the first call on a communicator of all ranks. Until then, collectives on smaller
 * communicators are the MPI's own. Errors: MPI_ERR_ARG for a bad setting. */
int undying_init(void);

int undying_bcast(void *buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm);
int undying_ibcast(void *buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm,
                   undying_request *request);

/* Plans a broadcast once. Info keys undying_<setting> override the environment, and must be the
 * same on all ranks. Errors: MPI_ERR_INFO_VALUE for a bad value. */
int undying_bcast_init(void *buffer, MPI_Count count, MPI_Datatype type, int root, MPI_Comm comm,
                       MPI_Info info, undying_request *request);

/* Returns once all ranks have called it. */
int undying_barrier(MPI_Comm comm);
int undying_ibarrier(MPI_Comm comm, undying_request *request);
int undying_barrier_init(MPI_Comm comm, MPI_Info info, undying_request *request);

/* Every run with the same ranks and placement combines in the same order. An operator of the user's
 * is served in the blocking form; the other two forms are then the MPI's own. */
int undying_reduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                   MPI_Op op, int root, MPI_Comm comm);
int undying_ireduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                    MPI_Op op, int root, MPI_Comm comm, undying_request *request);
int undying_reduce_init(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                        MPI_Op op, int root, MPI_Comm comm, MPI_Info info,
                        undying_request *request);

/* As undying_reduce, and all ranks get the same bits. */
int undying_allreduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                      MPI_Op op, MPI_Comm comm);
int undying_iallreduce(const void *sendbuf, void *recvbuf, MPI_Count count, MPI_Datatype datatype,
                       MPI_Op op, MPI_Comm comm, undying_request *request);
int undying_allreduce_init(const void *sendbuf, void *recvbuf, MPI_Count count,
                           MPI_Datatype datatype, MPI_Op op, MPI_Comm comm, MPI_Info info,
                           undying_request *request);

/* All ranks get all parts. A missing part's slot is filled with zeros. */
int undying_allgather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                      void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm);
int undying_iallgather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                       void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                       undying_request *request);
int undying_allgather_init(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                           void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, MPI_Comm comm,
                           MPI_Info info, undying_request *request);
int undying_allgatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                       void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint displs[],
                       MPI_Datatype recvtype, MPI_Comm comm);
int undying_iallgatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                        void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint displs[],
                        MPI_Datatype recvtype, MPI_Comm comm, undying_request *request);
int undying_allgatherv_init(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                            void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint displs[],
                            MPI_Datatype recvtype, MPI_Comm comm, MPI_Info info,
                            undying_request *request);

/* The root gets all parts. A missing part's slot is filled with zeros. */
int undying_gather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                   MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm);
int undying_igather(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                    MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                    undying_request *request);
int undying_gather_init(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                        void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root,
                        MPI_Comm comm, MPI_Info info, undying_request *request);
int undying_gatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                    const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
                    int root, MPI_Comm comm);
int undying_igatherv(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                     const MPI_Count recvcounts[], const MPI_Aint displs[], MPI_Datatype recvtype,
                     int root, MPI_Comm comm, undying_request *request);
int undying_gatherv_init(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                         void *recvbuf, const MPI_Count recvcounts[], const MPI_Aint displs[],
                         MPI_Datatype recvtype, int root, MPI_Comm comm, MPI_Info info,
                         undying_request *request);

/* While the root lives, every live rank gets its part. */
int undying_scatter(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                    MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm);
int undying_iscatter(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype, void *recvbuf,
                     MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                     undying_request *request);
int undying_scatter_init(const void *sendbuf, MPI_Count sendcount, MPI_Datatype sendtype,
                         void *recvbuf, MPI_Count recvcount, MPI_Datatype recvtype, int root,
                         MPI_Comm comm, MPI_Info info, undying_request *request);
int undying_scatterv(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint displs[],
                     MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount,
                     MPI_Datatype recvtype, int root, MPI_Comm comm);
int undying_iscatterv(const void *sendbuf, const MPI_Count sendcounts[], const MPI_Aint displs[],
                      MPI_Datatype sendtype, void *recvbuf, MPI_Count recvcount,
                      MPI_Datatype recvtype, int root, MPI_Comm comm, undying_request *request);
int undying_scatterv_init(const void *sendbuf, const MPI_Count sendcounts[],
                          const MPI_Aint displs[], MPI_Datatype sendtype, void *recvbuf,
                          MPI_Count recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm,
                          MPI_Info info, undying_request *request);

/* These never wait for another rank. They allocate only to grow the bounded pool of buffers between
 * nodes. Ranks may start their requests in different orders. Errors: MPI_ERR_REQUEST if a request
 * is active or not persistent. */
int undying_start(undying_request *request);
int undying_startall(int count, undying_request requests[]);

/* On completion a persistent request becomes inactive, and any other UNDYING_REQUEST_NULL. Null and
 * inactive requests are complete. If one of several fails, the `all` forms return
 * MPI_ERR_IN_STATUS, with each request's error in its status. */
int undying_test(undying_request *request, int *flag, MPI_Status *status);
int undying_wait(undying_request *request, MPI_Status *status);
int undying_testall(int count, undying_request requests[], int *flag, MPI_Status *statuses);
int undying_waitall(int count, undying_request requests[], MPI_Status *statuses);

/* Errors: MPI_ERR_REQUEST if the request is null or active. */
int undying_request_free(undying_request *request);

/* Recovery. */

/* The ranks of `comm` that this rank knows to be dead, in rising order. Writes at most `capacity`
 * of them; `count` is how many there are. */
int undying_comm_dead(MPI_Comm comm, int capacity, int ranks[], int *count);

/* The same for the ranks whose parts are missing from the last barrier, reduction or gather that
 * has succeeded on `comm` at this rank. There are some only where undying_on_death is `continue`.
 */
int undying_comm_missing(MPI_Comm comm, int capacity, int ranks[], int *count);

/* Collective over the survivors, whoever dies meanwhile. All get the same `flag`: the bitwise AND
 * of theirs, and possibly of some that have just died. */
int undying_comm_agree(MPI_Comm comm, int *flag);

/* Collective over the survivors. All get the same MPI communicator of the survivors, in their old
 * order. A rank that plays dead gets MPI_COMM_NULL. */
int undying_comm_shrink(MPI_Comm comm, MPI_Comm *survivors);

/* Trees as graph communicators. All but undying_graph_view use the MPI's own collectives, so no
 * rank of the communicator may have really died. */

/* Collective: the tree of a persistent request as a distributed graph, with edges from parent to
 * child. `degree` is the most children that any rank has. Errors: MPI_ERR_REQUEST for a request
 * without a plan: one that is empty, or is the MPI's own. */
int undying_request_graph(undying_request request, MPI_Comm *graph, int *degree);

/* A rank's place in such a graph, in the same form on all ranks: one parent and `degree` children,
 * with MPI_PROC_NULL for those that are missing. Neighbourhood collectives on buffers of that
 * layout leave the missing ones' slots untouched. Errors: MPI_ERR_ARG if `degree` is too small. */
int undying_graph_view(MPI_Comm graph, int degree, int *parent, int children[]);

/* As undying_bcast_init, along the caller's own tree. Each rank lists neighbours in any order; an
 * edge counts if either end lists it, and MPI_PROC_NULL and the rank itself are skipped. Errors:
 * MPI_ERR_TOPOLOGY, with a message that names a rank that is in a cycle or cannot be reached. */
int undying_bcast_init_tree(void *buffer, MPI_Count count, MPI_Datatype type, int root,
                            MPI_Comm comm, int degree, const int neighbours[], MPI_Info info,
                            undying_request *request);

/* The same, with the neighbours of a graph or distributed-graph communicator. */
int undying_bcast_init_graph(void *buffer, MPI_Count count, MPI_Datatype type, int root,
                             MPI_Comm graph, MPI_Info info, undying_request *request);

#ifdef __cplusplus
}
#endif

#endif
