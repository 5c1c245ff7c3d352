/* Seeded random MPI datatypes, nested up to four deep, from every constructor. */
#ifndef UNDYING_TESTS_RANDOM_TYPE_H
#define UNDYING_TESTS_RANDOM_TYPE_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

/* A committed derived type, which the caller frees. Types from one `signature` seed have the same
 * type signature, of at most 24 KiB and possibly empty; the `layout` seed chooses constructors,
 * gaps and order. Nothing overlaps, at any count, so the type can be received into. */
MPI_Datatype random_type(uint64_t signature, uint64_t layout);

/* The memory that `count` elements span, which may lie below the buffer's address. */
struct typed_buffer {
    void *address; /* for MPI */
    unsigned char *bytes;
    size_t size;
};

/* Filled from the seed, gaps included. The caller frees `bytes`. */
struct typed_buffer typed_buffer(MPI_Count count, MPI_Datatype type, uint64_t seed);

/* Advances the state, and returns a number from 0 to `bound` - 1. */
int random_below(uint64_t *state, int bound);

#endif
