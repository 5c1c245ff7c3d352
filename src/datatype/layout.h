/* An MPI datatype, decoded so that any range of its packed bytes can be copied without MPI. */
#ifndef UNDYING_DATATYPE_LAYOUT_H
#define UNDYING_DATATYPE_LAYOUT_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Immutable and counted, so it outlives its datatype and any thread may use it. */
struct ud_layout;

/* `count` elements of a type, relative to the buffer's address. */
struct ud_elements {
    uint64_t size;            /* packed */
    struct ud_layout *layout; /* NULL: the bytes are dense, from `offset` on */
    MPI_Aint offset;
    uint64_t element_size; /* packed */
    MPI_Aint extent;
};

/* The MPI has refused an uncommitted type, and has called the communicator's error handler. */
enum { UD_TYPE_REFUSED = -2 };

/* Takes a reference on the layout, if there is one. Thread-safe. Returns UD_TYPE_REFUSED, or an MPI
 * error class that it has not raised: MPI_ERR_TYPE for a null type, MPI_ERR_COUNT for a negative
 * count or a size beyond 63 bits, or MPI_ERR_NO_MEM. */
int ud_describe(MPI_Count count, MPI_Datatype type, MPI_Comm comm, struct ud_elements *elements);

/* These call no MPI, and take NULL. */
void ud_layout_retain(struct ud_layout *layout);
void ud_layout_release(struct ud_layout *layout);

/* `offset` and `length` count packed bytes, and may span elements. These allocate nothing and
 * call no MPI. The buffer may be MPI_BOTTOM. */
void ud_layout_gather(const struct ud_layout *layout, const void *buffer, uint64_t offset, void *to,
                      size_t length);
void ud_layout_scatter(const struct ud_layout *layout, void *buffer, uint64_t offset,
                       const void *from, size_t length);

/* Called after MPI's start and before its end, with no other call running; ud_describe works only
 * between them. Both are local. In between, one communicator of this process alone is held. */
int ud_layouts_open(void);
void ud_layouts_close(void);

#endif
