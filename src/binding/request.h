/* Requests as the C API and the interposer both see them. None of this wants the lock. Errors
 * have been through the communicator's handler, unless a function says otherwise. */
#ifndef UNDYING_BINDING_REQUEST_H
#define UNDYING_BINDING_REQUEST_H

#include "src/binding/errors.h"
#include "src/binding/task.h"

#pragma GCC visibility push(hidden)

struct ud_call {
    void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    int root;
    MPI_Comm comm;
};

struct ud_vote {
    uint32_t flag, acknowledged;
};

struct undying_request {
    /* A broadcast. */
    struct ud_transfer transfer;
    struct ud_channel *channel; /* NULL: there is nothing to move */

    /* Any other operation. */
    struct ud_lane *lane; /* NULL for a broadcast */
    struct ud_task task;
    struct ud_receipt receipt;
    /* An agreement's. `conclude` runs once it has succeeded, and returns its error class. */
    struct ud_vote vote;
    int *flag;
    int (*conclude)(struct undying_request *request);

    struct ud_comm *comm; /* NULL: the request is the MPI's own, `passed` */
    bool persistent, active;
    bool settled; /* seen to be done, so that its owner need not take the lock to look */
    int error;
    MPI_Request passed;
    struct ud_arguments *kept; /* for each start to make `passed` anew, on MPI 3.1 */
    int *arrays;               /* counts that `passed` refers to */
    MPI_Request
        token; /* the interposer's handle, which stays with the structure when it is reused */
    struct undying_request *next_free, *next;
};

/* bcast.c */
int ud_bcast(const struct ud_call *call);
int ud_ibcast(const struct ud_call *call, struct undying_request **request);

/* `parents` is the user's own tree, by rank, and is taken over; or NULL. */
int ud_bcast_init(const struct ud_call *call, MPI_Info info, uint32_t *parents,
                  struct undying_request **made);

/* Raises `error` for a call that this rank cannot make, and counts the call as the others do. */
int ud_refuse_bcast(const struct ud_call *call, bool persistent, int error);

/* The error class of a transfer that is done. `channel` is NULL unless it is persistent. */
int ud_bcast_error(const struct ud_channel *channel, const struct ud_transfer *transfer);

/* request.c. These three want the lock, and the last lets go of it. A new request is NULL if out of
 * memory. */
struct undying_request *ud_new_request(void);
void ud_release_request(struct undying_request *request);
void ud_leave_started(struct undying_request *request);

/* The same for a request with a lane, which this starts. */
void ud_leave_operating(struct undying_request *request);

int ud_error_class(enum ud_fault fault);

/* The error class of a receipt that is done. Explains a mismatch. */
int ud_receipt_error(const struct ud_receipt *receipt);

int ud_start(struct undying_request *request);
int ud_free(struct undying_request *request);

/* For an active request. Both drive the engine, and neither completes the request. */
bool ud_test(struct undying_request *request);
void ud_wait(struct undying_request *request);

/* Ends a test call that leaves a request pending, so that a loop of them behaves like a wait. */
void ud_tested_in_vain(void);

/* The same between two rounds of tests in a call that blocks, and so may sleep. */
void ud_waited_in_vain(void);

/* The error of a request that is done, not raised, and if there is one, where to raise it. */
int ud_result(const struct undying_request *request, MPI_Comm *comm);

/* Completes a request that is done, and frees it unless it is persistent. Returns its result. */
int ud_complete(struct undying_request *request, MPI_Comm *comm);

void ud_write_empty_status(MPI_Status *status);

static inline void ud_empty_status(MPI_Status *status)
{
    if (status != MPI_STATUS_IGNORE)
        ud_write_empty_status(status);
}

static inline void ud_count_passed(void)
{
    atomic_fetch_add_explicit(&ud_library.passed, 1, memory_order_relaxed);
}

/* A request that only holds one of the MPI's own. NULL if out of memory. */
struct undying_request *ud_passed_request(bool persistent);
void ud_recycle(struct undying_request *request);
void ud_requests_close(void);

/* info.c. Overrides `wishes` with the undying_* keys. Explains an error, but does not raise it. */
int ud_read_info(MPI_Info info, MPI_Comm comm, struct ud_wishes *wishes);
int ud_read_settings(MPI_Info info, MPI_Comm comm, struct ud_settings *settings);
void ud_explain_conflict(uint16_t ours, uint16_t theirs);

#pragma GCC visibility pop

#endif
