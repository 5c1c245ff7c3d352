/* MPI's predefined operators and types, computed in the plainest way, one packed element at a time.
 * The MPIs themselves are no oracle: some compare unsigned numbers as signed. */
#ifndef UNDYING_TESTS_REFERENCE_H
#define UNDYING_TESTS_REFERENCE_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum number { NO_NUMBER, SIGNED, UNSIGNED, TRUTH, IEEE, EXTENDED };
enum family { C_INTEGERS, OTHER_INTEGERS, REALS, COMPLEXES, LOGICALS, BYTES, PAIRS };

struct basic_type {
    const char *name;
    MPI_Datatype type;
    enum family family;
    struct field {
        enum number number;
        size_t size;
    } first, second; /* The second is an imaginary part or an index. */
};

struct basic_op {
    const char *name;
    MPI_Op op;
};

/* Each ends with an entry without a name. No operator is allowed on a type that the MPI lacks. */
extern const struct basic_type basic_types[];
extern const struct basic_op basic_ops[];

bool is_allowed(MPI_Op op, const struct basic_type *type);
size_t packed_size(const struct basic_type *type);

uint64_t next_random(uint64_t *state);

/* Sums and products of up to 12 exact values are the same in any order. Wild values include NaNs,
 * infinities, both zeros and numbers that round. */
enum values { EXACT, WILD };
void random_element(const struct basic_type *type, enum values values, uint64_t *state, void *to);

/* `result` may be either operand. */
void combine_element(MPI_Op op, const struct basic_type *type, void *result, const void *left,
                     const void *right);

/* Padding does not count, all NaNs are the same, and the two zeros are too for EXACT values. */
bool same_element(const struct basic_type *type, enum values values, const void *a, const void *b);

#endif
