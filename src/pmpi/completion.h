/* One request, whoever completes it: the library, the watch or the MPI. */
#ifndef UNDYING_PMPI_COMPLETION_H
#define UNDYING_PMPI_COMPLETION_H

#include "src/pmpi/revoked.h"
#include "src/pmpi/tokens.h"
#include "src/pmpi/watch.h"

#pragma GCC visibility push(hidden)

/* Drives the request, unless that is left to the MPI. */
static inline enum ud_standing ud_standing_of(MPI_Request handle)
{
    struct undying_request *own = ud_request_of(handle);
    if (own)
        return !own->active ? UD_INACTIVE : ud_test(own) ? UD_COMPLETE : UD_RUNNING_ON;
    if (handle == MPI_REQUEST_NULL)
        return UD_INACTIVE;
    struct ud_watched *watched =
        ud_troubles() ? ud_watched(UD_REQUEST_HANDLE, (uintptr_t)handle) : NULL;
    return watched ? ud_judge(watched, handle) : UD_WITH_MPI;
}

static inline bool ud_has_result(enum ud_standing standing)
{
    return standing == UD_COMPLETE || standing == UD_IN_DOUBT;
}

/* For a request that has a result. Completes it, unless it is in doubt or the caller is to `keep`
 * it. Returns its error without raising it, and if there is one, where to raise it. */
int ud_take_result(MPI_Request *handle, bool keep, MPI_Status *status, MPI_Comm *comm);

/* The same, and raises the error. */
int ud_raise_result(MPI_Request *handle, bool keep, MPI_Status *status);

/* Call after the MPI has had a request that it may have freed. See ud_watch_mark. */
static inline void ud_note_completion(MPI_Request before, MPI_Request after, uint32_t mark)
{
    if (after != before && ud_library.record && before != ud_sent_request)
        ud_unwatch(UD_REQUEST_HANDLE, (uintptr_t)before, mark);
}

/* MPI_Wait under the watch, for a request of the MPI's. */
int ud_wait_watched(MPI_Request *request, MPI_Status *status);

/* How long a wait for these requests may take while all is well. */
enum ud_work ud_work_of(int count, const MPI_Request requests[]);

/* Ends a test call that leaves the MPI's requests pending. */
static inline void ud_tested_mpi_in_vain(void)
{
    if (ud_troubles())
        ud_discard_revoked();
}

#pragma GCC visibility pop

#endif
