/* The preloaded library. It may land in any program of a job script, and loading an MPI has effects
 * there: UCX, for one, takes over SIGHUP. So this links only to the C library, and loads
 * libundying.so at the first MPI call. From then on, a call is one jump.
 *
 * It defines each call under both of its names, and so sits between a profiler and the MPI:
 *
 *     program -> MPI_Wait [-> profiler -> PMPI_Wait] -> wrapper -> the MPI's PMPI_Wait
 *
 * The PMPI_ names also catch the MPI's Fortran bindings. They must not catch the wrappers, the rest
 * of libundying.so, or the MPI when it calls itself, so the imports of those two are redirected. */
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
#include "src/pmpi/front/imports.h"

/* Each family of MPIs with one binary interface has a symbol that the others lack. */
#if defined OPEN_MPI
static const char family[] = "Open MPI", hallmark[] = "ompi_mpi_comm_world";
#elif defined MPICH_VERSION
static const char family[] = "MPICH", hallmark[] = "MPIR_Dup_fn";
#else
static const char family[] = "", hallmark[] = "PMPI_Get_version";
#endif

static void load(void);
static pthread_once_t loaded = PTHREAD_ONCE_INIT;

/* No call has more than thirteen arguments, and each is an integer or a pointer. They pass through
 * as machine words, which holds for another MPI's handles too. */
#define PARAMETERS                                                                                 \
    long a, long b, long c, long d, long e, long f, long g, long h, long i, long j, long k,        \
        long l, long m
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m
typedef int call(PARAMETERS);

#define ENTRY(name)                                                                                \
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
    }                                                                                              \
    call exported_##name __asm__(#name) __attribute__((alias("entry_" #name)));
#define ENTRIES(name) ENTRY(MPI_##name) ENTRY(PMPI_##name)
#define EXTENSION_ENTRIES(name) ENTRY(MPIX_##name) ENTRY(PMPIX_##name)
UD_CALLS(ENTRIES)
UD_WATCHED_CALLS(ENTRIES)
UD_EXTENSIONS(EXTENSION_ENTRIES)
UD_FORTRAN_CALLS(ENTRY)

// clang-format off
#define PAIR(name, watched) \
    {#name, "P" #name, UD_WRAPPER_PREFIX #name, &target_##name, &target_P##name, watched},
#define ROW(name) PAIR(MPI_##name, false)
#define WATCHED_ROW(name) PAIR(MPI_##name, true)
#define EXTENSION_ROW(name) PAIR(MPIX_##name, false)
#define FORTRAN_ROW(name) \
    {#name, #name, UD_WRAPPER_PREFIX #name, &target_##name, &target_##name, false},
static const struct row {
    const char *name, *profiling_name, *wrapper_name;
    call *_Atomic *target, *_Atomic *profiling_target;
    bool watched; /* only `undying run` needs the wrapper */
} rows[] = {
    UD_CALLS(ROW) UD_WATCHED_CALLS(WATCHED_ROW) UD_EXTENSIONS(EXTENSION_ROW)
    UD_FORTRAN_CALLS(FORTRAN_ROW)
};
// clang-format on

enum { ROWS = sizeof rows / sizeof *rows };

static void *mpi;

/* The definition that the interposer hides: the MPI's, or that of a tool which is loaded later and
 * takes the same name. NULL if there is none. */
static void *beneath(const char *name)
{
    void *next = dlsym(RTLD_NEXT, name);
    return next || !mpi ? next : dlsym(mpi, name);
}

static bool to_mpi(const char *import, void **address)
{
    if (!strstr(import, "MPI") && !strstr(import, "ompi_attr"))
        return false; /* a short cut, as an MPI has thousands of imports */
    for (const struct row *row = rows; row < rows + ROWS; row++) {
        if (strcmp(import, row->name) == 0 || strcmp(import, row->profiling_name) == 0) {
            *address = beneath(row->profiling_name);
            return true;
        }
    }
    return false;
}

/* A profiler that is loaded after the interposer has the MPI_ name, and not the PMPI_ name. */
static void *later_profiler(const struct row *row)
{
    void *next = beneath(row->name);
    void *profiling = beneath(row->profiling_name);
    Dl_info tool;
    Dl_info below;
    bool apart = next != profiling && next != dlsym(mpi, row->name) && dladdr(next, &tool) &&
                 dladdr(profiling, &below) && tool.dli_fbase != below.dli_fbase;
    return apart ? next : NULL;
}

/* Opens the program's MPI, if it has one, and returns the name of its file. An interpreter loads it
 * outside the global scope, so each library is asked in turn, after the program itself. It then
 * joins the global scope, where it comes before the one that libundying.so was linked to. */
static const char *open_mpi(void)
{
    for (const struct link_map *map = _r_debug.r_map; map; map = map->l_next) {
        void *library = dlopen(*map->l_name ? map->l_name : NULL, RTLD_LAZY | RTLD_NOLOAD);
        if (!library)
            continue;
        Dl_info file;
        void *any_call = dlsym(library, "PMPI_Get_version");
        dlclose(library);
        if (any_call && dladdr(any_call, &file)) {
            mpi = dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_GLOBAL);
            return file.dli_fname;
        }
    }
    return NULL;
}

static bool is_supervised(void)
{
    return getenv("UNDYING_RUN_RECORD");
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
    bool supervised = is_supervised();
    if (supervised || is_first_rank())
        fprintf(
            stderr,
            "undying: this library was built for %s, but the program uses another MPI (%s), %s; "
            "build it with --repo_env=MPICC=<that MPI's mpicc>\n",
            family, path, supervised ? "so it could not survive a death" : "which gets every call");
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
    if (library && dlsym(library, rows->wrapper_name))
        return library;
    const char *why = dlerror();
    fprintf(stderr, "undying: the interposer needs %s beside it: %s\n", name, why ? why : "");
    exit(EXIT_FAILURE);
}

static void stand_aside(void)
{
    for (const struct row *row = rows; row < rows + ROWS; row++) {
        *row->target = (call *)beneath(row->name);
        *row->profiling_target = (call *)beneath(row->profiling_name);
    }
}

static void interpose(void)
{
    void *library = open_library();
    if (!mpi) /* the linker has dropped it, as the interposer defines all that the program calls */
        open_mpi();
    if (!ud_redirect_imports(library, to_mpi) || !ud_redirect_imports(mpi, to_mpi)) {
        perror("undying: cannot connect the library to the MPI");
        exit(EXIT_FAILURE);
    }
    for (const struct row *row = rows; row < rows + ROWS; row++) {
        void *wrapper = row->watched && !is_supervised() ? beneath(row->profiling_name)
                                                         : dlsym(library, row->wrapper_name);
        void *profiler = later_profiler(row);
        *row->profiling_target = (call *)wrapper;
        *row->target = (call *)(profiler ? profiler : wrapper);
    }
}

static void load(void)
{
    const char *path = open_mpi();
    if (!mpi || dlsym(mpi, hallmark)) {
        interpose();
    } else {
        explain_wrong_mpi(path);
        stand_aside();
    }
}
