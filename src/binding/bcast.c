/* The three forms of the broadcast: from a call's arguments to a transfer on its stream. */
#include <stdlib.h>

#include "src/binding/request.h"
#include "src/datatype/layout.h"
#include "src/runtime/transfer.h"
#include "undying.h"

/* The other ranks count this call, so this one must too. With a root that is no rank, there is no
 * telling which call of theirs it is. */
static void count_refused(struct ud_comm *comm, int root, bool persistent)
{
    if ((uint32_t)root < comm->group->size && ud_needs_channel(ud_runtime(), comm))
        (persistent ? ud_refuse_persistent : ud_refuse_one_shot)(ud_runtime(), comm,
                                                                 (uint32_t)root);
}

int ud_refuse_bcast(const struct ud_call *call, bool persistent, int error)
{
    struct ud_comm *comm = ud_comm_enter(call->comm);
    if (comm) {
        count_refused(comm, call->root, persistent);
        ud_leave();
    }
    return ud_raise_refusal(call->comm, error);
}

/* Checks the arguments and fills in the transfer. On success the lock is held. */
static inline int enter(const struct ud_call *call, bool persistent, struct ud_transfer *transfer,
                        struct ud_comm **comm)
{
    struct ud_elements elements = {0};
    int error = MPI_SUCCESS;
    if (ud_is_serving() && call->root >= 0 && call->comm != MPI_COMM_NULL)
        error = ud_describe(call->count, call->type, call->comm, &elements);
    if (error == UD_TYPE_REFUSED)
        return ud_refuse_bcast(call, persistent, error);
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
    return *comm ? ud_refuse_bcast(call, persistent, error) : UD_PASS;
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
    int error = enter(call, false, &transfer, &comm);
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
    int error = enter(call, persistent, &transfer, &comm);
    if (error)
        return error;
    struct undying_request *request = *made = ud_new_request();
    if (!request) {
        ud_leave();
        ud_layout_release((struct ud_layout *)transfer.layout);
        return ud_refuse_bcast(call, persistent, MPI_ERR_NO_MEM);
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
    ud_make_room(runtime);
    if (parents)
        wishes.dissemination = UD_GIVEN;
    if (refusal)
        count_refused(request->comm, call->root, true);
    if (!refusal && ud_needs_channel(runtime, request->comm)) {
        request->channel =
            ud_open_persistent(runtime, request->comm, (uint32_t)call->root,
                               info != MPI_INFO_NULL || parents ? &wishes : NULL, parents);
        refusal = request->channel ? MPI_SUCCESS : MPI_ERR_NO_MEM;
    } else {
        free(parents);
    }
    if (request->channel)
        ud_transfer_prepare(runtime, request->channel, &request->transfer);
    if (refusal)
        ud_release_request(request);
    ud_leave();
    return ud_raise(call->comm, refusal);
}
