/* MPICH 4 raises the error of a request on the world, and that of a blocking receive on its own
 * communicator. The watch makes one into the other, so it fetches the error back. */
#ifndef UNDYING_PMPI_DETOUR_H
#define UNDYING_PMPI_DETOUR_H

#include "src/pmpi/party.h"

#pragma GCC visibility push(hidden)

#if defined MPICH_NUMVERSION && MPICH_NUMVERSION < 50000000
#define UD_RAISES_ON_WORLD true
#else
#define UD_RAISES_ON_WORLD false
#endif

/* Catches the errors that are raised on the world, if `comm` would treat them differently. Returns
 * the world's handler, or MPI_ERRHANDLER_NULL if that stays in place. */
MPI_Errhandler ud_begin_detour(MPI_Comm comm);

/* Puts the world's handler back. Returns the error that was caught, or MPI_SUCCESS. */
int ud_end_detour(MPI_Errhandler handler);

#pragma GCC visibility pop

#endif
