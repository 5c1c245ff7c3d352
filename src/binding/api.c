/* The C API's set-up and requests. A request is the library's, or holds one of the MPI's own. */
#include "src/binding/api.h"

int undying_init(void)
{
    UD_BEGIN_CALL();
    return ud_introduce(MPI_COMM_WORLD);
}

int ud_introduce(MPI_Comm comm)
{
    if (comm == MPI_COMM_NULL)
        return ud_raise(MPI_COMM_WORLD, MPI_ERR_COMM);
    int has_world = 0;
    if (!ud_library.started && !PMPI_Initialized(&has_world) && has_world) {
        if (ud_is_second_runtime()) {
            ud_say("under `undying run` a program must link libundying.so, not libundying.a");
            return ud_raise(comm, MPI_ERR_OTHER);
        }
        int likeness = MPI_UNEQUAL;
        PMPI_Comm_compare(comm, MPI_COMM_WORLD, &likeness);
        int error = likeness == MPI_UNEQUAL ? MPI_SUCCESS : ud_start_job(comm);
        if (error)
            return ud_raise(comm, error);
    }
    ud_comm_adopt(comm);
    return MPI_SUCCESS;
}

int undying_start(undying_request *request)
{
    UD_BEGIN_CALL();
    if (!request || !*request)
        return ud_raise(MPI_COMM_WORLD, MPI_ERR_REQUEST);
    if ((*request)->comm || (*request)->active)
        return ud_start(*request);
    (*request)->active = true;
    return ud_start_passed(*request);
}

int undying_startall(int count, undying_request requests[])
{
    UD_BEGIN_CALL();
    int error = count < 0 ? ud_raise(MPI_COMM_WORLD, MPI_ERR_COUNT) : MPI_SUCCESS;
    for (int i = 0; i < count && !error; i++)
        error = undying_start(&requests[i]);
    return error;
}

static inline bool is_done(undying_request request, bool block)
{
    if (!request || !request->active)
        return true;
    if (request->comm && block)
        ud_wait(request);
    if (request->comm)
        return block || ud_test(request);
    int done = 1;
    if (!request->settled)
        request->error = block ? UD_OWN_CALL(Wait)(&request->passed, MPI_STATUS_IGNORE)
                               : UD_OWN_CALL(Test)(&request->passed, &done, MPI_STATUS_IGNORE);
    return request->settled = done || request->error;
}

/* Returns the error, and sets `comm` if it has yet to be raised there. The MPI raises its own. */
static inline int complete(undying_request *handle, MPI_Status *status, MPI_Comm *comm)
{
    undying_request request = *handle;
    ud_empty_status(status);
    if (!request || !request->active)
        return MPI_SUCCESS;
    if (!request->persistent)
        *handle = UNDYING_REQUEST_NULL;
    return ud_complete(request, request->comm ? comm : &(MPI_Comm){MPI_COMM_NULL});
}

static inline int finish_one(undying_request *request, bool block, int *flag, MPI_Status *status)
{
    if (!request || !flag)
        return ud_raise(MPI_COMM_WORLD, MPI_ERR_ARG);
    if (!(*flag = is_done(*request, block))) {
        ud_tested_in_vain();
        return MPI_SUCCESS;
    }
    MPI_Comm comm = MPI_COMM_NULL;
    int error = complete(request, status, &comm);
    return comm == MPI_COMM_NULL ? error : ud_raise(comm, error);
}

static int finish_all(int count, undying_request requests[], bool block, int *flag,
                      MPI_Status *statuses)
{
    if (count < 0 || (count && !requests) || !flag)
        return ud_raise(MPI_COMM_WORLD, count < 0 ? MPI_ERR_COUNT : MPI_ERR_ARG);
    *flag = true;
    for (int i = 0; i < count; i++)
        *flag &= is_done(requests[i], block);
    if (!*flag)
        ud_tested_in_vain();
    MPI_Comm culprit = MPI_COMM_NULL;
    int result = MPI_SUCCESS;
    for (int i = 0; *flag && i < count; i++) {
        MPI_Status *status = statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[i];
        int error = complete(&requests[i], status, &culprit);
        if (status != MPI_STATUS_IGNORE)
            status->MPI_ERROR = error;
        result = error ? MPI_ERR_IN_STATUS : result;
    }
    return culprit == MPI_COMM_NULL ? result : ud_raise(culprit, result);
}

int undying_test(undying_request *request, int *flag, MPI_Status *status)
{
    UD_BEGIN_CALL();
    return finish_one(request, false, flag, status);
}

int undying_wait(undying_request *request, MPI_Status *status)
{
    UD_BEGIN_CALL();
    return finish_one(request, true, &(int){0}, status);
}

int undying_testall(int count, undying_request requests[], int *flag, MPI_Status *statuses)
{
    UD_BEGIN_CALL();
    return finish_all(count, requests, false, flag, statuses);
}

int undying_waitall(int count, undying_request requests[], MPI_Status *statuses)
{
    UD_BEGIN_CALL();
    return finish_all(count, requests, true, &(int){0}, statuses);
}

int undying_request_free(undying_request *request)
{
    UD_BEGIN_CALL();
    if (!request || !*request)
        return ud_raise(MPI_COMM_WORLD, MPI_ERR_REQUEST);
    int error = MPI_SUCCESS;
    if ((*request)->kept && !(*request)->active) {
        ud_drop_arguments((*request)->kept);
        (*request)->kept = NULL;
    }
    if ((*request)->comm || (*request)->active)
        error = ud_free(*request);
    else if ((*request)->passed == MPI_REQUEST_NULL ||
             !(error = UD_OWN_CALL(Request_free)(&(*request)->passed)))
        ud_recycle(*request);
    if (!error)
        *request = UNDYING_REQUEST_NULL;
    return error;
}
