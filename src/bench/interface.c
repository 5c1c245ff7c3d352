#include "src/bench/interface.h"

#include <ctype.h>
#include <dlfcn.h>
#include <stdio.h>

/* An interposer may define the PMPI_ names too, so only the MPI's own file has its own functions.
 * That file is found by a function that nobody has a reason to interpose. */
static void *open_library(enum ud_interface_kind kind)
{
    Dl_info mpi;
    if (kind == UD_AS_LINKED)
        return dlopen(NULL, RTLD_LAZY);
    if (kind == UD_C_API)
        return dlopen("libundying.so.0", RTLD_LAZY | RTLD_NOLOAD);
    if (!dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_library_version"), &mpi))
        return NULL;
    return dlopen(mpi.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
}

static void *find(void *library, enum ud_interface_kind kind, enum ud_bench_form form,
                  const char *name)
{
    char symbol[64];
    int start = snprintf(symbol, sizeof symbol, kind == UD_C_API ? "undying_" : "MPI_");
    snprintf(symbol + start, sizeof symbol - (size_t)start, "%s%s%s",
             form == UD_BENCH_NONBLOCKING ? "i" : "", name,
             form == UD_BENCH_PERSISTENT ? "_init" : "");
    if (kind != UD_C_API)
        symbol[start] = (char)toupper(symbol[start]);
    return dlsym(library, symbol);
}

bool ud_find_interface(enum ud_interface_kind kind, struct ud_interface *interface)
{
    void *library = open_library(kind);
    if (!library)
        return false;
    interface->kind = kind;
    for (int operation = 0; operation < UD_BENCH_OPERATIONS; operation++)
        for (enum ud_bench_form form = 0; form < UD_BENCH_FORMS; form++)
            interface->calls[operation][form] =
                find(library, kind, form, ud_bench_operation_names[operation]);
#if defined MPICH_NUMVERSION && MPICH_NUMVERSION < 50000000
    /* MPICH 4 gets these three wrong when they are restarted, and may abort. */
    for (int operation = UD_BENCH_ALLGATHER; kind == UD_MPI_OWN && operation <= UD_BENCH_SCATTER;
         operation++)
        interface->calls[operation][UD_BENCH_PERSISTENT] = NULL;
#endif
    interface->start = find(library, kind, UD_BENCH_BLOCKING, "start");
    interface->wait = find(library, kind, UD_BENCH_BLOCKING, "wait");
    interface->request_free = find(library, kind, UD_BENCH_BLOCKING, "request_free");
    dlclose(library);
    return interface->start && interface->wait && interface->request_free;
}

/* The forms of an operation differ only in their last parameters. Errors are fatal by default. */
#define LIST(...) __VA_ARGS__
#define CALL(types, values)                                                                        \
    if (form == UD_BENCH_BLOCKING)                                                                 \
        ((int (*)(LIST types))function)(LIST values);                                              \
    else if (form == UD_BENCH_NONBLOCKING)                                                         \
        ((int (*)(LIST types, void *))function)(LIST values, request);                             \
    else                                                                                           \
        ((int (*)(LIST types, MPI_Info, void *))function)(LIST values, MPI_INFO_NULL, request);    \
    break

#define IN const void *
#define OUT void *
#define TYPE MPI_Datatype
#define WORLD MPI_COMM_WORLD

/* The C API differs from MPI's only in the width of counts and displacements. */
#define DISPATCH(name, COUNT, counts, displacements)                                               \
    static void name(void *function, enum ud_bench_operation operation, enum ud_bench_form form,   \
                     const struct ud_bench_arguments *a, union ud_bench_request *request)          \
    {                                                                                              \
        switch (operation) {                                                                       \
        case UD_BENCH_BCAST:                                                                       \
            CALL((OUT, COUNT, TYPE, int, MPI_Comm),                                                \
                 (a->receive, a->count, a->type, a->root, WORLD));                                 \
        case UD_BENCH_REDUCE:                                                                      \
            CALL((IN, OUT, COUNT, TYPE, MPI_Op, int, MPI_Comm),                                    \
                 (a->send, a->receive, a->count, a->type, MPI_SUM, a->root, WORLD));               \
        case UD_BENCH_ALLREDUCE:                                                                   \
            CALL((IN, OUT, COUNT, TYPE, MPI_Op, MPI_Comm),                                         \
                 (a->send, a->receive, a->count, a->type, MPI_SUM, WORLD));                        \
        case UD_BENCH_ALLGATHER:                                                                   \
            CALL((IN, COUNT, TYPE, OUT, COUNT, TYPE, MPI_Comm),                                    \
                 (a->send, a->count, a->type, a->receive, a->count, a->type, WORLD));              \
        case UD_BENCH_GATHER:                                                                      \
        case UD_BENCH_SCATTER:                                                                     \
            CALL((IN, COUNT, TYPE, OUT, COUNT, TYPE, int, MPI_Comm),                               \
                 (a->send, a->count, a->type, a->receive, a->count, a->type, a->root, WORLD));     \
        case UD_BENCH_ALLGATHERV:                                                                  \
            CALL((IN, COUNT, TYPE, OUT, IN, IN, TYPE, MPI_Comm),                                   \
                 (a->send, a->count, a->type, a->receive, a->counts, a->displacements, a->type,    \
                  WORLD));                                                                         \
        case UD_BENCH_GATHERV:                                                                     \
            CALL((IN, COUNT, TYPE, OUT, IN, IN, TYPE, int, MPI_Comm),                              \
                 (a->send, a->count, a->type, a->receive, a->counts, a->displacements, a->type,    \
                  a->root, WORLD));                                                                \
        case UD_BENCH_SCATTERV:                                                                    \
            CALL((IN, IN, IN, TYPE, OUT, COUNT, TYPE, int, MPI_Comm),                              \
                 (a->send, a->counts, a->displacements, a->type, a->receive, a->count, a->type,    \
                  a->root, WORLD));                                                                \
        default:                                                                                   \
            CALL((MPI_Comm), (WORLD));                                                             \
        }                                                                                          \
    }

DISPATCH(call_mpi, int, counts, displacements)
DISPATCH(call_api, MPI_Count, wide_counts, wide_displacements)

void ud_bench_call(const struct ud_interface *interface, enum ud_bench_operation operation,
                   enum ud_bench_form form, const struct ud_bench_arguments *arguments,
                   union ud_bench_request *request)
{
    void *function = interface->calls[operation][form];
    if (interface->kind == UD_C_API)
        call_api(function, operation, form, arguments, request);
    else
        call_mpi(function, operation, form, arguments, request);
}
