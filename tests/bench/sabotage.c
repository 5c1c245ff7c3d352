/* Preloaded before the interposer: makes the served scatter very slow, and the gather stale. */
#include <dlfcn.h>
#include <mpi.h>
#include <unistd.h>

#define SABOTAGE(name, deed)                                                                       \
    int name(const void *sendbuf, int sendcount, MPI_Datatype sendtype, void *recvbuf,             \
             int recvcount, MPI_Datatype recvtype, int root, MPI_Comm comm)                        \
    {                                                                                              \
        __typeof__(name) *next = dlsym(RTLD_NEXT, #name);                                          \
        deed;                                                                                      \
        return next(sendbuf, sendcount, sendtype, recvbuf, recvcount, recvtype, root, comm);       \
    }

static int gathers;

SABOTAGE(MPI_Scatter, usleep(300000))
SABOTAGE(MPI_Gather, if (gathers++) return MPI_SUCCESS)
