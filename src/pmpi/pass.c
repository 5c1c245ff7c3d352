#include "src/pmpi/pass.h"

#include "src/binding/operations.h"

/* All ranks have come to the second meeting. So if it is revoked while nobody is dead, some rank
 * has already gone on into the MPI's call, and the others must enter that too. */
static bool was_overtaken(MPI_Comm comm, int error)
{
    struct ud_party *party = error == UNDYING_ERR_REVOKED ? ud_party_of(comm) : NULL;
    bool overtaken = party && ud_dead_peer(party, UD_EVERYONE) == UD_NOBODY;
    ud_party_release(party);
    return overtaken;
}

int ud_meet_before_call(MPI_Comm comm)
{
    if (!ud_is_watching())
        return MPI_SUCCESS;
    int error = ud_meet(comm);
    if (error == UD_PASS) /* an intercommunicator, for one */
        error = ud_obstacle_on(comm, UD_NO_PEER);
    else if (!error && was_overtaken(comm, error = ud_meet(comm)))
        error = MPI_SUCCESS;
    return ud_raise(comm, error);
}
