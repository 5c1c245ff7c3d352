/* The preloaded library. It may land in any program of a job script, and loading an MPI has effects
 * there: UCX, for one, takes over SIGHUP. So this links only to the C library, and loads
 * libundying.so at the first MPI call. From then on, a call is one jump. */
#include "src/pmpi/front/front.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "src/pmpi/calls.h"

/* Each family of MPIs with one binary interface has a symbol that the others lack. */
#if defined OPEN_MPI
static const char family[] = "Open MPI", hallmark[] = "ompi_mpi_comm_world";
#elif defined MPICH_VERSION
static const char family[] = "MPICH", hallmark[] = "MPIR_Dup_fn";
#else
static const char family[] = "", hallmark[] = "PMPI_Init";
#endif

/* No call has more than ten arguments, and each is an integer or a pointer. They pass through as
 * machine words, which holds for another MPI's handles too. */
#define PARAMETERS long a, long b, long c, long d, long e, long f, long g, long h, long i, long j
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j
typedef int call(PARAMETERS);

static void load(void);
static pthread_once_t loaded = PTHREAD_ONCE_INIT;

#define RELAY(name)                                                                                \
    static call first_##name;                                                                      \
    static call *_Atomic target_##name = first_##name;                                             \
    static int entry_##name(PARAMETERS)                                                            \
    {                                                                                              \
        return atomic_load_explicit(&target_##name, memory_order_relaxed)(ARGUMENTS);              \
    }                                                                                              \
    static int first_##name(PARAMETERS)                                                            \
    {                                                                                              \
        pthread_once(&loaded, load);                                                               \
        return entry_##name(ARGUMENTS);                                                            \
    }
#define ENTRY(name)                                                                                \
    RELAY(name)                                                                                    \
    call exported_##name __asm__("MPI_" #name) __attribute__((alias("entry_" #name)));
UD_CALLS(ENTRY)
UD_FORTRAN_CALLS(RELAY)

#define ROW(name)                                                                                  \
    {"MPI_" #name, "PMPI_" #name, UD_WRAPPER_PREFIX "MPI_" #name, entry_##name, &target_##name},
#define FORTRAN_ROW(name) {#name, #name, UD_FORTRAN_PREFIX #name, entry_##name, &target_##name},
static const struct row {
    const char *name, *import, *wrapper;
    call *entry;
    call *_Atomic *target;
} rows[] = {UD_CALLS(ROW) UD_FORTRAN_CALLS(FORTRAN_ROW){NULL, NULL, NULL, NULL, NULL}};

uintptr_t ud_entry_for(const char *import)
{
    const struct row *row = rows;
    while (row->name && strcmp(row->import, import) != 0)
        row++;
    return (uintptr_t)row->entry;
}

/* The file of the program's MPI, or NULL. An interpreter loads it outside the global scope, so each
 * library is asked in turn, after the program itself. */
static const char *find_mpi(void)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        void *library = dlopen(*map->l_name ? map->l_name : NULL, RTLD_LAZY | RTLD_NOLOAD);
        if (!library)
            continue;
        Dl_info mpi;
        void *init = dlsym(library, "PMPI_Init");
        dlclose(library);
        if (init && dladdr(init, &mpi))
            return mpi.dli_fname;
    }
    return NULL;
}

static bool is_first_rank(void)
{
    static const char *const variables[] = {"PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        const char *rank = getenv(variables[i]);
        if (rank)
            return strcmp(rank, "0") == 0;
    }
    return true;
}

/* The program runs on without the library, unless its user counts on surviving a death. */
static void explain_wrong_mpi(const char *path)
{
    bool supervised = getenv("UNDYING_RUN_RECORD");
    if (supervised || is_first_rank())
        fprintf(
            stderr,
            "undying: this library was built for %s, but the program uses another MPI (%s), %s; "
            "build it with --repo_env=MPICC=<that MPI's mpicc>\n",
            family, path,
            supervised ? "so it could not survive a death" : "which gets every broadcast");
    if (supervised)
        exit(EXIT_FAILURE);
}

/* The one that the program has linked, so that there is one runtime, or else the one next door. A
 * rank that went on without it would leave the others waiting. */
static void *open_library(void)
{
    static const char name[] = "libundying.so.0";
    void *library = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
    Dl_info own;
    char path[PATH_MAX + sizeof name];
    if (!library && dladdr(rows, &own) && realpath(own.dli_fname, path)) {
        memcpy(strrchr(path, '/') + 1, name, sizeof name);
        library = dlopen(path, RTLD_NOW);
    }
    if (library && dlsym(library, rows->wrapper))
        return library;
    const char *why = dlerror();
    fprintf(stderr, "undying: the interposer needs %s beside it: %s\n", name, why ? why : "");
    exit(EXIT_FAILURE);
}

static void load(void)
{
    /* In the global scope, the program's MPI comes before the one that the library was linked to.
     */
    const char *path = find_mpi();
    void *mpi = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL) : NULL;
    bool fits = !mpi || dlsym(mpi, hallmark);
    if (!fits)
        explain_wrong_mpi(path);
    void *library = fits ? open_library() : mpi;
    for (const struct row *row = rows; row->name; row++)
        *row->target = (call *)dlsym(library, fits ? row->wrapper : row->name);
}
