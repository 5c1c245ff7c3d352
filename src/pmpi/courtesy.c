#include "src/pmpi/courtesy.h"

#include <dlfcn.h>
#include <sched.h>
#include <string.h>
#include <time.h>

#include "src/binding/errors.h"
#include "src/pmpi/front/imports.h"

enum { YIELDS_BEFORE_SLEEP = 16 };

static const char poll_name[] = "ucp_worker_progress";
static unsigned (*_Atomic poll_ucx)(void *worker);

static UD_THREAD_LOCAL bool is_courteous;
static UD_THREAD_LOCAL unsigned idle_polls;

static unsigned poll_courteously(void *worker)
{
    unsigned events = poll_ucx(worker);
    if (is_courteous && events)
        idle_polls = 0;
    else if (is_courteous && ++idle_polls > YIELDS_BEFORE_SLEEP)
        nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL);
    else if (is_courteous)
        sched_yield();
    return events;
}

static bool to_courteous_poll(const char *import, void **address)
{
    *address = (void *)poll_courteously;
    return strcmp(import, poll_name) == 0;
}

void ud_prepare_courtesy(void)
{
    Dl_info file;
    void *mpi = dladdr(dlsym(RTLD_DEFAULT, "PMPI_Get_version"), &file)
                    ? dlopen(file.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                    : NULL;
    unsigned (*found)(void *) = dlsym(RTLD_DEFAULT, poll_name);
    poll_ucx = found;
    if (mpi && found)
        ud_redirect_imports(mpi, to_courteous_poll);
}

void ud_set_courteous(bool courteous)
{
    idle_polls = 0;
    is_courteous = courteous;
}
