/* What becomes of the messages on a communicator that is revoked or has lost a member. */
#ifndef UNDYING_PMPI_REVOKED_H
#define UNDYING_PMPI_REVOKED_H

#include "src/pmpi/party.h"

#pragma GCC visibility push(hidden)

/* An MPI cannot cancel a send. So a rank that waits anywhere receives what live ranks have sent on
 * revoked communicators, and throws it away. */
void ud_discard_revoked(void);

/* Frees the communicators that MPI_Comm_free has put off, before the MPI's MPI_Finalize. */
void ud_free_damaged_comms(void);

#pragma GCC visibility pop

#endif
