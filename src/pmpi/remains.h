/* What a dead rank has sent. A small message travels whole, and can still be received. Of a large
 * one only the announcement has come, and the rest lay in the sender's memory: matching it makes an
 * MPI wait for ever, or abort. So the watch keeps receives away from those. */
#ifndef UNDYING_PMPI_REMAINS_H
#define UNDYING_PMPI_REMAINS_H

#include "src/pmpi/party.h"

#pragma GCC visibility push(hidden)

/* Lets the MPI take in what the dead sent before they died. */
void ud_take_in_remains(void);

/* Whether the MPI may have sent only an announcement of the message that was probed. */
bool ud_may_be_announced(const MPI_Status *status);

int ud_inspect_remains(MPI_Comm comm, int source, int tag);

/* Call before a receive is posted. Returns the peer that it needs, for ud_obstacle: `source` if its
 * message is lost with that rank, and otherwise UD_NO_PEER. That message is thrown away, so that no
 * probe finds it again. For a receive from any source, so are all lost ones that it would match. */
static inline int ud_needed_sender(MPI_Comm comm, int source, int tag)
{
    return ud_known_deaths() ? ud_inspect_remains(comm, source, tag) : UD_NO_PEER;
}

#pragma GCC visibility pop

#endif
