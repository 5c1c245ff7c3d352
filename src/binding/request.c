#include "src/binding/request.h"

#include <stdlib.h>

#include "src/binding/stats.h"
#include "src/datatype/layout.h"
#include "src/runtime/receipt.h"
#include "src/runtime/transfer.h"
#include "undying.h"

/* A started operation of this size takes longer than waking the thread, which then takes it over
 * as soon as the application turns to something else. */
enum { WORTH_WAKING = 4 << 20 };

static UD_THREAD_LOCAL uint32_t idle_tests;

void ud_write_empty_status(MPI_Status *status)
{
    status->MPI_SOURCE = MPI_ANY_SOURCE;
    status->MPI_TAG = MPI_ANY_TAG;
    status->MPI_ERROR = MPI_SUCCESS;
    PMPI_Status_set_elements(status, MPI_BYTE, 0);
    PMPI_Status_set_cancelled(status, 0);
}

struct undying_request *ud_new_request(void)
{
    struct undying_request *request = ud_library.free_requests;
    if (request) {
        ud_library.free_requests = request->next_free;
    } else if ((request = malloc(sizeof *request))) {
        *request = (struct undying_request){
            .passed = MPI_REQUEST_NULL, .token = MPI_REQUEST_NULL, .next = ud_library.all_requests};
        ud_library.all_requests = request;
    }
    return request;
}

void ud_release_request(struct undying_request *request)
{
    ud_layout_release((struct ud_layout *)request->transfer.layout);
    if (request->lane)
        ud_release_task(&request->task);
    if (request->arrays)
        free(request->arrays);
    if (request->comm)
        ud_comm_release(ud_runtime(), request->comm);
    request->lane = NULL;
    request->conclude = NULL;
    request->arrays = NULL;
    request->transfer.layout = NULL;
    request->comm = NULL;
    request->active = false;
    request->next_free = ud_library.free_requests;
    ud_library.free_requests = request;
}

void ud_recycle(struct undying_request *request)
{
    ud_enter();
    ud_release_request(request);
    ud_leave();
}

struct undying_request *ud_passed_request(bool persistent)
{
    ud_enter();
    struct undying_request *request = ud_new_request();
    ud_leave();
    if (request) {
        request->persistent = persistent;
        request->passed = MPI_REQUEST_NULL;
    }
    return request;
}

/* A callback of the application's may still free a request of the C API later in MPI_Finalize. So
 * those stay, as empty ones. */
void ud_requests_close(void)
{
    struct undying_request *request = ud_library.all_requests;
    ud_library.all_requests = NULL;
    for (struct undying_request *next = NULL; request; request = next) {
        next = request->next;
        bool is_held = request->comm || request->kept || request->passed != MPI_REQUEST_NULL;
        ud_release_request(request);
        MPI_Request token = request->token; /* the token's callback resets the field meanwhile */
        if (token != MPI_REQUEST_NULL)
            PMPI_Request_free(&token);
        request->next = ud_library.all_requests;
        if (is_held)
            ud_library.all_requests = request;
        else
            free(request);
    }
    ud_library.free_requests = NULL;
    if (ud_library.on_requests_closed)
        ud_library.on_requests_closed();
}

void ud_leave_started(struct undying_request *request)
{
    request->active = true;
    request->settled =
        request->transfer.done && !request->transfer.fault && !ud_has_unsent(ud_runtime());
    request->error = MPI_SUCCESS;
    ud_leave();
    if (request->transfer.size >= WORTH_WAKING && !request->settled)
        ud_thread_wake(&ud_runtime()->thread);
}

int ud_error_class(enum ud_fault fault)
{
    switch (fault) {
    case UD_OK:
        return MPI_SUCCESS;
    case UD_ROOT_DEAD:
    case UD_PART_DEAD:
    case UD_EVICTED:
        return UNDYING_ERR_PROC_FAILED;
    case UD_REVOKED:
        return UNDYING_ERR_REVOKED;
    case UD_DISAGREED:
        return MPI_ERR_INFO_VALUE;
    case UD_NO_MEMORY:
        return MPI_ERR_NO_MEM;
    case UD_DESERTED:
    case UD_REFUSED:
        return MPI_ERR_OTHER;
    default:
        return MPI_ERR_TRUNCATE;
    }
}

int ud_receipt_error(const struct ud_receipt *receipt)
{
    if (receipt->fault == UD_DESERTED)
        ud_say("rank %u waits in a collective call, but rank %u has called MPI_Finalize instead",
               ud_runtime()->self, receipt->missing);
    if (receipt->fault == UD_DISAGREED)
        ud_say(
            "undying_on_death differs between rank %u and another; all ranks need the same value",
            ud_runtime()->self);
    return ud_error_class(receipt->fault);
}

static inline void settle_operation(struct undying_request *request)
{
    request->settled = true;
    if (request->receipt.fault)
        request->error = ud_receipt_error(&request->receipt);
    else if (request->conclude)
        request->error = request->conclude(request);
    else
        request->comm->missing = request->receipt.missing;
}

void ud_leave_operating(struct undying_request *request)
{
    ud_lane_start(request->lane, &request->task, &request->receipt);
    request->active = true;
    request->settled = false;
    request->error = MPI_SUCCESS;
    if (request->receipt.done && !request->conclude && !ud_has_unsent(ud_runtime()))
        settle_operation(request);
    else
        ud_thread_note_arithmetic(&ud_runtime()->thread);
    ud_leave();
    if (request->task.size >= WORTH_WAKING && !request->settled)
        ud_thread_wake(&ud_runtime()->thread);
}

static MPI_Comm handle_of(const struct undying_request *request)
{
    MPI_Comm handle = request->comm ? ud_handle_of(request->comm) : MPI_COMM_NULL;
    return handle == MPI_COMM_NULL ? MPI_COMM_WORLD : handle;
}

/* `starts` is 0 for a test or a wait, which only adds time. */
static void count(const struct undying_request *request, uint64_t starts, ud_time began)
{
    if (request->conclude)
        ud_count_agreement(began);
    else if (request->lane)
        ud_count_served(request->task.operation, starts, request->task.size, began);
    else
        ud_count_served(UD_BCAST, starts, request->transfer.size, began);
}

int ud_start(struct undying_request *request)
{
    if (!request->persistent || request->active)
        return ud_raise(handle_of(request), MPI_ERR_REQUEST);
    ud_time began = ud_stats_clock();
    ud_enter();
    if (request->lane) {
        ud_runtime()->collectives.served++;
        ud_leave_operating(request);
    } else {
        ud_transfer_start(ud_runtime(), request->channel, &request->transfer);
        ud_leave_started(request);
    }
    if (began)
        count(request, 1, began);
    return MPI_SUCCESS;
}

int ud_free(struct undying_request *request)
{
    if (request->active)
        return ud_raise(handle_of(request), MPI_ERR_REQUEST);
    ud_enter();
    if (request->lane) {
        request->comm->has_freed_lane = true;
        ud_lane_close(request->lane);
    } else if (request->channel) {
        ud_stream_close(&request->channel->stream);
    }
    ud_release_request(request);
    ud_leave();
    return MPI_SUCCESS;
}

static inline void settle(struct undying_request *request)
{
    request->settled = true;
    if (request->transfer.fault)
        request->error =
            ud_bcast_error(request->persistent ? request->channel : NULL, &request->transfer);
}

bool ud_test(struct undying_request *request)
{
    if (request->settled)
        return true;
    ud_time began = ud_stats_clock();
    ud_enter();
    uint64_t arrivals = ud_runtime()->arrivals;
    if (request->lane) {
        if (ud_receipt_poll(ud_runtime(), &request->receipt, false))
            settle_operation(request);
    } else if (ud_transfer_poll(ud_runtime(), request->channel, &request->transfer)) {
        settle(request);
    }
    if (request->settled || ud_runtime()->arrivals != arrivals)
        idle_tests = 0;
    ud_leave();
    if (began)
        count(request, 0, began);
    return request->settled;
}

void ud_tested_in_vain(void)
{
    ud_give_way(ud_runtime(), &idle_tests);
}

void ud_waited_in_vain(void)
{
    ud_relax(ud_runtime(), &idle_tests);
}

void ud_wait(struct undying_request *request)
{
    if (request->settled)
        return;
    ud_time began = ud_stats_clock();
    ud_enter();
    if (request->lane) {
        ud_receipt_wait(ud_runtime(), &request->receipt);
        settle_operation(request);
    } else {
        ud_transfer_wait(ud_runtime(), request->channel, &request->transfer);
        settle(request);
    }
    ud_leave();
    if (began)
        count(request, 0, began);
}

int ud_result(const struct undying_request *request, MPI_Comm *comm)
{
    if (request->error)
        *comm = handle_of(request);
    return request->error;
}

int ud_complete(struct undying_request *request, MPI_Comm *comm)
{
    int error = ud_result(request, comm);
    request->active = request->settled = false;
    if (!request->persistent)
        ud_recycle(request);
    return error;
}
