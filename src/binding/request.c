#include "src/binding/request.h"

#include <stdlib.h>
#include <unistd.h>

#include "src/datatype/layout.h"
#include "src/runtime/transfer.h"
#include "undying.h"

/* A started broadcast of this size takes longer than waking the thread, which then takes it over
 * as soon as the application turns to something else. */
enum { WORTH_WAKING = 4 << 20 };

static _Thread_local uint32_t idle_tests __attribute__((tls_model("initial-exec")));

void ud_call_error_handler(MPI_Comm comm, int error)
{
    if (comm == UD_FORGIVING)
        return;
    comm = comm == MPI_COMM_NULL ? MPI_COMM_WORLD : comm;
    bool ends_rank = ud_library.record && ud_has_fatal_errors(comm);
    if (ends_rank && ud_library.record->stage == UD_RUNNING)
        ud_library.record->stage = UD_ABORTING; /* MPICH only exits, which would pass for a death */
    if (ends_rank && ud_library.record->stage == UD_OUSTED && error == UNDYING_ERR_PROC_FAILED) {
        /* An abort would take the survivors with it, and they have gone on without this rank. */
        ud_say("rank %u ends: it was evicted, and its errors are fatal", ud_runtime()->self);
        _exit(EXIT_FAILURE);
    }
    PMPI_Comm_call_errhandler(comm, error);
}

void ud_write_empty_status(MPI_Status *status)
{
    status->MPI_SOURCE = MPI_ANY_SOURCE;
    status->MPI_TAG = MPI_ANY_TAG;
    status->MPI_ERROR = MPI_SUCCESS;
    PMPI_Status_set_elements(status, MPI_BYTE, 0);
    PMPI_Status_set_cancelled(status, 0);
}

static struct undying_request *new_request(void)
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

static void recycle(struct undying_request *request)
{
    ud_layout_release((struct ud_layout *)request->transfer.layout);
    if (request->comm)
        ud_comm_release(ud_runtime(), request->comm);
    request->transfer.layout = NULL;
    request->comm = NULL;
    request->active = false;
    request->next_free = ud_library.free_requests;
    ud_library.free_requests = request;
}

void ud_recycle(struct undying_request *request)
{
    ud_enter();
    recycle(request);
    ud_leave();
}

struct undying_request *ud_passed_request(bool persistent)
{
    ud_enter();
    struct undying_request *request = new_request();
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
        bool is_held = request->comm || request->passed != MPI_REQUEST_NULL;
        recycle(request);
        if (request->token != MPI_REQUEST_NULL)
            PMPI_Request_free(&request->token);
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

/* Checks the arguments and fills in the transfer. On success the lock is held. */
static inline int enter(const struct ud_call *call, struct ud_transfer *transfer,
                        struct ud_comm **comm)
{
    struct ud_elements elements = {0};
    int error = MPI_SUCCESS;
    if (ud_is_serving() && call->root >= 0 && call->comm != MPI_COMM_NULL)
        error = ud_describe(call->count, call->type, call->comm, &elements);
    if (error == UD_TYPE_REFUSED)
        return MPI_ERR_TYPE;
    if ((*comm = ud_comm_enter(call->comm))) {
        if (!error && (uint32_t)call->root >= (*comm)->group->size)
            error = MPI_ERR_ROOT;
        char *start = (char *)((uintptr_t)call->buffer + (uintptr_t)elements.offset);
        if (!error &&
            (call->buffer == MPI_IN_PLACE || (!start && !elements.layout && elements.size)))
            error = MPI_ERR_BUFFER;
        transfer->buffer = start;
        transfer->layout = elements.layout;
        transfer->size = elements.size;
        if (!error)
            return MPI_SUCCESS;
        ud_leave();
    }
    ud_layout_release(elements.layout);
    return *comm ? ud_raise(call->comm, error) : UD_PASS;
}

static int error_of(const struct ud_channel *channel, const struct ud_transfer *transfer)
{
    static const int classes[] = {[UD_OK] = MPI_SUCCESS,
                                  [UD_ROOT_DEAD] = UNDYING_ERR_PROC_FAILED,
                                  [UD_EVICTED] = UNDYING_ERR_PROC_FAILED,
                                  [UD_TRUNCATED] = MPI_ERR_TRUNCATE,
                                  [UD_DISAGREED] = MPI_ERR_INFO_VALUE,
                                  [UD_NO_MEMORY] = MPI_ERR_NO_MEM};
    if (transfer->fault == UD_DISAGREED && channel && channel->stream.schedule->is_root)
        ud_explain_conflict(channel->stream.schedule->signature, channel->stream.rival);
    return classes[transfer->fault];
}

int ud_bcast(const struct ud_call *call)
{
    struct ud_transfer transfer;
    struct ud_comm *comm = NULL;
    int error = enter(call, &transfer, &comm);
    if (error)
        return error;
    struct ud_channel *channel =
        ud_transfer_start_one_shot(ud_runtime(), comm, (uint32_t)call->root, &transfer);
    if (channel)
        ud_transfer_wait(ud_runtime(), channel, &transfer);
    ud_leave();
    ud_layout_release((struct ud_layout *)transfer.layout);
    return transfer.fault ? ud_raise(call->comm, error_of(NULL, &transfer)) : MPI_SUCCESS;
}

/* As `enter`, with a request. */
static inline int enter_request(const struct ud_call *call, bool persistent,
                                struct undying_request **made)
{
    struct ud_transfer transfer;
    struct ud_comm *comm = NULL;
    int error = enter(call, &transfer, &comm);
    if (error)
        return error;
    struct undying_request *request = *made = new_request();
    if (!request) {
        ud_leave();
        ud_layout_release((struct ud_layout *)transfer.layout);
        return ud_raise(call->comm, MPI_ERR_NO_MEM);
    }
    request->transfer.buffer = transfer.buffer;
    request->transfer.layout = transfer.layout;
    request->transfer.size = transfer.size;
    request->comm = comm;
    request->channel = NULL;
    request->persistent = persistent;
    comm->users++;
    return MPI_SUCCESS;
}

static inline void leave_started(struct undying_request *request)
{
    request->active = true;
    request->settled =
        request->transfer.done && !request->transfer.fault && !ud_has_unsent(ud_runtime());
    request->error = MPI_SUCCESS;
    ud_leave();
    if (request->transfer.size >= WORTH_WAKING && !request->settled)
        ud_thread_wake(&ud_runtime()->thread);
}

int ud_ibcast(const struct ud_call *call, struct undying_request **request)
{
    int error = enter_request(call, false, request);
    if (error)
        return error;
    (*request)->channel = ud_transfer_start_one_shot(ud_runtime(), (*request)->comm,
                                                     (uint32_t)call->root, &(*request)->transfer);
    leave_started(*request);
    return MPI_SUCCESS;
}

int ud_bcast_init(const struct ud_call *call, MPI_Info info, uint32_t *parents,
                  struct undying_request **made)
{
    struct ud_runtime *runtime = ud_runtime();
    struct ud_wishes wishes = runtime->wishes;
    int refusal = info != MPI_INFO_NULL && ud_is_serving() ? ud_read_info(info, call->comm, &wishes)
                                                           : MPI_SUCCESS;
    int error = enter_request(call, true, made);
    if (error) {
        free(parents);
        return error;
    }
    struct undying_request *request = *made;
    struct ud_comm *comm = request->comm;
    ud_make_room(runtime);
    if (parents)
        wishes.dissemination = UD_GIVEN;
    if (!refusal && ud_transfer_has_work(runtime, comm, &request->transfer)) {
        request->channel =
            ud_persistent_channel(runtime, comm, (uint32_t)call->root, request->transfer.size,
                                  info != MPI_INFO_NULL || parents ? &wishes : NULL, parents);
        refusal = request->channel ? MPI_SUCCESS : MPI_ERR_NO_MEM;
    } else {
        free(parents);
    }
    if (request->channel) /* ranks whose classes differ would plan different trees */
        request->transfer.turn = request->channel->plan->size_class;
    if (request->channel && request->channel->stream.schedule->is_root)
        request->transfer.chunk = ud_chunk_size_for(runtime, &wishes, comm, request->transfer.size);
    if (refusal)
        recycle(request);
    ud_leave();
    return ud_raise(call->comm, refusal);
}

static MPI_Comm handle_of(const struct undying_request *request)
{
    MPI_Comm handle = request->comm ? ud_handle_of(request->comm) : MPI_COMM_NULL;
    return handle == MPI_COMM_NULL ? MPI_COMM_WORLD : handle;
}

int ud_start(struct undying_request *request)
{
    if (!request->persistent || request->active)
        return ud_raise(handle_of(request), MPI_ERR_REQUEST);
    ud_enter();
    ud_transfer_start(ud_runtime(), request->channel, &request->transfer);
    leave_started(request);
    return MPI_SUCCESS;
}

int ud_free(struct undying_request *request)
{
    if (request->active)
        return ud_raise(handle_of(request), MPI_ERR_REQUEST);
    ud_enter();
    if (request->channel)
        ud_stream_close(&request->channel->stream);
    recycle(request);
    ud_leave();
    return MPI_SUCCESS;
}

static inline void settle(struct undying_request *request)
{
    request->settled = true;
    if (request->transfer.fault)
        request->error =
            error_of(request->persistent ? request->channel : NULL, &request->transfer);
}

bool ud_test(struct undying_request *request)
{
    if (request->settled)
        return true;
    ud_enter();
    uint64_t moved = request->transfer.moved;
    if (ud_transfer_poll(ud_runtime(), request->channel, &request->transfer))
        settle(request);
    if (request->settled || request->transfer.moved != moved)
        idle_tests = 0;
    ud_leave();
    return request->settled;
}

void ud_tested_in_vain(void)
{
    ud_give_way(ud_runtime(), &idle_tests);
}

void ud_wait(struct undying_request *request)
{
    if (request->settled)
        return;
    ud_enter();
    ud_transfer_wait(ud_runtime(), request->channel, &request->transfer);
    settle(request);
    ud_leave();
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
