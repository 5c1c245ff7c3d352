#ifndef UNDYING_RUNTIME_FINISH_H
#define UNDYING_RUNTIME_FINISH_H

#include <stdbool.h>
#include <stdint.h>

#pragma GCC visibility push(hidden)

/* Set before set-up by the interposer, which ends the library before MPI_Finalize begins. */
extern bool ud_interposed;

/* Prints the stats, if the user wants them, of a process that has only passed broadcasts on since
 * the library was never set up. Counts anew from there. */
void ud_report_unstarted(uint32_t rank);

#pragma GCC visibility pop

#endif
