/* Criterion does not get on with MPI_Init, so each check runs in a process of its own. */
#include <criterion/criterion.h>
#include <stdlib.h>

#define CHECK(title, name)                                                                         \
    Test(layout, title)                                                                            \
    {                                                                                              \
        cr_assert_eq(system("timeout -k 5 120 tests/datatype/checks " #name " >&2"), 0);           \
    }

CHECK(random_types_copy_as_mpi_packs_them, random)
CHECK(every_block_size_copies_as_mpi_packs_it, block_sizes)
CHECK(types_of_one_signature_carry_the_same_values, signatures)
CHECK(threads_may_race_to_decode_a_type, threads)
CHECK(pairs_and_fortran_types_are_decoded, predefined)
CHECK(empty_overlapping_and_backward_types_are_decoded, corners)
CHECK(dense_types_have_no_layout, density)
CHECK(addresses_may_be_absolute, bottom)
CHECK(offsets_may_exceed_32_bits, huge)
CHECK(bad_arguments_return_their_class, errors)
CHECK(a_layout_outlives_its_type, lifetimes)
CHECK(memory_follows_the_arguments_and_is_returned, memory)
