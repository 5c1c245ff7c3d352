/* A tool of the usual kind: it counts some calls, and passes them on by their PMPI_ names. */
#include <mpi.h>
#include <stdio.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)

static int inits, waits, broadcasts;

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    inits++;
    return PMPI_Init_thread(argc, argv, required, provided);
}

int MPI_Bcast(void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    broadcasts++;
    return PMPI_Bcast(buffer, count, type, root, comm);
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    waits++;
    return PMPI_Wait(request, status);
}

int MPI_Finalize(void)
{
    printf("the tool saw %d init, %d wait, %d broadcast\n", inits, waits, broadcasts);
    return PMPI_Finalize();
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
