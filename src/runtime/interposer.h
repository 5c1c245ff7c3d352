/* What only the interposer can tell the runtime, or asks of it. None of this wants the lock. */
#ifndef UNDYING_RUNTIME_INTERPOSER_H
#define UNDYING_RUNTIME_INTERPOSER_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Set before set-up. The interposer ends the library before MPI_Finalize begins, if need be. */
extern bool ud_interposed;

/* Before set-up: whether this is a copy from libundying.a, beside the interposer's under `undying
 * run`. A supervisor tells only one runtime's peers of a death, so the other's would wait. */
bool ud_is_second_runtime(void);

/* Names the communicator that this thread is about to duplicate, and returns the one before. */
MPI_Comm ud_expect_duplicate(MPI_Comm parent);

/* Prints the stats, if the user wants them, of a process that has only passed broadcasts on since
 * the library was never set up. Counts anew from there. */
void ud_report_unstarted(uint32_t rank);

#pragma GCC visibility pop

#endif
