/* Checks of layouts, which run in a plain MPI program of one process. */
#ifndef UNDYING_TESTS_DATATYPE_CHECKS_H
#define UNDYING_TESTS_DATATYPE_CHECKS_H

#include "src/datatype/layout.h"

#include <assert.h>

/* Commits the type, and returns it. */
MPI_Datatype committed(MPI_Datatype type);
struct ud_elements described(MPI_Count count, MPI_Datatype type);

/* Gathers and scatters in random chunks, and compares with MPI_Pack and MPI_Unpack. */
void expect_same_as_mpi(int count, MPI_Datatype type, uint64_t seed);

/* In cases.c */
void check_predefined(void);
void check_corners(void);
void check_density(void);
void check_bottom(void);
void check_huge(void);
void check_errors(void);
void check_lifetimes(void);
void check_memory(void);

#endif
