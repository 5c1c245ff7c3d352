/* Preloaded into every job, so that the libraries below leave the cores to the test. */
#include <dlfcn.h>
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

unsigned ucp_worker_progress(void *worker);

/* MPICH spins while it waits, so with more ranks than cores each of its collectives takes whole
 * time slices, and a test several times as long. */
unsigned ucp_worker_progress(void *worker)
{
    static unsigned (*_Atomic real)(void *);
    if (!real) /* UCX may have been loaded outside the global scope */
        real = dlsym(dlopen("libucp.so.0", RTLD_LAZY | RTLD_NOLOAD), "ucp_worker_progress");
    unsigned events = real(worker);
    if (!events)
        sched_yield();
    return events;
}

/* libfabric's verbs provider searches the kernel's symbols for GPU support in every process, which
 * takes several times as long as the rest of a short job. */
FILE *fopen(const char *path, const char *mode) // NOLINT(*-parameter-name)
{
    static __typeof__(fopen) *_Atomic real;
    if (!real)
        real = dlsym(RTLD_NEXT, "fopen");
    if (strcmp(path, "/proc/kallsyms") != 0)
        return real(path, mode);
    errno = EACCES;
    return NULL;
}
