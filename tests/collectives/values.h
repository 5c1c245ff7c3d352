/* The types of a call's buffers, and the packed bytes that should be in them. */
#ifndef UNDYING_TESTS_COLLECTIVES_VALUES_H
#define UNDYING_TESTS_COLLECTIVES_VALUES_H

#include "tests/collectives/call.h"

/* A committed type of which `*per_unit` elements make one unit. Types for one call differ by
 * `choice` where MPI allows it. */
MPI_Datatype type_for(const struct call *call, uint64_t choice, int *per_unit);
/* Leaves a predefined type alone. */
void free_type(MPI_Datatype type);

/* The caller frees a user's operator. */
MPI_Op op_for(const struct call *call);

enum { ALL_COMBINED = -1 };

/* The packed part of the rank `owner`, or the reduction of all `ranks` parts in rank order. */
void make_part(const struct call *call, uint64_t round, int owner, int ranks, char *to,
               size_t size);

bool same_part(const struct call *call, const char *a, const char *b, size_t size);

#endif
