#include "src/transport/mpi.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>

enum { RECEIVES = 4 };

struct mpi_link {
    struct ud_link link;
    MPI_Comm comm;
    struct ud_packet *inbox[RECEIVES];
    uint64_t arrived;  /* inbox[arrived % RECEIVES] is matched next */
    uint64_t posted[]; /* by process */
};

static MPI_Request *request_of(struct ud_packet *packet)
{
    return (MPI_Request *)packet->scratch;
}

static void expect(struct mpi_link *mpi, struct ud_packet *packet)
{
    PMPI_Irecv(&packet->envelope, UD_MAX_PACKET, MPI_BYTE, MPI_ANY_SOURCE, 0, mpi->comm,
               request_of(packet));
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
    expect(mpi, packet);
}

static void discard(const struct ud_frame *frame)
{
    (void)frame;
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
    for (int i = 0; i < RECEIVES; i++) {
        PMPI_Cancel(request_of(mpi->inbox[i]));
        PMPI_Wait(request_of(mpi->inbox[i]), MPI_STATUS_IGNORE);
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
    for (int i = 0; i < RECEIVES; i++)
        expect(mpi, mpi->inbox[i]);
    return &mpi->link;
}
