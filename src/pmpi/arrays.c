/* Every form of wait and test on an array, which may mix the library's requests with the MPI's own.
 * The MPI gets a copy of the array in which all but its own are null. */
#include <stdlib.h>

#include "src/pmpi/completion.h"
#include "src/pmpi/pass.h"

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the MPIs' headers differ

enum { FEW = 256 };

enum manner { TESTS, WAITS, LOOKS /* leaves complete requests active */ };

struct batch {
    enum manner manner;
    int count;
    MPI_Request *requests;

    /* As of the last survey. */
    int with_mpi, running, with_result;
    uint8_t *standings;
    MPI_Request *copy;

    /* The outcome. The MPI has raised its own error. */
    int mpi_error;
    bool filled;      /* the statuses so far have their error fields */
    MPI_Comm culprit; /* where to raise the others, or MPI_COMM_NULL */

    uint32_t mark, idle;
    bool guarded;
    struct ud_outer_guard outer;
    uint8_t few_standings[FEW];
    MPI_Request few_copies[FEW];
};

/* False if the call can go to the MPI as it is. */
static inline bool is_ours(int count, const MPI_Request requests[])
{
    bool ours = requests && count > 0 && ud_is_watching();
    for (int i = 0; requests && ud_tokens && !ours && i < count; i++)
        ours = ud_request_of(requests[i]);
    return ours;
}

static inline void open_batch(struct batch *batch, enum manner manner, int count,
                              const MPI_Request requests[])
{
    batch->manner = manner;
    batch->count = count;
    batch->requests = (MPI_Request *)requests;
    batch->copy = batch->few_copies;
    batch->standings = batch->few_standings;
    batch->mpi_error = MPI_SUCCESS;
    batch->culprit = MPI_COMM_NULL;
    batch->mark = ud_watch_mark();
    batch->idle = 0;
    batch->filled = false;
    if ((batch->guarded = ud_is_watching()))
        ud_guard_begin(&batch->outer, ud_work_of(count, requests), NULL);
}

/* Returns the call's result. */
static inline int close_batch(struct batch *batch, int error)
{
    if (batch->guarded)
        ud_guard_end(&batch->outer);
    if (batch->copy != batch->few_copies)
        free(batch->copy);
    return batch->mpi_error || batch->culprit == MPI_COMM_NULL ? batch->mpi_error
                                                               : ud_raise(batch->culprit, error);
}

/* False if there is no memory for the copy, which is raised. */
static inline bool survey(struct batch *batch)
{
    if (batch->count > FEW && batch->copy == batch->few_copies) {
        if (!(batch->copy = malloc((size_t)batch->count * (sizeof(MPI_Request) + 1))))
            return !(batch->mpi_error = ud_raise(MPI_COMM_WORLD, MPI_ERR_NO_MEM));
        batch->standings = (uint8_t *)(batch->copy + batch->count);
    }
    batch->with_mpi = batch->running = batch->with_result = 0;
    for (int i = 0; i < batch->count; i++) {
        enum ud_standing standing = ud_standing_of(batch->requests[i]);
        batch->standings[i] = (uint8_t)standing;
        batch->copy[i] = standing == UD_WITH_MPI ? batch->requests[i] : MPI_REQUEST_NULL;
        batch->with_mpi += standing == UD_WITH_MPI;
        batch->running += standing == UD_RUNNING_ON;
        batch->with_result += ud_has_result(standing);
    }
    return true;
}

static void take_back(struct batch *batch, int i)
{
    if (batch->standings[i] != UD_WITH_MPI || batch->copy[i] == batch->requests[i])
        return;
    ud_note_completion(batch->requests[i], batch->copy[i], batch->mark);
    batch->requests[i] = batch->copy[i];
}

/* After a pass that found nothing. True if the call is to make another. */
static bool polls_again(struct batch *batch)
{
    if (batch->manner != WAITS)
        (batch->running ? ud_tested_in_vain : ud_tested_mpi_in_vain)();
    else if (batch->running && !ud_troubles())
        ud_waited_in_vain();
    else
        ud_wait_on(&batch->idle);
    return batch->manner == WAITS;
}

static MPI_Status *status_at(MPI_Status statuses[], int index)
{
    return statuses == MPI_STATUSES_IGNORE ? MPI_STATUS_IGNORE : &statuses[index];
}

static void set_errors(MPI_Status statuses[], int first, int end, int error)
{
    for (int i = first; statuses != MPI_STATUSES_IGNORE && i < end; i++)
        statuses[i].MPI_ERROR = error;
}

/* The error fields are written only if the call fails. So the first failure fills in those of the
 * statuses that are there already. */
static void fill_errors(struct batch *batch, MPI_Status statuses[], int count)
{
    if (!batch->filled)
        set_errors(statuses, 0, count, MPI_SUCCESS);
    batch->filled = true;
}

/* `written` statuses are there already. */
static inline void take_among(struct batch *batch, int i, MPI_Status statuses[], int place,
                              int written)
{
    int error = ud_take_result(&batch->requests[i], batch->manner == LOOKS,
                               status_at(statuses, place), &batch->culprit);
    if (!error)
        return;
    fill_errors(batch, statuses, written);
    set_errors(statuses, place, place + 1, error);
}

/* The `all` forms, for one request after those before it. False if it is not complete. */
static inline bool finish_next(struct batch *batch, int i, enum ud_standing standing, bool block,
                               MPI_Status statuses[])
{
    if (ud_has_result(standing))
        take_among(batch, i, statuses, i, i);
    else if (standing == UD_INACTIVE)
        ud_empty_status(status_at(statuses, i));
    if (standing != UD_WITH_MPI)
        return standing != UD_RUNNING_ON;

    MPI_Request *request = &batch->requests[i];
    MPI_Request before = *request;
    MPI_Status *status = statuses == MPI_STATUSES_IGNORE ? statuses : &statuses[i];
    if (batch->filled)
        set_errors(statuses, i, i + 1, MPI_SUCCESS);
    int done = 1;
    int error = batch->manner == LOOKS
                    ? PMPI_Request_get_status(before, &done, status_at(statuses, i))
                : block ? PMPI_Waitall(1, request, status)
                        : PMPI_Testall(1, request, &done, status);
    ud_note_completion(before, *request, batch->mark);
    if (error) {
        fill_errors(batch, statuses, i);
        batch->mpi_error = error;
    }
    return done || error;
}

/* A request that has failed for a death. Its standing is kept, since a receive that is in doubt may
 * have its message by the next look. */
struct failure {
    int index;
    enum ud_standing standing; /* has no result if no request has failed */
};

static struct failure find_failure(const struct batch *batch, int first)
{
    struct failure found = {first - 1, UD_WITH_MPI};
    while (ud_troubles() && !ud_has_result(found.standing) && ++found.index < batch->count)
        if (!ud_request_of(batch->requests[found.index]))
            found.standing = ud_standing_of(batch->requests[found.index]);
    return found;
}

/* The other requests may wait for ranks that have given up too. So the call returns with those that
 * are complete. True if that is all of them. */
static bool break_off(struct batch *batch, int first, struct failure failure, MPI_Status statuses[])
{
    fill_errors(batch, statuses, first);
    bool all = true;
    for (int i = first; i < batch->count; i++) {
        enum ud_standing standing =
            i == failure.index ? failure.standing : ud_standing_of(batch->requests[i]);
        bool finished = finish_next(batch, i, standing, false, statuses);
        if (!finished)
            set_errors(statuses, i, i + 1, MPI_ERR_PENDING);
        all &= finished && standing != UD_IN_DOUBT;
    }
    return all;
}

/* One request after the other, so that a poll costs the same however many there are. */
static inline void wait_all(struct batch *batch, MPI_Status statuses[])
{
    enum { POLLS_PER_SEARCH = 64 };
    bool polls = false;
    for (int i = 0; ud_is_watching() && !polls && i < batch->count; i++)
        polls = batch->requests[i] != MPI_REQUEST_NULL && !ud_request_of(batch->requests[i]);
    for (int i = 0; i < batch->count;) {
        struct undying_request *own = ud_request_of(batch->requests[i]);
        if (own && own->active && !polls)
            ud_wait(own);
        enum ud_standing standing = ud_standing_of(batch->requests[i]);
        bool searches = batch->idle % POLLS_PER_SEARCH == POLLS_PER_SEARCH - 1;
        struct failure failure = {i, own ? UD_RUNNING_ON : standing};
        if (searches && !ud_has_result(failure.standing))
            failure = find_failure(batch, i);
        if (ud_has_result(failure.standing)) {
            break_off(batch, i, failure, statuses);
            return;
        }
        if (finish_next(batch, i, standing, !polls, statuses)) {
            i++;
            batch->idle = 0;
        } else {
            ud_wait_on(&batch->idle);
        }
    }
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status *statuses)
{
    UD_BEGIN_CALL();
    if (!is_ours(count, requests))
        return PMPI_Waitall(count, requests, statuses);
    struct batch batch;
    open_batch(&batch, WAITS, count, requests);
    wait_all(&batch, statuses);
    return close_batch(&batch, MPI_ERR_IN_STATUS);
}

static bool is_in_status(int error)
{
    int class = MPI_SUCCESS;
    return error && !PMPI_Error_class(error, &class) && class == MPI_ERR_IN_STATUS;
}

/* The MPI's own call in each form. Those that only look differ in a const. */
typedef int all_form(int, MPI_Request *, int *, MPI_Status *);
typedef int any_form(int, MPI_Request *, int *, int *, MPI_Status *);
typedef int some_form(int, MPI_Request *, int *, int *, MPI_Status *);

static inline void test_all(struct batch *batch, all_form *mpi, int *flag, MPI_Status statuses[])
{
    struct failure failure = find_failure(batch, 0);
    if (ud_has_result(failure.standing)) {
        *flag = break_off(batch, 0, failure, statuses);
        return;
    }
    if (!survey(batch))
        return;
    if ((*flag = !batch->running) && batch->with_mpi)
        batch->filled = (batch->mpi_error = mpi(batch->count, batch->copy, flag, statuses));
    /* When one of its own has failed, an MPI may complete what it can and still clear the flag. */
    if (!*flag && !is_in_status(batch->mpi_error)) {
        polls_again(batch);
        return;
    }
    for (int i = 0; i < batch->count; i++) {
        take_back(batch, i);
        *flag = *flag && batch->standings[i] != UD_IN_DOUBT;
        if (ud_has_result(batch->standings[i]))
            take_among(batch, i, statuses, i, batch->count);
        else if (batch->standings[i] == UD_INACTIVE)
            ud_empty_status(status_at(statuses, i));
    }
}

static inline int all(enum manner manner, all_form *mpi, int count, const MPI_Request requests[],
                      int *flag, MPI_Status statuses[])
{
    if (!is_ours(count, requests) || !flag)
        return mpi(count, (MPI_Request *)requests, flag, statuses);
    struct batch batch;
    open_batch(&batch, manner, count, requests);
    test_all(&batch, mpi, flag, statuses);
    return close_batch(&batch, MPI_ERR_IN_STATUS);
}

/* Returns the error of a request that the MPI has not completed itself. */
static int test_any(struct batch *batch, any_form *mpi, int *index, int *flag, MPI_Status *status)
{
    for (*index = 0; batch->with_result; ++*index) {
        if (ud_has_result(batch->standings[*index])) {
            *flag = batch->standings[*index] == UD_COMPLETE;
            return ud_take_result(&batch->requests[*index], batch->manner == LOOKS, status,
                                  &batch->culprit);
        }
    }
    *index = MPI_UNDEFINED;
    *flag = false;
    if (batch->with_mpi || !batch->running)
        batch->mpi_error = mpi(batch->count, batch->copy, index, flag, status);
    if (*index >= 0 && *index < batch->count)
        take_back(batch, *index);
    else if (batch->running)
        *flag = false;
    return MPI_SUCCESS;
}

static int any(enum manner manner, any_form *mpi, int count, const MPI_Request requests[],
               int *index, int *flag, MPI_Status *status)
{
    struct batch batch;
    open_batch(&batch, manner, count, requests);
    int error = MPI_SUCCESS;
    while (survey(&batch) && !(error = test_any(&batch, mpi, index, flag, status)) && !*flag &&
           !batch.mpi_error && polls_again(&batch))
        continue;
    return close_batch(&batch, error);
}

static void test_some(struct batch *batch, some_form *mpi, int *done, int indices[],
                      MPI_Status statuses[])
{
    *done = MPI_UNDEFINED;
    if (batch->with_mpi)
        batch->filled =
            (batch->mpi_error = mpi(batch->count, batch->copy, done, indices, statuses));
    if (*done == MPI_UNDEFINED && (batch->running || batch->with_result))
        *done = 0;
    for (int i = 0; *done != MPI_UNDEFINED && i < *done; i++)
        take_back(batch, indices[i]);
    for (int i = 0; batch->with_result && i < batch->count; i++) {
        if (ud_has_result(batch->standings[i])) {
            take_among(batch, i, statuses, *done, *done);
            indices[(*done)++] = i;
        }
    }
}

static int some(enum manner manner, some_form *mpi, int count, const MPI_Request requests[],
                int *done, int indices[], MPI_Status statuses[])
{
    struct batch batch;
    open_batch(&batch, manner, count, requests);
    while (survey(&batch)) {
        test_some(&batch, mpi, done, indices, statuses);
        if (*done || batch.mpi_error || !polls_again(&batch))
            break;
    }
    return close_batch(&batch, MPI_ERR_IN_STATUS);
}

int MPI_Testall(int count, MPI_Request requests[], int *flag, MPI_Status *statuses)
{
    UD_BEGIN_CALL();
    return all(TESTS, PMPI_Testall, count, requests, flag, statuses);
}

int MPI_Testany(int count, MPI_Request requests[], int *index, int *flag, MPI_Status *status)
{
    UD_BEGIN_CALL();
    return is_ours(count, requests) && index && flag
               ? any(TESTS, PMPI_Testany, count, requests, index, flag, status)
               : PMPI_Testany(count, requests, index, flag, status);
}

int MPI_Waitany(int count, MPI_Request requests[], int *index, MPI_Status *status)
{
    UD_BEGIN_CALL();
    return is_ours(count, requests) && index
               ? any(WAITS, PMPI_Testany, count, requests, index, &(int){0}, status)
               : PMPI_Waitany(count, requests, index, status);
}

int MPI_Testsome(int count, MPI_Request requests[], int *done, int indices[], MPI_Status *statuses)
{
    UD_BEGIN_CALL();
    return is_ours(count, requests) && done && indices
               ? some(TESTS, PMPI_Testsome, count, requests, done, indices, statuses)
               : PMPI_Testsome(count, requests, done, indices, statuses);
}

int MPI_Waitsome(int count, MPI_Request requests[], int *done, int indices[], MPI_Status *statuses)
{
    UD_BEGIN_CALL();
    return is_ours(count, requests) && done && indices
               ? some(WAITS, PMPI_Testsome, count, requests, done, indices, statuses)
               : PMPI_Waitsome(count, requests, done, indices, statuses);
}

#if MPI_VERSION * 10 + MPI_SUBVERSION >= 41
int MPI_Request_get_status_all(int count, const MPI_Request requests[], int *flag,
                               MPI_Status *statuses)
{
    UD_BEGIN_CALL();
    return all(LOOKS, (all_form *)PMPI_Request_get_status_all, count, requests, flag, statuses);
}

int MPI_Request_get_status_any(int count, const MPI_Request requests[], int *index, int *flag,
                               MPI_Status *status)
{
    UD_BEGIN_CALL();
    any_form *mpi = (any_form *)PMPI_Request_get_status_any;
    return is_ours(count, requests) && index && flag
               ? any(LOOKS, mpi, count, requests, index, flag, status)
               : PMPI_Request_get_status_any(count, requests, index, flag, status);
}

int MPI_Request_get_status_some(int count, const MPI_Request requests[], int *done, int indices[],
                                MPI_Status *statuses)
{
    UD_BEGIN_CALL();
    some_form *mpi = (some_form *)PMPI_Request_get_status_some;
    return is_ours(count, requests) && done && indices
               ? some(LOOKS, mpi, count, requests, done, indices, statuses)
               : PMPI_Request_get_status_some(count, requests, done, indices, statuses);
}
#endif

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
