/* Preloaded into every job. MPICH spins while it waits, so with more ranks than cores each of its
 * collectives takes whole time slices, and a test several times as long. */
#include <dlfcn.h>
#include <sched.h>

unsigned ucp_worker_progress(void *worker);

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
