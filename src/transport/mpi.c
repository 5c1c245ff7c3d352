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
};

static MPI_Request *request_of(struct ud_packet *packet)
{
    return (MPI_Request *)packet->scratch;
}

static bool post(struct ud_link *link, struct ud_packet *packet)
{
    struct mpi_link *mpi = (struct mpi_link *)link;
    return !PMPI_Isend(&packet->envelope, (int)packet->size, MPI_BYTE, (int)packet->to->process, 0,
                       mpi->comm, request_of(packet));
}

/* Posting a receive from any source would spare this probe. But MPICH 5.0.2 on UCX hangs on such
 * receives once small messages come both from its own node and from others. */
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

static void poll_until_done(struct ud_link *link, MPI_Request *request)
{
    for (int done = 0; !PMPI_Test(request, &done, MPI_STATUS_IGNORE) && !done; sched_yield())
        poll_mpi(link);
}

/* MPI_Finalize wants every message received, even the duplicates that nobody needs. Messages match
 * in order, so once a synchronous send to a peer is complete, that peer has matched all earlier
 * ones. After the barrier, that holds for all processes. */
static void close_mpi(struct ud_link *link, bool deaths)
{
    struct mpi_link *mpi = (struct mpi_link *)link;
    if (deaths)
        return; /* the MPI may hold on to the buffers for ever */
    link->setup.deliver = discard;
    MPI_Request request = MPI_REQUEST_NULL;
    for (struct ud_entry *entry = NULL; (entry = ud_map_next(&link->peers, entry));) {
        int peer = (int)UD_OWNER(entry, struct ud_peer, by_process)->process;
        PMPI_Issend(NULL, 0, MPI_BYTE, peer, 0, mpi->comm, &request);
        poll_until_done(link, &request);
    }
    PMPI_Ibarrier(mpi->comm, &request);
    poll_until_done(link, &request);
    for (; mpi->arrived < mpi->matched || !LIST_EMPTY(&link->under_way); sched_yield())
        poll_mpi(link);
    destroy(mpi);
}

struct ud_link *ud_mpi_open(const struct ud_link_setup *setup, MPI_Comm comm)
{
    static const struct ud_carrier carrier = {post, poll_mpi, close_mpi};
    struct mpi_link *mpi = calloc(1, sizeof *mpi);
    if (!mpi)
        return NULL;
    ud_link_init(&mpi->link, &carrier, setup);
    bool whole = true;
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
