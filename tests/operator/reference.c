#include "tests/operator/reference.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#define NAMED(handle) #handle, handle

const struct basic_type basic_types[] = {
    {NAMED(MPI_INT), C_INTEGERS, {SIGNED, 4}, {NO_NUMBER, 0}},
    {NAMED(MPI_LONG), C_INTEGERS, {SIGNED, sizeof(long)}, {NO_NUMBER, 0}},
    {NAMED(MPI_LONG_LONG), C_INTEGERS, {SIGNED, 8}, {NO_NUMBER, 0}},
    {NAMED(MPI_SHORT), C_INTEGERS, {SIGNED, 2}, {NO_NUMBER, 0}},
    {NAMED(MPI_SIGNED_CHAR), C_INTEGERS, {SIGNED, 1}, {NO_NUMBER, 0}},
    {NAMED(MPI_INT8_T), C_INTEGERS, {SIGNED, 1}, {NO_NUMBER, 0}},
    {NAMED(MPI_INT16_T), C_INTEGERS, {SIGNED, 2}, {NO_NUMBER, 0}},
    {NAMED(MPI_INT32_T), C_INTEGERS, {SIGNED, 4}, {NO_NUMBER, 0}},
    {NAMED(MPI_INT64_T), C_INTEGERS, {SIGNED, 8}, {NO_NUMBER, 0}},
    {NAMED(MPI_UNSIGNED), C_INTEGERS, {UNSIGNED, 4}, {NO_NUMBER, 0}},
    {NAMED(MPI_UNSIGNED_LONG), C_INTEGERS, {UNSIGNED, sizeof(long)}, {NO_NUMBER, 0}},
    {NAMED(MPI_UNSIGNED_LONG_LONG), C_INTEGERS, {UNSIGNED, 8}, {NO_NUMBER, 0}},
    {NAMED(MPI_UNSIGNED_SHORT), C_INTEGERS, {UNSIGNED, 2}, {NO_NUMBER, 0}},
    {NAMED(MPI_UNSIGNED_CHAR), C_INTEGERS, {UNSIGNED, 1}, {NO_NUMBER, 0}},
    {NAMED(MPI_UINT8_T), C_INTEGERS, {UNSIGNED, 1}, {NO_NUMBER, 0}},
    {NAMED(MPI_UINT16_T), C_INTEGERS, {UNSIGNED, 2}, {NO_NUMBER, 0}},
    {NAMED(MPI_UINT32_T), C_INTEGERS, {UNSIGNED, 4}, {NO_NUMBER, 0}},
    {NAMED(MPI_UINT64_T), C_INTEGERS, {UNSIGNED, 8}, {NO_NUMBER, 0}},
    {NAMED(MPI_CHAR), C_INTEGERS, {CHAR_MIN < 0 ? SIGNED : UNSIGNED, 1}, {NO_NUMBER, 0}},
    {NAMED(MPI_AINT), OTHER_INTEGERS, {SIGNED, sizeof(MPI_Aint)}, {NO_NUMBER, 0}},
    {NAMED(MPI_OFFSET), OTHER_INTEGERS, {SIGNED, sizeof(MPI_Offset)}, {NO_NUMBER, 0}},
    {NAMED(MPI_COUNT), OTHER_INTEGERS, {SIGNED, sizeof(MPI_Count)}, {NO_NUMBER, 0}},
    {NAMED(MPI_INTEGER), OTHER_INTEGERS, {SIGNED, 4}, {NO_NUMBER, 0}},
    {NAMED(MPI_INTEGER1), OTHER_INTEGERS, {SIGNED, 1}, {NO_NUMBER, 0}},
    {NAMED(MPI_INTEGER2), OTHER_INTEGERS, {SIGNED, 2}, {NO_NUMBER, 0}},
    {NAMED(MPI_INTEGER4), OTHER_INTEGERS, {SIGNED, 4}, {NO_NUMBER, 0}},
    {NAMED(MPI_INTEGER8), OTHER_INTEGERS, {SIGNED, 8}, {NO_NUMBER, 0}},
    {NAMED(MPI_FLOAT), REALS, {IEEE, 4}, {NO_NUMBER, 0}},
    {NAMED(MPI_DOUBLE), REALS, {IEEE, 8}, {NO_NUMBER, 0}},
    {NAMED(MPI_REAL), REALS, {IEEE, 4}, {NO_NUMBER, 0}},
    {NAMED(MPI_DOUBLE_PRECISION), REALS, {IEEE, 8}, {NO_NUMBER, 0}},
    {NAMED(MPI_REAL4), REALS, {IEEE, 4}, {NO_NUMBER, 0}},
    {NAMED(MPI_REAL8), REALS, {IEEE, 8}, {NO_NUMBER, 0}},
    {NAMED(MPI_LONG_DOUBLE), REALS, {EXTENDED, sizeof(long double)}, {NO_NUMBER, 0}},
    {NAMED(MPI_C_FLOAT_COMPLEX), COMPLEXES, {IEEE, 4}, {IEEE, 4}},
    {NAMED(MPI_C_DOUBLE_COMPLEX), COMPLEXES, {IEEE, 8}, {IEEE, 8}},
    {NAMED(MPI_CXX_FLOAT_COMPLEX), COMPLEXES, {IEEE, 4}, {IEEE, 4}},
    {NAMED(MPI_CXX_DOUBLE_COMPLEX), COMPLEXES, {IEEE, 8}, {IEEE, 8}},
    {NAMED(MPI_COMPLEX), COMPLEXES, {IEEE, 4}, {IEEE, 4}},
    {NAMED(MPI_DOUBLE_COMPLEX), COMPLEXES, {IEEE, 8}, {IEEE, 8}},
    {NAMED(MPI_COMPLEX8), COMPLEXES, {IEEE, 4}, {IEEE, 4}},
    {NAMED(MPI_COMPLEX16), COMPLEXES, {IEEE, 8}, {IEEE, 8}},
    {NAMED(MPI_C_LONG_DOUBLE_COMPLEX),
     COMPLEXES,
     {EXTENDED, sizeof(long double)},
     {EXTENDED, sizeof(long double)}},
    {NAMED(MPI_CXX_LONG_DOUBLE_COMPLEX),
     COMPLEXES,
     {EXTENDED, sizeof(long double)},
     {EXTENDED, sizeof(long double)}},
    {NAMED(MPI_C_BOOL), LOGICALS, {TRUTH, 1}, {NO_NUMBER, 0}},
    {NAMED(MPI_CXX_BOOL), LOGICALS, {TRUTH, 1}, {NO_NUMBER, 0}},
    {NAMED(MPI_LOGICAL), LOGICALS, {TRUTH, 4}, {NO_NUMBER, 0}},
    {NAMED(MPI_BYTE), BYTES, {UNSIGNED, 1}, {NO_NUMBER, 0}},
    {NAMED(MPI_SHORT_INT), PAIRS, {SIGNED, 2}, {SIGNED, 4}},
    {NAMED(MPI_2INT), PAIRS, {SIGNED, 4}, {SIGNED, 4}},
    {NAMED(MPI_LONG_INT), PAIRS, {SIGNED, sizeof(long)}, {SIGNED, 4}},
    {NAMED(MPI_2INTEGER), PAIRS, {SIGNED, 4}, {SIGNED, 4}},
    {NAMED(MPI_FLOAT_INT), PAIRS, {IEEE, 4}, {SIGNED, 4}},
    {NAMED(MPI_DOUBLE_INT), PAIRS, {IEEE, 8}, {SIGNED, 4}},
    {NAMED(MPI_LONG_DOUBLE_INT), PAIRS, {EXTENDED, sizeof(long double)}, {SIGNED, 4}},
    {NAMED(MPI_2REAL), PAIRS, {IEEE, 4}, {IEEE, 4}},
    {NAMED(MPI_2DOUBLE_PRECISION), PAIRS, {IEEE, 8}, {IEEE, 8}},
#ifdef MPI_INTEGER16
    {NAMED(MPI_INTEGER16), OTHER_INTEGERS, {SIGNED, 16}, {NO_NUMBER, 0}},
#endif
#ifdef MPI_REAL16
    {NAMED(MPI_REAL16), REALS, {IEEE, 16}, {NO_NUMBER, 0}},
#endif
#ifdef MPI_COMPLEX32
    {NAMED(MPI_COMPLEX32), COMPLEXES, {IEEE, 16}, {IEEE, 16}},
#endif
#ifdef MPI_LOGICAL8
    {NAMED(MPI_LOGICAL1), LOGICALS, {TRUTH, 1}, {NO_NUMBER, 0}},
    {NAMED(MPI_LOGICAL2), LOGICALS, {TRUTH, 2}, {NO_NUMBER, 0}},
    {NAMED(MPI_LOGICAL4), LOGICALS, {TRUTH, 4}, {NO_NUMBER, 0}},
    {NAMED(MPI_LOGICAL8), LOGICALS, {TRUTH, 8}, {NO_NUMBER, 0}},
#endif
    {0},
};

const struct basic_op basic_ops[] = {
    {NAMED(MPI_SUM)},
    {NAMED(MPI_PROD)},
    {NAMED(MPI_MIN)},
    {NAMED(MPI_MAX)},
    {NAMED(MPI_LAND)},
    {NAMED(MPI_LOR)},
    {NAMED(MPI_LXOR)},
    {NAMED(MPI_BAND)},
    {NAMED(MPI_BOR)},
    {NAMED(MPI_BXOR)},
    {NAMED(MPI_MINLOC)},
    {NAMED(MPI_MAXLOC)},
    {0},
};

bool is_allowed(MPI_Op op, const struct basic_type *type)
{
    enum family family = type->family;
    bool is_integer = family == C_INTEGERS || family == OTHER_INTEGERS;
    int size = 0; /* Open MPI gives a type that it lacks no bytes. */
    if (type->type == MPI_DATATYPE_NULL || MPI_Type_size(type->type, &size) || !size)
        return false;
    if (op == MPI_SUM || op == MPI_PROD)
        return is_integer || family == REALS || family == COMPLEXES;
    if (op == MPI_MIN || op == MPI_MAX)
        return is_integer || family == REALS;
    if (op == MPI_LAND || op == MPI_LOR || op == MPI_LXOR)
        return family == C_INTEGERS || family == LOGICALS;
    if (op == MPI_BAND || op == MPI_BOR || op == MPI_BXOR)
        return is_integer || family == BYTES;
    return family == PAIRS;
}

size_t packed_size(const struct basic_type *type)
{
    return type->first.size + type->second.size;
}

uint64_t next_random(uint64_t *state)
{
    uint64_t x = *state += 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
    return x ^ x >> 32;
}

/* These hold every value of every type. */
typedef unsigned __int128 whole;
#ifdef __x86_64__
typedef __float128 real;
typedef float _Complex __attribute__((mode(TC))) complex_real;
#else
typedef long double real;
typedef long double _Complex complex_real;
#endif

static bool is_real(struct field field)
{
    return field.number == IEEE || field.number == EXTENDED;
}

/* The tests run on little-endian machines. */
static whole get_whole(struct field field, const void *from)
{
    whole value = 0, sign = (whole)1 << (8 * field.size - 1);
    memcpy(&value, from, field.size);
    return field.number == SIGNED ? (value ^ sign) - sign : value;
}

/* Runs ACTION(type, complex type) with the C types of a real field. */
#define WITH_TYPES_OF(field, ACTION)                                                               \
    if ((field).number == EXTENDED)                                                                \
        ACTION(long double, long double _Complex)                                                  \
    else if ((field).size == 4)                                                                    \
        ACTION(float, float _Complex)                                                              \
    else if ((field).size == 8)                                                                    \
        ACTION(double, double _Complex)                                                            \
    else                                                                                           \
        ACTION(real, complex_real)

static real get_real(struct field field, const void *from)
{
    if (!is_real(field))
        return (real)(__int128)get_whole(field, from);
#define GET(type, unused)                                                                          \
    {                                                                                              \
        type value;                                                                                \
        memcpy(&value, from, sizeof value);                                                        \
        return value;                                                                              \
    }
    WITH_TYPES_OF(field, GET)
}

static void put_real(struct field field, void *to, real value)
{
#define PUT(type, unused)                                                                          \
    {                                                                                              \
        type narrow = (type)value;                                                                 \
        memcpy(to, &narrow, sizeof narrow);                                                        \
    }
    WITH_TYPES_OF(field, PUT)
}

static bool is_nan(real value)
{
    return isnan((double)value);
}

static bool is_negative(real value)
{
    return signbit((double)value);
}

static void random_field(struct field field, enum values values, uint64_t *state, char *to)
{
    static const double special[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0, -0.0, 1, 1e-310};
    uint64_t choice = next_random(state);
    whole bits = (whole)next_random(state) << 64 | next_random(state);
    if (field.number == TRUTH)
        bits &= 1;
    else if (!is_real(field) && choice % 2)
        bits = bits % 4 - 1;
    memcpy(to, &bits, field.size);
    if (!is_real(field))
        return;
    if (values == EXACT)
        put_real(field, to, (int)(bits % 5) - 2);
    else if (choice % 3 == 0)
        put_real(field, to, special[bits % 8]);
    else if (choice % 3 == 1 || field.number == EXTENDED) /* not all bits make an x87 number */
        put_real(field, to, (real)(int16_t)bits / 7);
}

void random_element(const struct basic_type *type, enum values values, uint64_t *state, void *to)
{
    random_field(type->first, values, state, to);
    if (type->second.size)
        random_field(type->second, type->family == PAIRS ? EXACT : values, state,
                     (char *)to + type->first.size);
}

static whole combine_wholes(MPI_Op op, bool is_signed, whole a, whole b)
{
    bool a_is_less = is_signed ? (__int128)a < (__int128)b : a < b;
    if (op == MPI_MIN || op == MPI_MAX)
        return a_is_less == (op == MPI_MIN) ? a : b;
    if (op == MPI_SUM || op == MPI_PROD)
        return op == MPI_SUM ? a + b : a * b;
    if (op == MPI_LAND || op == MPI_LOR || op == MPI_LXOR)
        return op == MPI_LAND ? a && b : op == MPI_LOR ? a || b : !a != !b;
    return op == MPI_BAND ? a & b : op == MPI_BOR ? a | b : a ^ b;
}

static real extreme(MPI_Op op, real a, real b)
{
    if (is_nan(a) || is_nan(b))
        return NAN;
    bool a_is_less = a == b ? is_negative(a) : a < b;
    return a_is_less == (op == MPI_MIN) ? a : b;
}

static bool right_pair_wins(MPI_Op op, const struct basic_type *type, const char *left,
                            const char *right)
{
    real a = get_real(type->first, left), b = get_real(type->first, right);
    if (is_nan(a) != is_nan(b))
        return is_nan(b);
    if (!is_nan(a) && a != b)
        return (b < a) == (op == MPI_MINLOC);
    return get_real(type->second, right + type->first.size) <
           get_real(type->second, left + type->first.size);
}

#define CALCULATE(type)                                                                            \
    {                                                                                              \
        type a, b;                                                                                 \
        memcpy(&a, left, sizeof a);                                                                \
        memcpy(&b, right, sizeof b);                                                               \
        a = op == MPI_SUM ? a + b : a * b;                                                         \
        memcpy(result, &a, sizeof a);                                                              \
    }
#define CALCULATE_REAL(type, complex_type) CALCULATE(type)
#define CALCULATE_COMPLEX(type, complex_type) CALCULATE(complex_type)

void combine_element(MPI_Op op, const struct basic_type *type, void *result, const void *left,
                     const void *right)
{
    struct field field = type->first;
    if (type->family == PAIRS) {
        memmove(result, right_pair_wins(op, type, left, right) ? right : left, packed_size(type));
    } else if (type->family == COMPLEXES) {
        WITH_TYPES_OF(field, CALCULATE_COMPLEX)
    } else if (type->family != REALS) {
        whole value = combine_wholes(op, field.number == SIGNED, get_whole(field, left),
                                     get_whole(field, right));
        memcpy(result, &value, field.size);
    } else if (op == MPI_MIN || op == MPI_MAX) {
        put_real(field, result, extreme(op, get_real(field, left), get_real(field, right)));
    } else {
        WITH_TYPES_OF(field, CALCULATE_REAL)
    }
}

static bool same_field(struct field field, enum values values, const char *left, const char *right)
{
    if (!is_real(field))
        return memcmp(left, right, field.size) == 0;
    real a = get_real(field, left), b = get_real(field, right);
    if (is_nan(a) || is_nan(b))
        return is_nan(a) && is_nan(b);
    return a == b && (values == EXACT || is_negative(a) == is_negative(b));
}

bool same_element(const struct basic_type *type, enum values values, const void *a, const void *b)
{
    size_t offset = type->first.size;
    return same_field(type->first, values, a, b) &&
           same_field(type->second, values, (const char *)a + offset, (const char *)b + offset);
}
