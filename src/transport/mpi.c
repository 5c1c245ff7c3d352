#include "src/transport/mpi.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { RECEIVES = 4 };

struct mpi_link {
    struct ud_link link;
    MPI_Comm comm;
    struct ud_packet *inbox[RECEIVES];
    uint64_t matched, arrived; /* those in between are being received, in inbox[i % RECEIVES] */
    uint64_t posted[];         /* by process */
};

static MPI_Request *request_of(struct ud_packet *packet)
{
    return (MPI_Request *)packet->scratch;
}

static bool post(struct ud_link *link, struct ud_packet *packet)
{
    struct mpi_link *mpi = (struct mpi_link *)link;
    if (PMPI_Isend(&packet->envelope, (int)packet->size, MPI_BYTE, (int)packet->to, 0, mpi->comm,
                   request_of(packet)) != MPI_SUCCESS)
        return false;
    mpi->posted[packet->to]++;
    return true;
}

/* A receive from any source would spare the probe. But MPICH 5.0.2 on UCX hangs on those once small
 * messages come both from its own node and from others. */
static void match(struct mpi_link *mpi)
{
    struct ud_packet *packet = mpi->inbox[mpi->matched % RECEIVES];
    MPI_Message message = MPI_MESSAGE_NULL;
    int found = 0;
    if (!PMPI_Improbe(MPI_ANY_SOURCE, 0, mpi->comm, &found, &message, MPI_STATUS_IGNORE) && found &&
        !PMPI_Imrecv(&packet->envelope, UD_MAX_PACKET, MPI_BYTE, &message, request_of(packet)))
        mpi->matched++;
}

static void poll_mpi(struct ud_link *link)
{
    struct mpi_link *mpi = (struct mpi_link *)link;
    int done = 0;
    for (struct ud_packet *packet = LIST_FIRST(&link->under_way), *next = NULL; packet;
         packet = next) {
        next = LIST_NEXT(packet, list);
        if (PMPI_Test(request_of(packet), &done, MPI_STATUS_IGNORE) != MPI_SUCCESS || done)
            ud_link_sent(link, packet);
    }
    if (mpi->matched - mpi->arrived < RECEIVES)
        match(mpi);
    if (mpi->matched == mpi->arrived)
        return;
    struct ud_packet *packet = mpi->inbox[mpi->arrived % RECEIVES];
    MPI_Status status;
    int size = 0;
    int error = PMPI_Test(request_of(packet), &done, &status);
    if (!error && !done)
        return;
    if (!error)
        PMPI_Get_count(&status, MPI_BYTE, &size);
    mpi->arrived++;
    ud_link_arrived(link, packet, (size_t)size);
}

static void discard(void *context, const struct ud_frame *frame)
{
    (void)context, (void)frame;
}

static void destroy(struct mpi_link *mpi)
{
    for (int i = 0; i < RECEIVES; i++)
        free(mpi->inbox[i]);
    ud_link_destroy(&mpi->link, NULL);
    free(mpi);
}

static void close_mpi(struct ud_link *link, bool deaths)
{
    struct mpi_link *mpi = (struct mpi_link *)link;
    if (deaths)
        return; /* the MPI may hold on to the buffers for ever */

    /* MPI_Finalize wants every message received, even the duplicates that nobody needs. */
    uint64_t due = 0;
    MPI_Request counting = MPI_REQUEST_NULL;
    link->setup.deliver = discard;
    PMPI_Ireduce_scatter_block(mpi->posted, &due, 1, MPI_UINT64_T, MPI_SUM, mpi->comm, &counting);
    for (int counted = 0; !counted || mpi->arrived < due || !LIST_EMPTY(&link->under_way);
         sched_yield()) {
        PMPI_Test(&counting, &counted, MPI_STATUS_IGNORE);
        poll_mpi(link);
    }
    destroy(mpi);
}

struct ud_link *ud_mpi_open(const struct ud_link_setup *setup, MPI_Comm comm)
{
    static const struct ud_carrier carrier = {post, poll_mpi, close_mpi};
    struct mpi_link *mpi = calloc(1, sizeof *mpi + setup->processes * sizeof *mpi->posted);
    if (!mpi)
        return NULL;
    bool whole = ud_link_init(&mpi->link, &carrier, setup);
    for (int i = 0; i < RECEIVES; i++)
        whole &= (mpi->inbox[i] = ud_packet_new(UD_MAX_CHUNK)) != NULL;
    if (!whole) {
        destroy(mpi);
        return NULL;
    }
    mpi->comm = comm;
    memcpy(mpi->link.name, "mpi", sizeof "mpi");
    return &mpi->link;
}
