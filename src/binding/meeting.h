/* The collective steps of set-up, over a communicator that holds the processes in order.
 *
 * They use the MPI's nonblocking collectives, and sleep while they wait. An MPI spins in its
 * blocking ones, and where ranks share cores each of those takes many time slices. */
#ifndef UNDYING_BINDING_MEETING_H
#define UNDYING_BINDING_MEETING_H

#include <mpi.h>

#include "src/base/base.h"

#pragma GCC visibility push(hidden)

void ud_await(MPI_Request *request);

/* The bitwise and of `count` words over all processes, in place. What a process has written to
 * shared memory before this, the others can read after it. */
void ud_and_all(MPI_Comm comm, uint64_t *words, int count);
bool ud_holds_for_all(MPI_Comm comm, bool own);

/* Rank 0 gets each process's `size` bytes, in `table`. */
void ud_gather_bytes(MPI_Comm comm, const void *own, void *table, size_t size);

/* Copies rank 0's `size` bytes to the others. One that does not want them passes NULL. */
void ud_spread_bytes(MPI_Comm comm, void *bytes, size_t size);

enum { UD_REASON_SIZE = 256 };

/* `own` says why this process cannot go on, or is NULL. False if none has a reason; otherwise all
 * get that of the first process which has one. */
bool ud_first_reason(MPI_Comm comm, const char *own, char reason[UD_REASON_SIZE]);

#pragma GCC visibility pop

#endif
