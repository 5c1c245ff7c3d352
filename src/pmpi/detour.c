#include "src/pmpi/detour.h"

static MPI_Errhandler catcher = MPI_ERRHANDLER_NULL;
static int caught;

static void catch_error(MPI_Comm *comm, int *error, ...) // NOLINT(readability-non-const-parameter)
{
    (void)comm;
    caught = *error;
}

/* Other threads must not find the world's handler changed, so with those it stays. */
MPI_Errhandler ud_begin_detour(MPI_Comm comm)
{
    MPI_Errhandler own = MPI_ERRHANDLER_NULL;
    MPI_Errhandler worlds = MPI_ERRHANDLER_NULL;
    if (ud_tables.shared || !ud_is_watching() || PMPI_Comm_get_errhandler(comm, &own))
        return MPI_ERRHANDLER_NULL;
    PMPI_Comm_get_errhandler(MPI_COMM_WORLD, &worlds);
    if (own == worlds && (own == MPI_ERRORS_ARE_FATAL || own == MPI_ERRORS_RETURN))
        return MPI_ERRHANDLER_NULL; /* MPICH counts no references to these */
    PMPI_Errhandler_free(&own);
    if (catcher == MPI_ERRHANDLER_NULL)
        PMPI_Comm_create_errhandler(catch_error, &catcher);
    PMPI_Comm_set_errhandler(MPI_COMM_WORLD, catcher);
    return worlds;
}

int ud_end_detour(MPI_Errhandler handler)
{
    PMPI_Comm_set_errhandler(MPI_COMM_WORLD, handler);
    PMPI_Errhandler_free(&handler);
    int error = caught;
    caught = MPI_SUCCESS;
    return error;
}
