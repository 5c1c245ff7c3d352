#ifndef UNDYING_DATATYPE_COPY_H
#define UNDYING_DATATYPE_COPY_H

#include "src/datatype/move.h"
#include "src/datatype/shape.h"

/* Copies `length` packed bytes, from `offset` on, out of the shape at `base` or into it. */
void ud_shape_copy(const struct ud_type_shape *shape, uintptr_t base, uint64_t offset,
                   uintptr_t packed, uint64_t length, enum ud_direction direction);

#endif
