/* The kernel for one of MPI's predefined operators on one of its predefined types. */
#ifndef UNDYING_OPERATOR_OPERATOR_H
#define UNDYING_OPERATOR_OPERATOR_H

#include <mpi.h>

#include "src/operator/kernels.h"

/* Call after MPI's start, while no other thread is in this module. It is local, and holds nothing
 * that needs closing. The library passes ud_best_instructions(). */
void ud_kernels_open_with(enum ud_instructions instructions);

static inline void ud_kernels_open(void)
{
    ud_kernels_open_with(ud_best_instructions());
}

/* NULL for a user's operator, a derived type, a type that C lacks (half precision, for one), or a
 * pair that the standard does not allow, MPI_CHAR aside. Calls no MPI, and any thread may call it.
 */
ud_kernel *ud_kernel_for(MPI_Op op, MPI_Datatype type);

/* The same for a type from MPI_Type_create_f90_*, and NULL for any other. This one asks the MPI. */
ud_kernel *ud_kernel_for_f90(MPI_Op op, MPI_Datatype type);

#endif
