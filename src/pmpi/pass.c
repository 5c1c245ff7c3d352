#include "src/pmpi/pass.h"

int ud_lead(MPI_Comm comm)
{
    return ud_raise(comm, ud_obstacle_on(comm, UD_NO_ONE));
}
