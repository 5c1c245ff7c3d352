#include "src/operator/operator.h"

#include <float.h>
#include <limits.h>
#include <stdint.h>

#include "src/base/base.h"
#include "src/datatype/contents.h"

/* The groups of types for which the standard defines operators, as sets of those operators. */
enum group {
    COMPLEX = 1 << UD_SUM | 1 << UD_PROD,
    REAL = COMPLEX | 1 << UD_MAX | 1 << UD_MIN,
    LOGICAL = 1 << UD_LAND | 1 << UD_LOR | 1 << UD_LXOR,
    BYTE = 1 << UD_BAND | 1 << UD_BOR | 1 << UD_BXOR,
    INTEGER = REAL | BYTE, /* Fortran's, and the types that all languages share */
    C_INTEGER = INTEGER | LOGICAL,
    PAIR = 1 << UD_MAXLOC | 1 << UD_MINLOC,
};

static const struct predefined {
    MPI_Datatype type;
    enum ud_element_kind kind;
    enum group group;
} predefined[] = {
    {MPI_DOUBLE, UD_REAL, REAL},
    {MPI_FLOAT, UD_REAL, REAL},
    {MPI_INT, UD_SIGNED_INTEGER, C_INTEGER},
    {MPI_LONG, UD_SIGNED_INTEGER, C_INTEGER},
    {MPI_LONG_LONG, UD_SIGNED_INTEGER, C_INTEGER},
    {MPI_SHORT, UD_SIGNED_INTEGER, C_INTEGER},
    {MPI_SIGNED_CHAR, UD_SIGNED_INTEGER, C_INTEGER},
    {MPI_INT8_T, UD_SIGNED_INTEGER, C_INTEGER},
    {MPI_INT16_T, UD_SIGNED_INTEGER, C_INTEGER},
    {MPI_INT32_T, UD_SIGNED_INTEGER, C_INTEGER},
    {MPI_INT64_T, UD_SIGNED_INTEGER, C_INTEGER},
    {MPI_UNSIGNED, UD_UNSIGNED_INTEGER, C_INTEGER},
    {MPI_UNSIGNED_LONG, UD_UNSIGNED_INTEGER, C_INTEGER},
    {MPI_UNSIGNED_LONG_LONG, UD_UNSIGNED_INTEGER, C_INTEGER},
    {MPI_UNSIGNED_SHORT, UD_UNSIGNED_INTEGER, C_INTEGER},
    {MPI_UNSIGNED_CHAR, UD_UNSIGNED_INTEGER, C_INTEGER},
    {MPI_UINT8_T, UD_UNSIGNED_INTEGER, C_INTEGER},
    {MPI_UINT16_T, UD_UNSIGNED_INTEGER, C_INTEGER},
    {MPI_UINT32_T, UD_UNSIGNED_INTEGER, C_INTEGER},
    {MPI_UINT64_T, UD_UNSIGNED_INTEGER, C_INTEGER},
    /* The standard leaves this one out, but the MPIs take it, and benchmarks rely on that. */
    {MPI_CHAR, CHAR_MIN < 0 ? UD_SIGNED_INTEGER : UD_UNSIGNED_INTEGER, C_INTEGER},
    {MPI_AINT, UD_SIGNED_INTEGER, INTEGER},
    {MPI_OFFSET, UD_SIGNED_INTEGER, INTEGER},
    {MPI_COUNT, UD_SIGNED_INTEGER, INTEGER},
    {MPI_INTEGER, UD_SIGNED_INTEGER, INTEGER},
    {MPI_REAL, UD_REAL, REAL},
    {MPI_DOUBLE_PRECISION, UD_REAL, REAL},
    {MPI_LONG_DOUBLE, UD_LONG_DOUBLE, REAL},
    {MPI_C_FLOAT_COMPLEX, UD_COMPLEX, COMPLEX},
    {MPI_C_DOUBLE_COMPLEX, UD_COMPLEX, COMPLEX},
    {MPI_CXX_FLOAT_COMPLEX, UD_COMPLEX, COMPLEX},
    {MPI_CXX_DOUBLE_COMPLEX, UD_COMPLEX, COMPLEX},
    {MPI_COMPLEX, UD_COMPLEX, COMPLEX},
    {MPI_DOUBLE_COMPLEX, UD_COMPLEX, COMPLEX},
    {MPI_C_LONG_DOUBLE_COMPLEX, UD_LONG_COMPLEX, COMPLEX},
    {MPI_CXX_LONG_DOUBLE_COMPLEX, UD_LONG_COMPLEX, COMPLEX},
    {MPI_C_BOOL, UD_UNSIGNED_INTEGER, LOGICAL},
    {MPI_CXX_BOOL, UD_UNSIGNED_INTEGER, LOGICAL},
    {MPI_LOGICAL, UD_UNSIGNED_INTEGER, LOGICAL},
    {MPI_BYTE, UD_UNSIGNED_INTEGER, BYTE},
    {MPI_SHORT_INT, UD_SIGNED_AND_INT, PAIR},
    {MPI_2INT, UD_SIGNED_AND_INT, PAIR},
    {MPI_LONG_INT, UD_SIGNED_AND_INT, PAIR},
    {MPI_FLOAT_INT, UD_REAL_AND_INT, PAIR},
    {MPI_DOUBLE_INT, UD_REAL_AND_INT, PAIR},
    {MPI_LONG_DOUBLE_INT, UD_LONG_DOUBLE_AND_INT, PAIR},
    {MPI_2INTEGER, UD_TWO_SIGNED, PAIR},
    {MPI_2REAL, UD_TWO_REALS, PAIR},
    {MPI_2DOUBLE_PRECISION, UD_TWO_REALS, PAIR},
/* An MPI has the rest only if its Fortran compiler does. */
#ifdef MPI_INTEGER8
    {MPI_INTEGER1, UD_SIGNED_INTEGER, INTEGER},
    {MPI_INTEGER2, UD_SIGNED_INTEGER, INTEGER},
    {MPI_INTEGER4, UD_SIGNED_INTEGER, INTEGER},
    {MPI_INTEGER8, UD_SIGNED_INTEGER, INTEGER},
#endif
#ifdef MPI_INTEGER16
    {MPI_INTEGER16, UD_SIGNED_INTEGER, INTEGER},
#endif
#ifdef MPI_COMPLEX16
    {MPI_REAL4, UD_REAL, REAL},
    {MPI_REAL8, UD_REAL, REAL},
    {MPI_COMPLEX8, UD_COMPLEX, COMPLEX},
    {MPI_COMPLEX16, UD_COMPLEX, COMPLEX},
#endif
#ifdef MPI_REAL16
    {MPI_REAL16, UD_REAL, REAL},
#endif
#ifdef MPI_COMPLEX32
    {MPI_COMPLEX32, UD_COMPLEX, COMPLEX},
#endif
#ifdef MPI_LOGICAL8
    {MPI_LOGICAL1, UD_UNSIGNED_INTEGER, LOGICAL},
    {MPI_LOGICAL2, UD_UNSIGNED_INTEGER, LOGICAL},
    {MPI_LOGICAL4, UD_UNSIGNED_INTEGER, LOGICAL},
    {MPI_LOGICAL8, UD_UNSIGNED_INTEGER, LOGICAL},
#endif
#ifdef MPI_LOGICAL16
    {MPI_LOGICAL16, UD_UNSIGNED_INTEGER, LOGICAL},
#endif
};

static const MPI_Op operators[UD_OPERATORS] = {
    [UD_SUM] = MPI_SUM,   [UD_MAX] = MPI_MAX,   [UD_MIN] = MPI_MIN,       [UD_PROD] = MPI_PROD,
    [UD_LAND] = MPI_LAND, [UD_LOR] = MPI_LOR,   [UD_LXOR] = MPI_LXOR,     [UD_BAND] = MPI_BAND,
    [UD_BOR] = MPI_BOR,   [UD_BXOR] = MPI_BXOR, [UD_MAXLOC] = MPI_MAXLOC, [UD_MINLOC] = MPI_MINLOC,
};

enum { SLOT_BITS = 7, SLOTS = 1 << SLOT_BITS };
_Static_assert(sizeof predefined / sizeof *predefined < SLOTS * 2 / 3, "searches must be short");

/* A hash table with linear probing. No MPI has a type whose handle is 0, so that marks a free slot,
 * and a free slot has no kernels. */
static struct slot {
    MPI_Datatype type;
    ud_kernel *kernels[UD_OPERATORS];
} slots[SLOTS];

static struct slot *slot_of(MPI_Datatype type)
{
    size_t at = (size_t)((uint64_t)(uintptr_t)type * 0x9e3779b97f4a7c15 >> (64 - SLOT_BITS));
    while (slots[at].type != type && slots[at].type)
        at = (at + 1) % SLOTS;
    return &slots[at];
}

/* Fortran compilers write true as 1 or as -1, and all write false as 0. The bitwise operators are
 * right for both, and return the same true that they were given. */
static enum ud_operator computed_by(enum ud_operator op, enum group group)
{
    if (group != LOGICAL)
        return op;
    return op == UD_LAND ? UD_BAND : op == UD_LOR ? UD_BOR : UD_BXOR;
}

static void add(const struct predefined *entry, enum ud_instructions instructions)
{
    int size;
    if (entry->type == MPI_DATATYPE_NULL || PMPI_Type_size(entry->type, &size) != MPI_SUCCESS)
        return;
    struct slot *slot = slot_of(entry->type);
    slot->type = entry->type;
    for (enum ud_operator op = 0; op < UD_OPERATORS; op++)
        if (entry->group & 1U << op)
            slot->kernels[op] = ud_find_kernel(computed_by(op, entry->group), entry->kind,
                                               (size_t)size, instructions);
}

void ud_kernels_open_with(enum ud_instructions instructions)
{
    for (size_t i = 0; i < sizeof predefined / sizeof *predefined; i++)
        add(&predefined[i], instructions);
}

ud_kernel *ud_kernel_for(MPI_Op op, MPI_Datatype type)
{
    for (size_t i = 0; i < UD_OPERATORS; i++)
        if (operators[i] == op)
            return slot_of(type)->kernels[i];
    return NULL;
}

/* Fortran takes the least precise kind that suffices. So of two with 16 bytes, it is a long double
 * if that has the digits. */
static bool describe_f90(MPI_Datatype type, int size, struct predefined *entry)
{
    struct ud_contents contents;
    int combiner = ud_contents_read(type, &contents) ? MPI_COMBINER_NAMED : contents.combiner;
    bool is_complex = combiner == MPI_COMBINER_F90_COMPLEX;
    bool is_floating = is_complex || combiner == MPI_COMBINER_F90_REAL;
    bool is_long = is_floating && (size_t)size == (1U + is_complex) * sizeof(long double) &&
                   *ud_contents_take(&contents, UD_INTEGER, 1) <= LDBL_DIG;
    ud_contents_free(&contents);
    if (is_complex)
        *entry = (struct predefined){type, is_long ? UD_LONG_COMPLEX : UD_COMPLEX, COMPLEX};
    else if (is_floating)
        *entry = (struct predefined){type, is_long ? UD_LONG_DOUBLE : UD_REAL, REAL};
    else
        *entry = (struct predefined){type, UD_SIGNED_INTEGER, INTEGER};
    return is_floating || combiner == MPI_COMBINER_F90_INTEGER;
}

UD_NOINLINE ud_kernel *ud_kernel_for_f90(MPI_Op op, MPI_Datatype type)
{
    struct predefined entry;
    int size;
    for (enum ud_operator i = 0; i < UD_OPERATORS; i++)
        if (operators[i] == op && type != MPI_DATATYPE_NULL && !PMPI_Type_size(type, &size) &&
            describe_f90(type, size, &entry) && entry.group & 1U << i)
            return ud_find_kernel(i, entry.kind, (size_t)size, ud_best_instructions());
    return NULL;
}
