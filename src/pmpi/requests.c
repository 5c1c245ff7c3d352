/* Start, free, and every form of wait and test, on arrays that mix the library's requests with the
 * MPI's own. The MPI sees the same arrays, in which it takes the tokens for inactive requests. */
#include "src/pmpi/tokens.h"
#include "src/pmpi/wrappers.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the MPIs' headers differ

/* The library's request behind a handle, if that is active. */
static inline struct undying_request *pending(MPI_Request handle)
{
    struct undying_request *request = ud_request_of(handle);
    return request && request->active ? request : NULL;
}

struct census {
    int pending, foreign;
};

static inline struct census census_of(int count, const MPI_Request requests[])
{
    struct census census = {0, 0};
    for (int i = 0; requests && i < count && ud_tokens; i++) {
        const struct undying_request *request = ud_request_of(requests[i]);
        census.pending += request && request->active;
        census.foreign += !request && requests[i] != MPI_REQUEST_NULL;
    }
    return census;
}

static inline int complete(struct undying_request *request, MPI_Request *handle, MPI_Status *status,
                           MPI_Comm *comm)
{
    if (!request->persistent)
        *handle = MPI_REQUEST_NULL;
    ud_empty_status(status);
    return ud_complete(request, comm);
}

static inline int complete_alone(struct undying_request *request, MPI_Request *handle,
                                 MPI_Status *status)
{
    MPI_Comm comm = MPI_COMM_NULL;
    int error = complete(request, handle, status, &comm);
    return error ? ud_raise(comm, error) : MPI_SUCCESS;
}

/* The result of a call on several requests. `error` is the MPI's own, which it has raised. */
struct outcome {
    int error;
    MPI_Comm culprit; /* of a failed request of the library's */
};

/* The MPI sets the statuses' error fields only when it fails itself, and the library may yet. */
static MPI_Status *cleared(int count, MPI_Status statuses[])
{
    for (int i = 0; statuses != MPI_STATUSES_IGNORE && i < count; i++)
        statuses[i].MPI_ERROR = MPI_SUCCESS;
    return statuses;
}

static void complete_among(struct undying_request *request, MPI_Request *handle,
                           MPI_Status statuses[], int index, struct outcome *outcome)
{
    if (statuses == MPI_STATUSES_IGNORE)
        complete(request, handle, MPI_STATUS_IGNORE, &outcome->culprit);
    else
        statuses[index].MPI_ERROR = complete(request, handle, &statuses[index], &outcome->culprit);
}

static int result_of(struct outcome outcome)
{
    return outcome.error || outcome.culprit == MPI_COMM_NULL
               ? outcome.error
               : ud_raise(outcome.culprit, MPI_ERR_IN_STATUS);
}

static inline int start(MPI_Request *request)
{
    struct undying_request *own = request ? ud_request_of(*request) : NULL;
    return own ? ud_start(own) : PMPI_Start(request);
}

int MPI_Start(MPI_Request *request)
{
    return start(request);
}

int MPI_Startall(int count, MPI_Request requests[])
{
    bool any = false;
    for (int i = 0; requests && i < count && !any; i++)
        any = ud_request_of(requests[i]);
    int error = any ? MPI_SUCCESS : PMPI_Startall(count, requests);
    for (int i = 0; any && i < count && !error; i++)
        error = start(&requests[i]);
    return error;
}

int MPI_Request_free(MPI_Request *request)
{
    struct undying_request *own = request ? ud_request_of(*request) : NULL;
    if (!own)
        return PMPI_Request_free(request);
    int error = ud_free(own);
    if (!error)
        *request = MPI_REQUEST_NULL;
    return error;
}

int MPI_Wait(MPI_Request *request, MPI_Status *status)
{
    struct undying_request *own = request ? pending(*request) : NULL;
    if (!own)
        return PMPI_Wait(request, status);
    ud_wait(own);
    return complete_alone(own, request, status);
}

static bool test(struct undying_request *request)
{
    if (ud_test(request))
        return true;
    ud_tested_in_vain();
    return false;
}

int MPI_Test(MPI_Request *request, int *flag, MPI_Status *status)
{
    struct undying_request *own = request && flag ? pending(*request) : NULL;
    if (!own)
        return PMPI_Test(request, flag, status);
    *flag = test(own);
    return *flag ? complete_alone(own, request, status) : MPI_SUCCESS;
}

/* For a request that is done, and stays active. */
static int report_alone(const struct undying_request *request, MPI_Status *status)
{
    MPI_Comm comm = MPI_COMM_NULL;
    int error = ud_result(request, &comm);
    ud_empty_status(status);
    return ud_raise(comm, error);
}

int MPI_Request_get_status(MPI_Request request, int *flag, MPI_Status *status)
{
    struct undying_request *own = flag ? pending(request) : NULL;
    if (!own)
        return PMPI_Request_get_status(request, flag, status);
    *flag = test(own);
    return *flag ? report_alone(own, status) : MPI_SUCCESS;
}

/* Completes the library's requests, which are all done, after the MPI has had its turn. */
static int complete_all(int count, MPI_Request requests[], MPI_Status statuses[], int mpi_error)
{
    struct outcome outcome = {mpi_error, MPI_COMM_NULL};
    for (int i = 0; i < count; i++) {
        struct undying_request *own = pending(requests[i]);
        if (own)
            complete_among(own, &requests[i], statuses, i, &outcome);
    }
    return result_of(outcome);
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses)
{
    int own_count = census_of(count, requests).pending;
    if (!own_count)
        return PMPI_Waitall(count, requests, statuses);
    for (int i = 0; i < count; i++) {
        struct undying_request *own = pending(requests[i]);
        if (own)
            ud_wait(own);
    }
    int error =
        own_count < count ? PMPI_Waitall(count, requests, cleared(count, statuses)) : MPI_SUCCESS;
    return complete_all(count, requests, statuses, error);
}

static bool is_in_status(int error)
{
    int class = MPI_SUCCESS;
    return error && !PMPI_Error_class(error, &class) && class == MPI_ERR_IN_STATUS;
}

static bool test_own(int count, const MPI_Request requests[])
{
    for (int i = 0; i < count; i++) {
        struct undying_request *own = pending(requests[i]);
        if (own && !test(own))
            return false;
    }
    return true;
}

int MPI_Testall(int count, MPI_Request requests[], int *flag, MPI_Status *statuses)
{
    int own_count = census_of(count, requests).pending;
    if (!own_count || !flag)
        return PMPI_Testall(count, requests, flag, statuses);
    if (!(*flag = test_own(count, requests)))
        return MPI_SUCCESS;
    int error = own_count < count ? PMPI_Testall(count, requests, flag, cleared(count, statuses))
                                  : MPI_SUCCESS;
    /* When one of its own has failed, an MPI may complete what it can and still clear the flag. */
    return *flag || is_in_status(error) ? complete_all(count, requests, statuses, error) : error;
}

/* The first of the library's requests from `from` on that is done, or `count`. */
static inline int next_done(int from, int count, const MPI_Request requests[])
{
    for (; from < count; from++) {
        struct undying_request *own = pending(requests[from]);
        if (own && ud_test(own))
            break;
    }
    return from;
}

/* At least one request is the library's and active, so the answer is never "all inactive". */
static int test_any(int count, MPI_Request requests[], bool foreign, int *index, int *flag,
                    MPI_Status *status)
{
    *index = next_done(0, count, requests);
    if ((*flag = *index < count))
        return complete_alone(pending(requests[*index]), &requests[*index], status);
    *index = MPI_UNDEFINED;
    int error = foreign ? PMPI_Testany(count, requests, index, flag, status) : MPI_SUCCESS;
    *flag = *flag && *index != MPI_UNDEFINED;
    if (!*flag)
        ud_tested_in_vain();
    return error;
}

int MPI_Testany(int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status)
{
    struct census census = census_of(count, requests);
    if (!census.pending || !index || !flag)
        return PMPI_Testany(count, requests, index, flag, status);
    return test_any(count, requests, census.foreign, index, flag, status);
}

int MPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status)
{
    struct census census = census_of(count, requests);
    if (!census.pending || !index)
        return PMPI_Waitany(count, requests, index, status);
    int error = MPI_SUCCESS;
    for (int flag = 0; !flag && !error;)
        error = test_any(count, requests, census.foreign, index, &flag, status);
    return error;
}

static int test_some(int count, MPI_Request requests[], bool foreign, int *done, int indices[],
                     MPI_Status statuses[])
{
    *done = 0;
    int error = foreign ? PMPI_Testsome(count, requests, done, indices, cleared(count, statuses))
                        : MPI_SUCCESS;
    if (*done == MPI_UNDEFINED)
        *done = 0;
    struct outcome outcome = {error, MPI_COMM_NULL};
    for (int i = 0; (i = next_done(i, count, requests)) < count; i++) {
        complete_among(pending(requests[i]), &requests[i], statuses, *done, &outcome);
        indices[(*done)++] = i;
    }
    if (!*done)
        ud_tested_in_vain();
    return result_of(outcome);
}

int MPI_Testsome(int count, MPI_Request requests[], int *done, int indices[], MPI_Status *statuses)
{
    struct census census = census_of(count, requests);
    if (!census.pending || !done || !indices)
        return PMPI_Testsome(count, requests, done, indices, statuses);
    return test_some(count, requests, census.foreign, done, indices, statuses);
}

int MPI_Waitsome(int count, MPI_Request requests[], int *done, int indices[], MPI_Status *statuses)
{
    struct census census = census_of(count, requests);
    if (!census.pending || !done || !indices)
        return PMPI_Waitsome(count, requests, done, indices, statuses);
    int error = MPI_SUCCESS;
    for (*done = 0; !*done && !error;)
        error = test_some(count, requests, census.foreign, done, indices, statuses);
    return error;
}

#if UD_HAS_MPI_4_1
static void report_among(const struct undying_request *request, MPI_Status statuses[], int index,
                         struct outcome *outcome)
{
    int error = ud_result(request, &outcome->culprit);
    if (statuses != MPI_STATUSES_IGNORE) {
        ud_write_empty_status(&statuses[index]);
        statuses[index].MPI_ERROR = error;
    }
}

int MPI_Request_get_status_all(int count, const MPI_Request requests[], int *flag,
                               MPI_Status *statuses)
{
    if (!flag || !census_of(count, requests).pending)
        return PMPI_Request_get_status_all(count, requests, flag, statuses);
    if (!(*flag = test_own(count, requests)))
        return MPI_SUCCESS;
    struct outcome outcome = {
        PMPI_Request_get_status_all(count, requests, flag, cleared(count, statuses)),
        MPI_COMM_NULL};
    for (int i = 0; *flag && i < count; i++)
        if (pending(requests[i]))
            report_among(pending(requests[i]), statuses, i, &outcome);
    return result_of(outcome);
}

int MPI_Request_get_status_any(int count, const MPI_Request requests[], int *index, int *flag,
                               MPI_Status *status)
{
    if (!census_of(count, requests).pending || !index || !flag)
        return PMPI_Request_get_status_any(count, requests, index, flag, status);
    *index = next_done(0, count, requests);
    if ((*flag = *index < count))
        return report_alone(pending(requests[*index]), status);
    int error = PMPI_Request_get_status_any(count, requests, index, flag, status);
    if (!(*flag = *flag && *index != MPI_UNDEFINED))
        ud_tested_in_vain();
    return error;
}

int MPI_Request_get_status_some(int count, const MPI_Request requests[], int *done, int indices[],
                                MPI_Status *statuses)
{
    if (!census_of(count, requests).pending)
        return PMPI_Request_get_status_some(count, requests, done, indices, statuses);
    struct outcome outcome = {
        PMPI_Request_get_status_some(count, requests, done, indices, cleared(count, statuses)),
        MPI_COMM_NULL};
    if (outcome.error)
        return outcome.error;
    if (*done == MPI_UNDEFINED)
        *done = 0;
    for (int i = 0; (i = next_done(i, count, requests)) < count; i++) {
        report_among(pending(requests[i]), statuses, *done, &outcome);
        indices[(*done)++] = i;
    }
    if (!*done)
        ud_tested_in_vain();
    return result_of(outcome);
}
#endif

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
