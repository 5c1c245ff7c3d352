/* Each kernel is a loop around a function that combines one element. */
#include "src/operator/kernels.h"

#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* NOLINTBEGIN(bugprone-macro-parentheses): the macros' arguments are types. */

#define INLINE static inline __attribute__((always_inline))

/* Loading and storing at any alignment. A store zeroes the padding of an x87 number, which would
 * otherwise hold whatever was on the stack. */
#define SCALAR(t, type, value_bytes)                                                               \
    typedef type t;                                                                                \
    INLINE t load_##t(const char *from)                                                            \
    {                                                                                              \
        t value;                                                                                   \
        memcpy(&value, from, sizeof value);                                                        \
        return value;                                                                              \
    }                                                                                              \
    INLINE void store_##t(char *to, t value)                                                       \
    {                                                                                              \
        memcpy(to, &value, value_bytes);                                                           \
        memset(to + (value_bytes), 0, sizeof value - (value_bytes));                               \
    }

/* An element depends on no other, which the pragma tells the compiler. It then needs no check for
 * overlap, which would send calls that work in place to a scalar loop. */
#define LOOP(name, step, size, attributes, pragma)                                                 \
    attributes static void name(void *result, const void *left, const void *right, size_t bytes)   \
    {                                                                                              \
        size_t count = bytes / (size);                                                             \
        pragma for (size_t i = 0; i < count; i++)                                                  \
            step((char *)result + i * (size), (const char *)left + i * (size),                     \
                 (const char *)right + i * (size));                                                \
    }

#define PLAIN_LOOP(name, size) LOOP(name, name##_step, size, , )
#define PLAIN(name)                                                                                \
    {                                                                                              \
        name, name, name                                                                           \
    }

#define SIMD _Pragma("omp simd")
#ifdef __x86_64__
#define VECTOR_LOOP(name, size)                                                                    \
    LOOP(name, name##_step, size, , SIMD)                                                          \
    LOOP(name##_avx2, name##_step, size, __attribute__((target("avx2"))), SIMD)                    \
    LOOP(name##_avx512, name##_step, size,                                                         \
         __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl"))), SIMD)
#define VECTOR(name)                                                                               \
    {                                                                                              \
        name, name##_avx2, name##_avx512                                                           \
    }
#else
#define VECTOR_LOOP(name, size) LOOP(name, name##_step, size, , SIMD)
#define VECTOR(name) PLAIN(name)
#endif

/* The kernel `op_t`, whose result is an expression in `a` and `b`. `how` is PLAIN or VECTOR. */
#define KERNEL(how, op, t, expression)                                                             \
    INLINE void op##_##t##_step(char *result, const char *left, const char *right)                 \
    {                                                                                              \
        t a = load_##t(left), b = load_##t(right);                                                 \
        store_##t(result, (t)(expression));                                                        \
    }                                                                                              \
    how##_LOOP(op##_##t, sizeof(t))

/* Only the order depends on the sign. All else is done unsigned, where overflow wraps; the 1U keeps
 * narrow operands from being promoted to int. */
#define INTEGERS(how, s, signed_type, u, unsigned_type)                                            \
    SCALAR(s, signed_type, sizeof(s))                                                              \
    SCALAR(u, unsigned_type, sizeof(u))                                                            \
    KERNEL(how, max, s, a > b ? a : b)                                                             \
    KERNEL(how, min, s, a < b ? a : b)                                                             \
    KERNEL(how, max, u, a > b ? a : b)                                                             \
    KERNEL(how, min, u, a < b ? a : b)                                                             \
    KERNEL(how, sum, u, a + b)                                                                     \
    KERNEL(how, prod, u, 1U * a * b)                                                               \
    KERNEL(how, land, u, (a != 0) & (b != 0))                                                      \
    KERNEL(how, lor, u, (a | b) != 0)                                                              \
    KERNEL(how, lxor, u, (a != 0) ^ (b != 0))                                                      \
    KERNEL(how, band, u, (a) & (b))                                                                \
    KERNEL(how, bor, u, a | b)                                                                     \
    KERNEL(how, bxor, u, a ^ b)

INTEGERS(VECTOR, i8, int8_t, u8, uint8_t)
INTEGERS(VECTOR, i16, int16_t, u16, uint16_t)
INTEGERS(VECTOR, i32, int32_t, u32, uint32_t)
INTEGERS(VECTOR, i64, int64_t, u64, uint64_t)
INTEGERS(PLAIN, i128, __int128, u128, unsigned __int128)

/* `u` is the unsigned type of the same size, in which these choose between values without a branch.
 *
 * Given two NaNs, a processor returns its first operand, and a compiler may order the operands one
 * way in the vector loop and the other way in its tail. So a NaN on the left meets only a zero.
 *
 * A minimum keeps each operand that is NaN or no greater than the other, and joins the bits of what
 * it kept: that turns two zeros into the negative one, and two NaNs into a NaN, in any order. */
#define REALS(how, t, type, u)                                                                     \
    SCALAR(t, type, sizeof(t))                                                                     \
    INLINE u bits_if_##t(bool condition, t value)                                                  \
    {                                                                                              \
        return load_##u((const char *)&value) & -(u)condition;                                     \
    }                                                                                              \
    INLINE t from_bits_##t(u bits)                                                                 \
    {                                                                                              \
        return load_##t((const char *)&bits);                                                      \
    }                                                                                              \
    INLINE t least_##t(t a, t b)                                                                   \
    {                                                                                              \
        return from_bits_##t(bits_if_##t((a <= b) | (a != a), a) |                                 \
                             bits_if_##t((b <= a) | (b != b), b));                                 \
    }                                                                                              \
    KERNEL(how, sum, t, a + from_bits_##t(bits_if_##t(a == a, b)))                                 \
    KERNEL(how, prod, t, (a)*from_bits_##t(bits_if_##t(a == a, b)))                                \
    KERNEL(how, min, t, least_##t(a, b))                                                           \
    KERNEL(how, max, t, -least_##t(-a, -b))

REALS(VECTOR, f32, float, u32)
REALS(VECTOR, f64, double, u64)

SCALAR(fld, long double, (LDBL_MANT_DIG == 64 ? 10 : sizeof(fld)))
KERNEL(PLAIN, sum, fld, a + b)
KERNEL(PLAIN, prod, fld, (a) * (b))
KERNEL(PLAIN, min, fld, isnan(a) || a < b || (a == b && signbit(a)) ? a : b)
KERNEL(PLAIN, max, fld, isnan(a) || a > b || (a == b && signbit(b)) ? a : b)

/* C's own product, which recovers infinities as the MPIs' does. A sum is that of the parts. */
#define COMPLEX_PRODUCT(t, complex_type)                                                           \
    INLINE void complex_prod_##t##_step(char *result, const char *left, const char *right)         \
    {                                                                                              \
        union {                                                                                    \
            t parts[2];                                                                            \
            complex_type whole;                                                                    \
        } a = {{load_##t(left), load_##t(left + sizeof(t))}},                                      \
          b = {{load_##t(right), load_##t(right + sizeof(t))}};                                    \
        a.whole *= b.whole;                                                                        \
        store_##t(result, a.parts[0]);                                                             \
        store_##t(result + sizeof(t), a.parts[1]);                                                 \
    }                                                                                              \
    PLAIN_LOOP(complex_prod_##t, 2 * sizeof(t))

COMPLEX_PRODUCT(f32, float _Complex)
COMPLEX_PRODUCT(f64, double _Complex)
COMPLEX_PRODUCT(fld, long double _Complex)

/* Fortran's REAL*16. On x86-64 a long double has the same size, but another format. */
#ifdef __x86_64__
#define HAS_F128
typedef float _Complex __attribute__((mode(TC))) complex_f128;
REALS(PLAIN, f128, __float128, u128)
COMPLEX_PRODUCT(f128, complex_f128)
#elif LDBL_MANT_DIG == 113
#define HAS_F128
REALS(PLAIN, f128, long double, u128)
COMPLEX_PRODUCT(f128, long double _Complex)
#endif

/* The winner's pair is copied whole. `a != a` holds only for NaN. */
#define LOCATION(op, beats, t, index)                                                              \
    INLINE void op##_##t##_##index##_step(char *result, const char *left, const char *right)       \
    {                                                                                              \
        t a = load_##t(left), b = load_##t(right);                                                 \
        bool a_wins = a beats b || (a != a && b == b), b_wins = b beats a || (b != b && a == a);   \
        if (!a_wins && !b_wins)                                                                    \
            b_wins = load_##index(right + sizeof(t)) < load_##index(left + sizeof(t));             \
        memmove(result, b_wins ? right : left, sizeof(t) + sizeof(index));                         \
    }                                                                                              \
    PLAIN_LOOP(op##_##t##_##index, sizeof(t) + sizeof(index))
#define PAIRS(t, index) LOCATION(maxloc, >, t, index) LOCATION(minloc, <, t, index)

PAIRS(i16, i32)
PAIRS(i32, i32)
PAIRS(i64, i32)
PAIRS(f32, i32)
PAIRS(f64, i32)
PAIRS(fld, i32)
PAIRS(i64, i64)
PAIRS(f32, f32)
PAIRS(f64, f64)

#define ORDER(how, t) [UD_MAX] = how(max_##t), [UD_MIN] = how(min_##t)
#define ARITHMETIC(how, t) [UD_SUM] = how(sum_##t), [UD_PROD] = how(prod_##t)
#define LOGIC(how, u)                                                                              \
    [UD_LAND] = how(land_##u), [UD_LOR] = how(lor_##u), [UD_LXOR] = how(lxor_##u),                 \
    [UD_BAND] = how(band_##u), [UD_BOR] = how(bor_##u), [UD_BXOR] = how(bxor_##u)

#define INTEGER_ROW(kind, how, t, u)                                                               \
    {                                                                                              \
        kind, sizeof(t),                                                                           \
        {                                                                                          \
            ORDER(how, t), ARITHMETIC(how, u), LOGIC(how, u)                                       \
        }                                                                                          \
    }
#define REAL_ROW(kind, how, t)                                                                     \
    {                                                                                              \
        kind, sizeof(t),                                                                           \
        {                                                                                          \
            ORDER(how, t), ARITHMETIC(how, t)                                                      \
        }                                                                                          \
    }
#define COMPLEX_ROW(kind, how, t)                                                                  \
    {                                                                                              \
        kind, 2 * sizeof(t),                                                                       \
        {                                                                                          \
            [UD_SUM] = how(sum_##t), [UD_PROD] = PLAIN(complex_prod_##t)                           \
        }                                                                                          \
    }
#define PAIR_ROW(kind, t, index)                                                                   \
    {                                                                                              \
        kind, sizeof(t) + sizeof(index),                                                           \
        {                                                                                          \
            [UD_MAXLOC] = PLAIN(maxloc_##t##_##index), [UD_MINLOC] = PLAIN(minloc_##t##_##index)   \
        }                                                                                          \
    }

/* NOLINTEND(bugprone-macro-parentheses) */

static const struct row {
    enum ud_element_kind kind;
    size_t size;
    ud_kernel *kernels[UD_OPERATORS][UD_INSTRUCTION_SETS];
} rows[] = {
    INTEGER_ROW(UD_SIGNED_INTEGER, VECTOR, i8, u8),
    INTEGER_ROW(UD_SIGNED_INTEGER, VECTOR, i16, u16),
    INTEGER_ROW(UD_SIGNED_INTEGER, VECTOR, i32, u32),
    INTEGER_ROW(UD_SIGNED_INTEGER, VECTOR, i64, u64),
    INTEGER_ROW(UD_SIGNED_INTEGER, PLAIN, i128, u128),
    INTEGER_ROW(UD_UNSIGNED_INTEGER, VECTOR, u8, u8),
    INTEGER_ROW(UD_UNSIGNED_INTEGER, VECTOR, u16, u16),
    INTEGER_ROW(UD_UNSIGNED_INTEGER, VECTOR, u32, u32),
    INTEGER_ROW(UD_UNSIGNED_INTEGER, VECTOR, u64, u64),
    INTEGER_ROW(UD_UNSIGNED_INTEGER, PLAIN, u128, u128),
    REAL_ROW(UD_REAL, VECTOR, f32),
    REAL_ROW(UD_REAL, VECTOR, f64),
    REAL_ROW(UD_LONG_DOUBLE, PLAIN, fld),
    COMPLEX_ROW(UD_COMPLEX, VECTOR, f32),
    COMPLEX_ROW(UD_COMPLEX, VECTOR, f64),
    COMPLEX_ROW(UD_LONG_COMPLEX, PLAIN, fld),
#ifdef HAS_F128
    REAL_ROW(UD_REAL, PLAIN, f128),
    COMPLEX_ROW(UD_COMPLEX, PLAIN, f128),
#endif
    PAIR_ROW(UD_SIGNED_AND_INT, i16, i32),
    PAIR_ROW(UD_SIGNED_AND_INT, i32, i32),
    PAIR_ROW(UD_SIGNED_AND_INT, i64, i32),
    PAIR_ROW(UD_REAL_AND_INT, f32, i32),
    PAIR_ROW(UD_REAL_AND_INT, f64, i32),
    PAIR_ROW(UD_LONG_DOUBLE_AND_INT, fld, i32),
    PAIR_ROW(UD_TWO_SIGNED, i32, i32),
    PAIR_ROW(UD_TWO_SIGNED, i64, i64),
    PAIR_ROW(UD_TWO_REALS, f32, f32),
    PAIR_ROW(UD_TWO_REALS, f64, f64),
};

ud_kernel *ud_find_kernel(enum ud_operator op, enum ud_element_kind kind, size_t element_size,
                          enum ud_instructions instructions)
{
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        if (rows[i].kind == kind && rows[i].size == element_size)
            return rows[i].kernels[op][instructions];
    return NULL;
}

enum ud_instructions ud_best_instructions(void)
{
#ifdef __x86_64__
    __builtin_cpu_init(); /* MPI may be started from another library's constructor. */
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
        return UD_AVX512;
    if (__builtin_cpu_supports("avx2"))
        return UD_AVX2;
#endif
    return UD_BASELINE;
}
