/* A wrapper is written under its MPI name, so that the compiler checks it against <mpi.h>, and is
 * linked under another, so that libundying.so interposes nothing. */
#ifndef UNDYING_PMPI_WRAPPERS_H
#define UNDYING_PMPI_WRAPPERS_H

#include "src/pmpi/calls.h"

#define UD_RENAME(name) __typeof__(MPI_##name) MPI_##name __asm__(UD_WRAPPER_PREFIX "MPI_" #name);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations" /* programs still call them */
UD_CALLS(UD_RENAME)         // NOLINT(readability-redundant-declaration)
UD_WATCHED_CALLS(UD_RENAME) // NOLINT(readability-redundant-declaration)
#pragma GCC diagnostic pop

#endif
