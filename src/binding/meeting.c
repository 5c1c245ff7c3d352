#include "src/binding/meeting.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#include "src/binding/library.h"
#include "src/transport/clock.h"

#define SPINNING (UD_MILLISECOND / 20)
#define LONGEST_NAP (2 * UD_MILLISECOND)

/* Each nap is a fraction of the time waited so far. So a short wait stays short, and a long one
 * leaves the cores to the process that all are waiting for. */
void ud_await(MPI_Request *request)
{
    ud_time start = ud_now();
    for (int done = 0; !PMPI_Test(request, &done, MPI_STATUS_IGNORE) && !done;) {
        ud_time waited = ud_now() - start;
        if (waited > SPINNING)
            nanosleep(&(struct timespec){.tv_nsec = (long)ud_min(waited / 8, LONGEST_NAP)}, NULL);
    }
}

void ud_and_all(MPI_Comm comm, uint64_t *words, int count)
{
    MPI_Request request = MPI_REQUEST_NULL;
    atomic_thread_fence(memory_order_release);
    PMPI_Iallreduce(MPI_IN_PLACE, words, count, MPI_UINT64_T, MPI_BAND, comm, &request);
    ud_await(&request);
    atomic_thread_fence(memory_order_acquire);
}

bool ud_holds_for_all(MPI_Comm comm, bool own)
{
    uint64_t vote = own;
    ud_and_all(comm, &vote, 1);
    return vote && own;
}

void ud_gather_bytes(MPI_Comm comm, const void *own, void *table, size_t size)
{
    MPI_Request request = MPI_REQUEST_NULL;
    PMPI_Igather(own, (int)size, MPI_BYTE, table, (int)size, MPI_BYTE, 0, comm, &request);
    ud_await(&request);
}

/* A copy from libundying.a may reach the MPI through the interposer, whose broadcasts leave out the
 * ranks that play dead. */
static void spread(void *bytes, size_t size, int root, MPI_Comm comm, MPI_Request *request)
{
    if (ud_library.interposed) {
        PMPI_Ibcast(bytes, (int)size, MPI_BYTE, root, comm, request);
        return;
    }
    int rank = 0;
    PMPI_Comm_rank(comm, &rank);
    if (rank != root)
        memset(bytes, 0, size);
    PMPI_Iallreduce(MPI_IN_PLACE, bytes, (int)size, MPI_BYTE, MPI_BOR, comm, request);
}

/* In pieces, so that a process that does not want a large table needs no room for it. */
void ud_spread_bytes(MPI_Comm comm, void *bytes, size_t size)
{
    char unwanted[64 << 10];
    for (size_t at = 0; at < size; at += sizeof unwanted) {
        MPI_Request request = MPI_REQUEST_NULL;
        spread(bytes ? (char *)bytes + at : unwanted, ud_min(size - at, sizeof unwanted), 0, comm,
               &request);
        ud_await(&request);
    }
}

bool ud_first_reason(MPI_Comm comm, const char *own, char reason[UD_REASON_SIZE])
{
    int rank = 0;
    PMPI_Comm_rank(comm, &rank);
    int first = own ? rank : INT_MAX;
    MPI_Request request = MPI_REQUEST_NULL;
    PMPI_Iallreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, comm, &request);
    ud_await(&request);
    if (first == INT_MAX)
        return false;
    if (own && first == rank)
        snprintf(reason, UD_REASON_SIZE, "%s", own);
    spread(reason, UD_REASON_SIZE, first, comm, &request);
    ud_await(&request);
    return true;
}
