/* ULFM's interface, for an MPI that lacks it. libundying_pmpi.so defines the calls, and
 * they survive deaths under `undying run`. All are for intracommunicators. */
#ifndef UNDYING_MPI_EXT_H
#define UNDYING_MPI_EXT_H

#include <mpi.h>
#include <stddef.h> /* which programs expect of Open MPI's headers */

/* Open MPI 4 has a header of this name, with its other extensions. */
#if defined OPEN_MPI && OMPI_MAJOR_VERSION < 5
#pragma GCC system_header
#include_next <mpi-ext.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* An MPI without ULFM's error classes reports the nearest ones that it has. */
#if !defined MPIX_ERR_PROC_FAILED && !defined MPI_ERR_PROC_FAILED
#define MPIX_ERR_PROC_FAILED MPI_ERR_OTHER
#define MPIX_ERR_PROC_FAILED_PENDING MPI_ERR_PENDING
#define MPIX_ERR_REVOKED MPI_ERR_COMM
#endif

/* Programs know the three error classes by both names. */
#if defined MPIX_ERR_PROC_FAILED && !defined MPI_ERR_PROC_FAILED
#define MPI_ERR_PROC_FAILED (MPIX_ERR_PROC_FAILED)
#define MPI_ERR_PROC_FAILED_PENDING (MPIX_ERR_PROC_FAILED_PENDING)
#define MPI_ERR_REVOKED (MPIX_ERR_REVOKED)
#elif defined MPI_ERR_PROC_FAILED && !defined MPIX_ERR_PROC_FAILED
#define MPIX_ERR_PROC_FAILED MPI_ERR_PROC_FAILED
#define MPIX_ERR_PROC_FAILED_PENDING MPI_ERR_PROC_FAILED_PENDING
#define MPIX_ERR_REVOKED MPI_ERR_REVOKED
#define MPIX_FT MPI_FT
#endif

/* The key of an int attribute of MPI_COMM_WORLD, which is 1 if the job can survive a death. */
#ifndef MPIX_FT
#define MPIX_FT 0x756e6479
#endif

// NOLINTBEGIN(readability-redundant-declaration): MPICH declares some of these

/* Local. Pending and later calls on `comm` fail with MPIX_ERR_REVOKED on all ranks, except those
 * below and those that need no other rank. */
int MPIX_Comm_revoke(MPI_Comm comm);
int MPIX_Comm_is_revoked(MPI_Comm comm, int *flag);

/* Collective over the survivors. All get the bitwise AND of their flags, and all get the same
 * result: MPIX_ERR_PROC_FAILED if one of them had not acknowledged a rank that is missing. */
int MPIX_Comm_agree(MPI_Comm comm, int *flag);
int MPIX_Comm_iagree(MPI_Comm comm, int *flag, MPI_Request *request);

/* Collective over the survivors: a communicator of them, in their old order. */
int MPIX_Comm_shrink(MPI_Comm comm, MPI_Comm *newcomm);

/* Local. The group lists the dead in the order in which this rank learnt of them, and the first
 * `num_to_ack` of those are acknowledged. */
int MPIX_Comm_get_failed(MPI_Comm comm, MPI_Group *failedgrp);
int MPIX_Comm_ack_failed(MPI_Comm comm, int num_to_ack, int *num_acked);

/* The older pair: acknowledge all that are known, and list those that are acknowledged. */
int MPIX_Comm_failure_ack(MPI_Comm comm);
int MPIX_Comm_failure_get_acked(MPI_Comm comm, MPI_Group *failedgrp);

// NOLINTEND(readability-redundant-declaration)

#ifdef __cplusplus
}
#endif

#endif
