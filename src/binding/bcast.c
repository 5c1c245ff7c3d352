/* The three forms of the broadcast: from a call's arguments to a transfer on its stream. */
#include <stdlib.h>

#include "src/binding/request.h"
#include "src/datatype/layout.h"
#include "src/runtime/transfer.h"
#include "undying.h"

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

int ud_bcast_error(const struct ud_channel *channel, const struct ud_transfer *transfer)
{
    if (transfer->fault == UD_DISAGREED && channel && channel->stream.schedule->is_root)
        ud_explain_conflict(channel->stream.schedule->signature, channel->stream.rival);
    return ud_error_class(transfer->fault);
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
    return transfer.fault ? ud_raise(call->comm, ud_bcast_error(NULL, &transfer)) : MPI_SUCCESS;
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
    struct undying_request *request = *made = ud_new_request();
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

int ud_ibcast(const struct ud_call *call, struct undying_request **request)
{
    int error = enter_request(call, false, request);
    if (error)
        return error;
    (*request)->channel = ud_transfer_start_one_shot(ud_runtime(), (*request)->comm,
                                                     (uint32_t)call->root, &(*request)->transfer);
    ud_leave_started(*request);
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
        ud_release_request(request);
    ud_leave();
    return ud_raise(call->comm, refusal);
}
