#include "src/pmpi/remains.h"

#include "src/pmpi/revoked.h"

/* The largest message that travels whole on a node, with the MPIs' default settings. */
#ifdef OPEN_MPI
enum { WHOLE = 4000 };
#else
enum { WHOLE = 8000 };
#endif

/* An MPI takes in a few messages with each poll, so this polls more often than its queues are long.
 * On a shared core a poll can take a time slice, but only one that finds nothing. */
void ud_take_in_remains(void)
{
    enum { POLLS = 4096, LEAST_POLLS = 64 };
    static _Atomic uint32_t settled_at;
    uint32_t deaths = ud_known_deaths();
    if (settled_at == deaths)
        return;
    ud_time end = ud_now() + 20 * UD_MILLISECOND;
    for (int i = 0; i < POLLS && (i < LEAST_POLLS || ud_now() < end); i++)
        ud_poke_mpi();
    settled_at = deaths;
}

bool ud_may_be_announced(const MPI_Status *status)
{
    MPI_Count bytes = 0;
    return !PMPI_Get_elements_x(status, MPI_BYTE, &bytes) && bytes > WHOLE;
}

/* True if the next message from that dead rank was a lost one. */
static bool drop_lost_message(MPI_Comm comm, int dead, int tag)
{
    int found = 0;
    MPI_Status status;
    return !PMPI_Iprobe(dead, tag, comm, &found, &status) && found &&
           ud_may_be_announced(&status) &&
           !PMPI_Improbe(dead, status.MPI_TAG, comm, &found, &(MPI_Message){MPI_MESSAGE_NULL},
                         &status);
}

/* A probe from any source need not find the message that a receive would take, so each dead rank is
 * probed by itself. */
int ud_inspect_remains(MPI_Comm comm, int source, int tag)
{
    struct ud_party *party = tag >= 0 || tag == MPI_ANY_TAG ? ud_party_of(comm) : NULL;
    bool may_be_lost = party && ud_dead_peer(party, source) != UD_NOBODY;
    if (may_be_lost)
        ud_take_in_remains();
    bool lost = may_be_lost && source != MPI_ANY_SOURCE && drop_lost_message(comm, source, tag);
    size_t passed = 0;
    for (int dead = 0; may_be_lost && source == MPI_ANY_SOURCE &&
                       (dead = ud_next_dead_peer(party, &passed)) != UD_NO_PEER;)
        while (drop_lost_message(comm, dead, tag))
            continue;
    ud_party_release(party);
    return lost ? source : UD_NO_PEER;
}
