/* Start, free, wait and test, for one request. */
#include "src/pmpi/completion.h"
#include "src/pmpi/pass.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the MPIs' headers differ

static inline int take_own(struct undying_request *own, MPI_Request *handle, bool keep,
                           MPI_Status *status, MPI_Comm *comm)
{
    if (!keep && !own->persistent)
        *handle = MPI_REQUEST_NULL;
    ud_empty_status(status);
    return keep ? ud_result(own, comm) : ud_complete(own, comm);
}

int ud_take_result(MPI_Request *handle, bool keep, MPI_Status *status, MPI_Comm *comm)
{
    MPI_Request before = *handle;
    struct undying_request *own = ud_request_of(before);
    if (own)
        return take_own(own, handle, keep, status, comm);
    struct ud_watched *watched = ud_watched(UD_REQUEST_HANDLE, (uintptr_t)before);
    *comm = watched->party->comm == MPI_COMM_NULL ? MPI_COMM_WORLD : watched->party->comm;
    ud_empty_status(status);
    if (!watched->error)
        return UNDYING_ERR_PROC_FAILED_PENDING;
    if (keep || watched->posting.persistent)
        return keep ? watched->error : ud_dispose(watched, handle);
    struct ud_watched last = *watched; /* once the handle is free, another thread may watch it */
    ud_unwatch(UD_REQUEST_HANDLE, (uintptr_t)before, ud_watch_mark());
    return ud_dispose(&last, handle);
}

int ud_raise_result(MPI_Request *handle, bool keep, MPI_Status *status)
{
    MPI_Comm comm = MPI_COMM_NULL;
    int error = ud_take_result(handle, keep, status, &comm);
    return ud_raise(comm, error);
}

enum ud_work ud_work_of(int count, const MPI_Request requests[])
{
    for (int i = 0; ud_known_deaths() && i < count; i++) {
        const struct ud_watched *watched = ud_watched(UD_REQUEST_HANDLE, (uintptr_t)requests[i]);
        if (watched && watched->posting.bulky)
            return UD_BULK;
    }
    return UD_MESSAGES;
}

static inline int start(MPI_Request *request)
{
    struct undying_request *own = request ? ud_request_of(*request) : NULL;
    if (own)
        return ud_start(own);
    struct ud_watched *watched =
        request && ud_troubles() ? ud_watched(UD_REQUEST_HANDLE, (uintptr_t)*request) : NULL;
    return watched && ud_fails_to_start(watched) ? MPI_SUCCESS : PMPI_Start(request);
}

int MPI_Start(MPI_Request *request)
{
    UD_BEGIN_CALL();
    return start(request);
}

int MPI_Startall(int count, MPI_Request requests[])
{
    UD_BEGIN_CALL();
    bool singly = requests && count > 0 && ud_troubles();
    for (int i = 0; requests && i < count && !singly; i++)
        singly = ud_request_of(requests[i]);
    int error = singly ? MPI_SUCCESS : PMPI_Startall(count, requests);
    for (int i = 0; singly && i < count && !error; i++)
        error = start(&requests[i]);
    return error;
}

int MPI_Request_free(MPI_Request *request)
{
    UD_BEGIN_CALL();
    if (!request)
        return PMPI_Request_free(request);
    MPI_Request before = *request;
    struct undying_request *own = ud_request_of(before);
    uint32_t mark = ud_watch_mark();
    int error = own ? ud_free(own) : PMPI_Request_free(request);
    if (!own)
        ud_note_completion(before, *request, mark);
    else if (!error)
        *request = MPI_REQUEST_NULL;
    return error;
}

static inline int ask_mpi(MPI_Request *request, bool keep, int *flag, MPI_Status *status)
{
    MPI_Request before = *request;
    uint32_t mark = ud_watch_mark();
    int error =
        keep ? PMPI_Request_get_status(before, flag, status) : PMPI_Test(request, flag, status);
    ud_note_completion(before, *request, mark);
    return error;
}

int ud_wait_watched(MPI_Request *request, MPI_Status *status)
{
    struct ud_outer_guard outer;
    ud_guard_begin(&outer, ud_work_of(1, request), NULL);
    enum ud_standing standing = UD_WITH_MPI;
    int error = MPI_SUCCESS;
    int done = 0;
    for (uint32_t idle = 0;; ud_wait_on(&idle)) {
        if (ud_troubles())
            standing = ud_standing_of(*request);
        if (standing == UD_WITH_MPI ? (error = ask_mpi(request, false, &done, status)) || done
                                    : standing != UD_RUNNING_ON)
            break;
    }
    ud_guard_end(&outer);
    if (standing == UD_INACTIVE)
        ud_empty_status(status);
    return ud_has_result(standing) ? ud_raise_result(request, false, status) : error;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    UD_BEGIN_CALL();
    struct undying_request *own = request ? ud_request_of(*request) : NULL;
    if (!own)
        return request && ud_is_watching() && *request != ud_sent_request
                   ? ud_wait_watched(request, status)
                   : PMPI_Wait(request, status);
    if (!own->active) {
        ud_empty_status(status);
        return MPI_SUCCESS;
    }
    ud_wait(own);
    MPI_Comm comm = MPI_COMM_NULL;
    int error = take_own(own, request, false, status, &comm);
    return ud_raise(comm, error);
}

static inline int test(MPI_Request *request, bool keep, int *flag, MPI_Status *status)
{
    enum ud_standing standing = ud_standing_of(*request);
    if (standing == UD_WITH_MPI) {
        int error = UD_GUARDED(UD_MESSAGES, NULL, ask_mpi(request, keep, flag, status));
        if (!*flag)
            ud_tested_mpi_in_vain();
        return error;
    }
    *flag = standing == UD_COMPLETE || standing == UD_INACTIVE;
    if (ud_has_result(standing))
        return ud_raise_result(request, keep, status);
    if (*flag)
        ud_empty_status(status);
    else
        ud_tested_in_vain();
    return MPI_SUCCESS;
}

int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status)
{
    UD_BEGIN_CALL();
    return request && flag ? test(request, false, flag, status) : PMPI_Test(request, flag, status);
}

int MPI_Request_get_status(MPI_Request request, int *flag, MPI_Status *status)
{
    UD_BEGIN_CALL();
    return flag ? test(&request, true, flag, status)
                : PMPI_Request_get_status(request, flag, status);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
