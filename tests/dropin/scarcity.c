/* Preloaded ahead of the interposer, to take away what SCARCE names once the MPI itself is up:
 *
 *   descriptors  no more can be opened
 *   dev_shm      it is filled to the brim
 *   syscalls     the kernel refuses single-copy transfers and membarrier
 *   ipc          rank 1 is in an IPC namespace of its own
 *   requests     the MPI refuses rank 1 its first two generalized requests
 *   threads      none can be started after set-up
 *   /a/file      on SCARCE_RANK, one of the library's allocations fails: the first, in set-up or in
 *                MPI_Comm_split, from a place in the code that the file does not list yet */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <mpi.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

#define NEXT(name)                                                                                 \
    static __typeof__(name) *next;                                                                 \
    if (!next)                                                                                     \
    next = dlsym(RTLD_NEXT, #name)

static enum { ELSEWHERE, IN_INIT, IN_SPLIT } phase;
static _Thread_local __attribute__((tls_model("initial-exec"))) int tried = -1; /* the file */

static bool is_in_library(const void *caller, Dl_info *place)
{
    return dladdr(caller, place) && strstr(place->dli_fname, "libundying.so");
}

static bool fails(const void *caller)
{
    Dl_info place;
    if (tried < 0 || !phase || !is_in_library(caller, &place))
        return false;
    uintptr_t site = ((uintptr_t)caller - (uintptr_t)place.dli_fbase) * 4 + phase;
    lseek(tried, 0, SEEK_SET);
    for (uintptr_t listed = 0; read(tried, &listed, sizeof listed) > 0;)
        if (listed == site)
            return false;
    if (write(tried, &site, sizeof site) < 0)
        abort();
    tried = -1;
    fprintf(stderr, "an allocation has failed, at %#lx\n", site / 4);
    errno = ENOMEM;
    return true;
}

#define FALLIBLE(type, name, parameters, arguments, failure)                                       \
    type name parameters                                                                           \
    {                                                                                              \
        NEXT(name);                                                                                \
        return fails(__builtin_return_address(0)) ? (failure) : next arguments;                    \
    }

FALLIBLE(void *, malloc, (size_t size), (size), NULL)
FALLIBLE(void *, calloc, (size_t count, size_t size), (count, size), NULL)
FALLIBLE(void *, realloc, (void *old, size_t size), (old, size), NULL)
FALLIBLE(void *, aligned_alloc, (size_t alignment, size_t size), (alignment, size), NULL)
FALLIBLE(int, shmget, (key_t key, size_t size, int flags), (key, size, flags), -1)
FALLIBLE(void *, shmat, (int id, const void *at, int flags), (id, at, flags), (void *)-1)

static bool lacks_threads;

int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*run)(void *),
                   void *context)
{
    NEXT(pthread_create);
    if (lacks_threads && !phase) {
        fputs("a thread was refused\n", stderr);
        return EAGAIN;
    }
    return fails(__builtin_return_address(0)) ? EAGAIN : next(thread, attributes, run, context);
}

static int refusals;

int PMPI_Grequest_start(MPI_Grequest_query_function *query, MPI_Grequest_free_function *release,
                        MPI_Grequest_cancel_function *cancel, void *state, MPI_Request *request)
{
    NEXT(PMPI_Grequest_start);
    return refusals-- > 0 ? MPI_ERR_NO_MEM : next(query, release, cancel, state, request);
}

static bool deny(unsigned call)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
           !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules});
}

/* The test has mounted a small one. The filler has no name, and goes with the process. */
static bool fill_dev_shm(void)
{
    static const char page[4096];
    int file = open("/dev/shm", O_TMPFILE | O_WRONLY, 0600);
    for (int pages = 0; pages <= (64 << 20) / (int)sizeof page; pages++)
        if (write(file, page, sizeof page) < 0)
            return errno == ENOSPC;
    return false;
}

static struct rlimit descriptors;

static bool take_away(const char *what, int rank)
{
    const char *victim = getenv("SCARCE_RANK");
    if (*what == '/')
        return !victim || strtol(victim, NULL, 10) != rank ||
               (tried = open(what, O_RDWR | O_CREAT, 0600)) >= 0;
    if (strcmp(what, "descriptors") == 0) {
        int lowest = dup(STDERR_FILENO);
        return !close(lowest) && !getrlimit(RLIMIT_NOFILE, &descriptors) &&
               !setrlimit(RLIMIT_NOFILE, &(struct rlimit){(rlim_t)lowest, descriptors.rlim_max});
    }
    if (strcmp(what, "syscalls") == 0)
        return deny(SYS_process_vm_readv) && deny(SYS_process_vm_writev) && deny(SYS_membarrier);
    if (strcmp(what, "ipc") == 0)
        return rank != 1 || !unshare(CLONE_NEWIPC);
    refusals = strcmp(what, "requests") == 0 && rank == 1 ? 2 : 0;
    lacks_threads = strcmp(what, "threads") == 0;
    if (lacks_threads || strcmp(what, "requests") == 0)
        return true;
    return strcmp(what, "dev_shm") == 0 && fill_dev_shm();
}

/* The library's set-up begins by asking for the size of the world. */
int PMPI_Comm_size(MPI_Comm comm, int *size)
{
    NEXT(PMPI_Comm_size);
    static bool arranged;
    int error = next(comm, size);
    if (arranged || !is_in_library(__builtin_return_address(0), &(Dl_info){0}))
        return error;
    arranged = true;
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    /* An MPI may connect its ranks only now. The stats would count a barrier as passed. */
    PMPI_Alltoall(MPI_IN_PLACE, 0, MPI_INT, (int[2]){0}, 1, MPI_INT, MPI_COMM_WORLD);
    const char *what = getenv("SCARCE");
    if (!what || !take_away(what, rank)) {
        perror("cannot arrange the scarcity");
        abort();
    }
    return error;
}

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    NEXT(MPI_Init_thread);
    phase = IN_INIT;
    int error = next(argc, argv, required, provided);
    phase = ELSEWHERE;
    return error;
}

int MPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *made)
{
    NEXT(MPI_Comm_split);
    phase = IN_SPLIT;
    int error = next(comm, color, key, made);
    phase = ELSEWHERE;
    return error;
}

/* The MPIs and the leak checker need descriptors to shut down. */
int MPI_Finalize(void)
{
    NEXT(MPI_Finalize);
    if (descriptors.rlim_cur)
        setrlimit(RLIMIT_NOFILE, &descriptors);
    int error = next();
    Dl_info mpi; /* the interposer would answer for itself */
    dladdr(dlsym(RTLD_NEXT, "PMPI_Get_version"), &mpi);
    int (*ask)(int *) = dlsym(dlopen(mpi.dli_fname, RTLD_LAZY | RTLD_NOLOAD), "PMPI_Finalized");
    int finalized = 0;
    if (!ask(&finalized) && finalized)
        fputs("the MPI is finalized\n", stderr);
    return error;
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
