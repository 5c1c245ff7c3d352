/* Preloaded to make rank 1 misbehave: MISCHIEF=clock sets its clock an hour ahead, and
 * MISCHIEF=garble spoils the last byte of what it sends over the mpi transport. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static bool is_set(const char *variable, const char *value)
{
    const char *actual = getenv(variable);
    return actual && strcmp(actual, value) == 0;
}

static bool is_up_to(const char *mischief)
{
    return is_set("MISCHIEF", mischief) && (is_set("PMI_RANK", "1") || is_set("PMIX_RANK", "1"));
}

int clock_gettime(clockid_t clock, struct timespec *time) // NOLINT(*-parameter-name)
{
    static __typeof__(clock_gettime) *real;
    if (!real)
        real = dlsym(RTLD_NEXT, "clock_gettime");
    int result = real(clock, time);
    time->tv_sec += clock == CLOCK_REALTIME && is_up_to("clock") ? 3600 : 0;
    return result;
}

int PMPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    __typeof__(PMPI_Isend) *real = dlsym(RTLD_NEXT, "PMPI_Isend");
    if (is_up_to("garble"))
        ((unsigned char *)buf)[count - 1] ^= 1;
    return real(buf, count, datatype, dest, tag, comm, request);
}
