/* The three ways to make a collective call on the world. Functions are found by name at run time,
 * so one program can time all three, and can be built with an MPI alone. */
#ifndef UNDYING_BENCH_INTERFACE_H
#define UNDYING_BENCH_INTERFACE_H

#include <mpi.h>

#include "src/bench/cell.h"

enum ud_interface_kind {
    UD_AS_LINKED, /* what a program gets: the interposer's functions, if it is preloaded */
    UD_MPI_OWN,   /* from the MPI's own file, past any interposer */
    UD_C_API,     /* from libundying.so, which must be loaded already */
};

/* Room for a request of either kind. */
union ud_bench_request {
    MPI_Request mpi;
    void *api;
};

struct ud_interface {
    enum ud_interface_kind kind;
    void *calls[UD_BENCH_OPERATIONS][UD_BENCH_FORMS]; /* NULL where there is none */
    int (*start)(union ud_bench_request *request);
    int (*wait)(union ud_bench_request *request, MPI_Status *status);
    int (*request_free)(union ud_bench_request *request);
};

/* False if the interface is not there at all. Call it after MPI_Init. */
bool ud_find_interface(enum ud_interface_kind kind, struct ud_interface *interface);

/* All blocks have `count` elements, and lie in rank order. Reductions are sums. */
struct ud_bench_arguments {
    const void *send;
    void *receive; /* also a broadcast's buffer */
    int count, root;
    MPI_Datatype type;
    /* For the v forms: as MPI takes them, and as the C API does. */
    int *counts, *displacements;
    MPI_Count *wide_counts;
    MPI_Aint *wide_displacements;
};

/* The blocking call, the nonblocking one, or the persistent one's init. */
void ud_bench_call(const struct ud_interface *interface, enum ud_bench_operation operation,
                   enum ud_bench_form form, const struct ud_bench_arguments *arguments,
                   union ud_bench_request *request);

#endif
