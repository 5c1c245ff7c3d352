/* ULFM's calls, renamed as in wrappers.h. */
#ifndef UNDYING_PMPI_ULFM_H
#define UNDYING_PMPI_ULFM_H

#include <stdbool.h>

#include "include/ulfm/mpi-ext.h"
#include "src/pmpi/wrappers.h"

#define UD_RENAME_EXTENSION(name)                                                                  \
    __typeof__(MPIX_##name) MPIX_##name __asm__(UD_WRAPPER_PREFIX "MPIX_" #name);
UD_EXTENSIONS(UD_RENAME_EXTENSION) // NOLINT(readability-redundant-declaration)

/* Whether the MPI has been started with a ULFM of its own. */
__attribute__((visibility("hidden"))) bool ud_mpi_tolerates_deaths(void);

#endif
