/* Preloaded under an MPI that lacks MPIR_CVAR_NUM_CLIQUES, to split the machine in the same way. */
#include <mpi.h>
#include <stdlib.h>

int PMPI_Comm_split_type(MPI_Comm comm, int split_type, int key, MPI_Info info, MPI_Comm *newcomm)
{
    (void)info;
    const char *cliques = getenv("MPIR_CVAR_NUM_CLIQUES");
    int rank = 0;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    int node = cliques ? rank % (int)strtol(cliques, NULL, 10) : 0;
    return PMPI_Comm_split(comm, split_type == MPI_UNDEFINED ? MPI_UNDEFINED : node, key, newcomm);
}
