#include "src/runtime/request.h"

#include <stdlib.h>
#include <unistd.h>

#include "src/datatype/layout.h"
#include "undying.h"

/* A started broadcast of this size takes longer than waking the thread, which then takes it over
 * as soon as the application turns to something else. */
enum { WORTH_WAKING = 4 << 20 };

void (*ud_on_requests_closed)(void);

static struct undying_request *all_requests, *free_requests;
static _Thread_local uint32_t idle_tests __attribute__((tls_model("initial-exec")));

void ud_call_error_handler(MPI_Comm comm, int error)
{
    if (comm == UD_FORGIVING)
        return;
    comm = comm == MPI_COMM_NULL ? MPI_COMM_WORLD : comm;
    bool ends_rank = ud_job.record && ud_has_fatal_errors(comm);
    if (ends_rank && ud_job.record->stage == UD_RUNNING)
        ud_job.record->stage = UD_ABORTING; /* MPICH only exits, which would pass for a death */
    if (ends_rank && ud_job.record->stage == UD_OUSTED && error == UNDYING_ERR_PROC_FAILED) {
        /* An abort would take the survivors with it, and they have gone on without this rank. */
        ud_say("rank %u ends: it was evicted, and its errors are fatal", ud_job.self);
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
    struct undying_request *request = free_requests;
    if (request) {
        free_requests = request->next_free;
    } else if ((request = malloc(sizeof *request))) {
        *request = (struct undying_request){
            .passed = MPI_REQUEST_NULL, .token = MPI_REQUEST_NULL, .next = all_requests};
        all_requests = request;
    }
    return request;
}

static void recycle(struct undying_request *request)
{
    ud_layout_release((struct ud_layout *)request->transfer.layout);
    if (request->comm)
        ud_comm_release(request->comm);
    request->transfer.layout = NULL;
    request->comm = NULL;
    request->active = false;
    request->next_free = free_requests;
    free_requests = request;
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
    struct undying_request *request = all_requests;
    all_requests = NULL;
    for (struct undying_request *next = NULL; request; request = next) {
        next = request->next;
        bool is_held = request->comm || request->passed != MPI_REQUEST_NULL;
        recycle(request);
        if (request->token != MPI_REQUEST_NULL)
            PMPI_Request_free(&request->token);
        request->next = all_requests;
        if (is_held)
            all_requests = request;
        else
            free(request);
    }
    free_requests = NULL;
    if (ud_on_requests_closed)
        ud_on_requests_closed();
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

static bool has_work(const struct ud_comm *comm, const struct ud_transfer *transfer)
{
    return transfer->size && comm->group->size > 1 && !ud_job.plays_dead;
}

static uint32_t chunk_for(const struct ud_wishes *wishes, const struct ud_comm *comm, uint64_t size)
{
    return ud_choose_chunk(wishes, comm->group->nodes, size, ud_job.machine.l1_cache,
                           ud_job.machine.l2_cache);
}

static inline void launch(struct ud_channel *channel, struct ud_transfer *transfer)
{
    ud_job.served += !ud_job.plays_dead;
    if (channel) {
        ud_stream_start(&channel->stream, transfer);
    } else {
        transfer->done = true;
        transfer->fault = UD_OK;
    }
}

static inline struct ud_channel *launch_one_shot(struct ud_comm *comm, int root,
                                                 struct ud_transfer *transfer)
{
    bool needed = has_work(comm, transfer);
    struct ud_channel *channel =
        needed ? ud_one_shot_channel(comm, (uint32_t)root, transfer) : NULL;
    if (channel && channel->stream.schedule->is_root) {
        if (channel->last_size != transfer->size)
            channel->last_chunk = chunk_for(&ud_job.settings.wishes, comm, transfer->size);
        channel->last_size = transfer->size;
        transfer->chunk = channel->last_chunk;
    }
    launch(channel, transfer);
    if (needed && !channel)
        transfer->fault = UD_NO_MEMORY;
    if (!comm->has_broadcast) { /* after the launch, while the data is on its way */
        comm->has_broadcast = true;
        ud_make_room();
    }
    return channel;
}

static inline bool has_unsent(void)
{
    return ud_job.link && ud_job.link->unsent;
}

/* Reads no further than this transfer needs: what comes after it can stay in the writer's window.
 * A channel stays open for as long as one of its transfers is not done. */
static inline bool poll(const struct ud_channel *channel, const struct ud_transfer *transfer)
{
    enum { MOST_FRAMES = 16 }; /* a faster writer must not keep this rank from answering pings */
    struct ud_frame frame;
    for (int i = 0; !transfer->done && i < MOST_FRAMES && channel->source != UD_NO_MATE &&
                    ud_shm_read(ud_job.shm, channel->source, &frame);
         i++)
        ud_dispatch(&frame);
    if (!transfer->done) {
        if (channel->source != UD_NO_MATE)
            ud_shm_expect(ud_job.shm, channel->source, transfer->size);
        ud_progress();
    }
    return transfer->done && (!has_unsent() || ud_flush());
}

static inline void wait_for(const struct ud_channel *channel, const struct ud_transfer *transfer)
{
    if (poll(channel, transfer))
        return;
    if (!transfer->done && channel->source != UD_NO_MATE && !ud_job.rivals)
        ud_shm_hold_back(ud_job.shm, transfer->size);
    uint32_t idle = 0;
    uint64_t arrivals = ud_job.arrivals;
    do {
        bool busy = arrivals != ud_job.arrivals;
        arrivals = ud_job.arrivals;
        ud_leave();
        if (busy)
            idle = 0;
        else
            ud_relax(&idle);
        ud_enter();
    } while (!poll(channel, transfer));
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
    struct ud_channel *channel = launch_one_shot(comm, call->root, &transfer);
    if (channel)
        wait_for(channel, &transfer);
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
    request->settled = request->transfer.done && !request->transfer.fault && !has_unsent();
    request->error = MPI_SUCCESS;
    ud_leave();
    if (request->transfer.size >= WORTH_WAKING && !request->settled)
        ud_thread_wake();
}

int ud_ibcast(const struct ud_call *call, struct undying_request **request)
{
    int error = enter_request(call, false, request);
    if (error)
        return error;
    (*request)->channel = launch_one_shot((*request)->comm, call->root, &(*request)->transfer);
    leave_started(*request);
    return MPI_SUCCESS;
}

int ud_bcast_init(const struct ud_call *call, MPI_Info info, uint32_t *parents,
                  struct undying_request **made)
{
    struct ud_wishes wishes = ud_job.settings.wishes;
    int refusal = info != MPI_INFO_NULL && ud_is_serving() ? ud_read_info(info, call->comm, &wishes)
                                                           : MPI_SUCCESS;
    int error = enter_request(call, true, made);
    if (error) {
        free(parents);
        return error;
    }
    struct undying_request *request = *made;
    struct ud_comm *comm = request->comm;
    ud_make_room();
    if (parents)
        wishes.dissemination = UD_GIVEN;
    if (!refusal && has_work(comm, &request->transfer)) {
        request->channel =
            ud_persistent_channel(comm, (uint32_t)call->root, request->transfer.size,
                                  info != MPI_INFO_NULL || parents ? &wishes : NULL, parents);
        refusal = request->channel ? MPI_SUCCESS : MPI_ERR_NO_MEM;
    } else {
        free(parents);
    }
    if (request->channel) /* ranks whose classes differ would plan different trees */
        request->transfer.turn = request->channel->route->size_class;
    if (request->channel && request->channel->stream.schedule->is_root)
        request->transfer.chunk = chunk_for(&wishes, comm, request->transfer.size);
    if (refusal)
        recycle(request);
    ud_leave();
    return ud_raise(call->comm, refusal);
}

static MPI_Comm handle_of(const struct undying_request *request)
{
    MPI_Comm handle = request->comm
                          ? atomic_load_explicit(&request->comm->handle, memory_order_relaxed)
                          : MPI_COMM_NULL;
    return handle == MPI_COMM_NULL ? MPI_COMM_WORLD : handle;
}

int ud_start(struct undying_request *request)
{
    if (!request->persistent || request->active)
        return ud_raise(handle_of(request), MPI_ERR_REQUEST);
    ud_enter();
    launch(request->channel, &request->transfer);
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
    if (poll(request->channel, &request->transfer))
        settle(request);
    if (request->settled || request->transfer.moved != moved)
        idle_tests = 0;
    ud_leave();
    return request->settled;
}

void ud_tested_in_vain(void)
{
    ud_give_way(&idle_tests);
}

void ud_wait(struct undying_request *request)
{
    if (request->settled)
        return;
    ud_enter();
    wait_for(request->channel, &request->transfer);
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
