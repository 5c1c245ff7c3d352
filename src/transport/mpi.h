/* The link over the MPI's own point-to-point calls. It is not safe toward a rank that has really
 * died: an MPI may block or abort on such a send. */
#ifndef UNDYING_TRANSPORT_MPI_H
#define UNDYING_TRANSPORT_MPI_H

#include <mpi.h>

#include "src/transport/link.h"

/* `comm` holds the processes in order and is used for nothing else, so that no receive of the
 * application can match. It must outlive the link. NULL if out of memory. */
struct ud_link *ud_mpi_open(const struct ud_link_setup *setup, MPI_Comm comm);

#endif
