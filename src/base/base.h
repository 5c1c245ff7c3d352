/* The few names that every layer uses. */
#ifndef UNDYING_BASE_BASE_H
#define UNDYING_BASE_BASE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* In place of a process or a rank. A rank counts within a communicator; a process is a rank of the
 * world, and is what schedules and messages name. */
#define UD_NOBODY UINT32_MAX

typedef uint64_t ud_time; /* nanoseconds */
#define UD_MILLISECOND ((ud_time)1000000)
#define UD_NEVER UINT64_MAX

/* A small collective spends a fifth of its instructions on entering and leaving functions, unless
 * the steps that it always takes are inlined, across files too, and the rare ones are not. */
#define UD_INLINE inline __attribute__((always_inline))
#define UD_RARE __attribute__((noinline, cold))
#define UD_NOINLINE __attribute__((noinline))

/* The structure of which `pointer` is the `member`. */
#define UD_OWNER(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

static inline uint64_t ud_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t ud_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* SplitMix64's finaliser: a bijection that scatters neighbouring inputs. */
static inline uint64_t ud_mix(uint64_t x)
{
    x += 0x9e3779b97f4a7c15U;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31);
}

static inline uint64_t ud_hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        seed = ud_mix(seed + ((const unsigned char *)bytes)[i]);
    return seed;
}

#endif
