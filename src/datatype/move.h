/* The innermost loops, between the user's memory and packed bytes. They neither read nor write a
 * byte outside the blocks, since the gaps may be another thread's. */
#ifndef UNDYING_DATATYPE_MOVE_H
#define UNDYING_DATATYPE_MOVE_H

#include <stddef.h>
#include <stdint.h>

enum ud_direction { UD_PACK, UD_UNPACK };

struct ud_loop {
    uint64_t count;
    uintptr_t user_stride, packed_stride;
};

/* One block, which is not empty. */
void ud_move(uintptr_t user, uintptr_t packed, size_t size, enum ud_direction direction);

/* A block at each step of two nested loops. */
void ud_move_grid(uintptr_t user, uintptr_t packed, size_t size, const struct ud_loop *outer,
                  const struct ud_loop *inner, enum ud_direction direction);

/* A block of 1, 2, 4, 8 or 16 bytes at each of `count` offsets from `user`. */
void ud_move_grains(uintptr_t user, uintptr_t packed, size_t size, const int32_t *offsets,
                    uint64_t count, enum ud_direction direction);

#endif
