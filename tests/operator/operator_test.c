/* Criterion does not get on with MPI_Init, so each check runs in a process of its own. Open MPI
 * needs a home folder. */
#include <criterion/criterion.h>
#include <stdlib.h>

#define CHECK(title, name)                                                                         \
    Test(kernels, title)                                                                           \
    {                                                                                              \
        cr_assert_eq(                                                                              \
            system("HOME=$TEST_TMPDIR timeout -k 5 120 tests/operator/checks " #name " >&2"), 0);  \
    }

CHECK(match_a_plain_loop_at_any_alignment_position_and_aliasing, random)
CHECK(handle_nan_zeros_overflow_and_fortran_truth, corners)
CHECK(exist_for_exactly_the_pairs_that_mpi_allows, lookup)
CHECK(exist_for_the_kinds_that_fortran_selects, f90)
