/* A module with an MPI of its own, which is of no family that the library can be built for. */
#include <stdio.h>

int PMPI_Get_version(int *version, int *subversion)
{
    return *version = *subversion = 0;
}

int MPI_Bcast_init(void *buffer, long count, long type, long root, long comm, long info,
                   long *request)
{
    *request = count + type + root + comm + info;
    return buffer != NULL;
}

/* Through a pointer, so that the call goes where the dynamic linker says, as a program's would. */
static __typeof__(MPI_Bcast_init) *volatile bcast_init = MPI_Bcast_init;

void run(void)
{
    long request = 0;
    if (!bcast_init(NULL, 1, 1L << 40, 2, 1L << 41, 4, &request) && request == (3L << 40) + 7)
        puts("the call has arrived whole");
}
