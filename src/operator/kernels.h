/* The loops that combine two arrays, element by element. They know nothing of MPI's handles. */
#ifndef UNDYING_OPERATOR_KERNELS_H
#define UNDYING_OPERATOR_KERNELS_H

#include <stddef.h>

/* The operands are packed elements at any alignment, so a double and an int take 12 bytes. `result`
 * is `left`, is `right`, or overlaps neither. Its bits depend only on the operands' values.
 *
 * Integers wrap. A minimum or maximum is NaN if either operand is, and -0 is less than +0. In a
 * pair, NaN wins too, and between equal values the lower index does. */
typedef void ud_kernel(void *result, const void *left, const void *right, size_t bytes);

enum ud_operator {
    UD_SUM,
    UD_MAX,
    UD_MIN,
    UD_PROD,
    UD_LAND,
    UD_LOR,
    UD_LXOR,
    UD_BAND,
    UD_BOR,
    UD_BXOR,
    UD_MAXLOC,
    UD_MINLOC,
    UD_OPERATORS
};

/* With its size, an element's kind says how its bits are read. */
enum ud_element_kind {
    UD_SIGNED_INTEGER,
    UD_UNSIGNED_INTEGER,
    UD_REAL,                /* in an IEEE interchange format */
    UD_LONG_DOUBLE,         /* in whatever format C has here */
    UD_COMPLEX,             /* two of UD_REAL */
    UD_LONG_COMPLEX,        /* two of UD_LONG_DOUBLE */
    UD_SIGNED_AND_INT,      /* a value, and its index as an int */
    UD_REAL_AND_INT,        /* likewise */
    UD_LONG_DOUBLE_AND_INT, /* likewise */
    UD_TWO_SIGNED,          /* a value, and its index in the same type */
    UD_TWO_REALS,           /* likewise */
};

/* Each set includes those before it. All of them give the same bits. */
enum ud_instructions { UD_BASELINE, UD_AVX2, UD_AVX512, UD_INSTRUCTION_SETS };

enum ud_instructions ud_best_instructions(void);

/* NULL if there is none. */
ud_kernel *ud_find_kernel(enum ud_operator op, enum ud_element_kind kind, size_t element_size,
                          enum ud_instructions instructions);

#endif
