/* From an MPI datatype to the shape of one element. */
#ifndef UNDYING_DATATYPE_DECODE_H
#define UNDYING_DATATYPE_DECODE_H

#include "src/datatype/shape.h"

#include <mpi.h>

struct ud_element {
    struct ud_type_shape shape;
    uintptr_t extent;
};

/* Returns an MPI error class. The arena needs freeing either way. */
int ud_decode_type(MPI_Datatype type, struct ud_arena *arena, struct ud_element *element);

#endif
