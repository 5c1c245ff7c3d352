#include "src/binding/operations.h"

#include <stdlib.h>

#include "src/datatype/layout.h"
#include "src/runtime/receipt.h"

/* Without the thread, a rank that has left an operation could not answer for it. Over the MPI's own
 * messages, the MPI's collectives are as good, and may use the network's switches. */
bool ud_can_operate(struct ud_group *group)
{
    struct ud_runtime *runtime = ud_runtime();
    if (!runtime->thread.running || group->size > UD_MAX_TEAM)
        return false;
    return ud_library.hidden == MPI_COMM_NULL || ud_is_on_one_node(runtime, group);
}

/* NULL for a communicator whose operations are the MPI's. It lives as long as its handle. */
static UD_INLINE struct ud_comm *comm_to_serve(MPI_Comm handle)
{
    struct ud_comm *comm = ud_comm_enter(handle);
    if (!comm)
        return NULL;
    bool serves = comm->own_lanes[UD_BLOCKING_LANE] || comm->own_lanes[UD_NONBLOCKING_LANE] ||
                  ud_can_operate(comm->group);
    ud_leave();
    return serves ? comm : NULL;
}

static UD_INLINE bool goes_on(const struct ud_comm *comm)
{
    return comm->has_own_mode ? comm->goes_on
                              : ud_library.settings.on_death == UD_ON_DEATH_CONTINUE;
}

/* The other ranks count this call, whatever is wrong with it here. Lets go of the lock. */
static UD_RARE int refuse(const struct ud_arguments *arguments, struct ud_lane *lane, int error)
{
    if (lane)
        ud_lane_refuse(lane, arguments->operation);
    ud_leave();
    return ud_raise_refusal(arguments->comm, error);
}

/* On success the lock is held. */
static UD_INLINE int enter(const struct ud_arguments *arguments, struct ud_comm *comm, bool mode,
                           bool blocks, struct ud_task *task, struct ud_lane **lane)
{
    int error = ud_make_task(arguments, comm->group, mode, blocks, task);
    if (error == UD_PASS)
        return error;
    ud_enter();
    uint32_t number = blocks ? UD_BLOCKING_LANE : UD_NONBLOCKING_LANE;
    if (!comm->own_lanes[number])
        ud_make_room(ud_runtime());
    *lane = ud_lane_of(ud_runtime(), comm, number);
    if (!error && *lane)
        return MPI_SUCCESS;
    ud_release_task(task);
    return refuse(arguments, *lane, error ? error : MPI_ERR_NO_MEM);
}

static UD_INLINE int operate(const struct ud_arguments *arguments, bool is_applications)
{
    struct ud_runtime *runtime = ud_runtime();
    struct ud_comm *comm = comm_to_serve(arguments->comm);
    struct ud_task task;
    struct ud_lane *lane = NULL;
    int error = comm ? enter(arguments, comm, is_applications && goes_on(comm), true, &task, &lane)
                     : UD_PASS;
    if (error)
        return error;
    struct ud_receipt receipt;
    void *room = NULL;
    ud_lane_start(lane, &task, &receipt);
    while (!ud_receipt_wait(runtime, &receipt))
        if (!ud_apply_user_operator(arguments, &task, &receipt, &room))
            ud_end_early(&receipt, UD_NO_MEMORY);
    runtime->collectives.served += is_applications;
    atomic_store_explicit(&ud_library.has_outrun_mpi, true, memory_order_relaxed);
    if (is_applications && !receipt.fault)
        comm->missing = receipt.missing;
    ud_leave();
    if (room)
        free(room);
    ud_release_task(&task);
    error = receipt.fault ? ud_receipt_error(&receipt) : MPI_SUCCESS;
    return is_applications ? ud_raise(arguments->comm, error) : error;
}

UD_NOINLINE int ud_operate(const struct ud_arguments *arguments)
{
    return operate(arguments, true);
}

UD_NOINLINE int ud_meet(MPI_Comm handle)
{
    return operate(&(struct ud_arguments){UD_BARRIER, .comm = handle}, false);
}

/* Takes the task over. NULL if out of memory. */
static UD_INLINE struct undying_request *request_for(struct ud_comm *comm, struct ud_lane *lane,
                                                     struct ud_task *task, bool persistent)
{
    struct undying_request *request = ud_new_request();
    if (!request) {
        ud_release_task(task);
        return NULL;
    }
    request->task = *task;
    request->lane = lane;
    request->comm = comm;
    request->persistent = persistent;
    comm->users++;
    return request;
}

UD_NOINLINE int ud_ioperate(const struct ud_arguments *arguments, struct undying_request **made)
{
    struct ud_comm *comm = comm_to_serve(arguments->comm);
    struct ud_task task;
    struct ud_lane *lane = NULL;
    int error = comm ? enter(arguments, comm, goes_on(comm), false, &task, &lane) : UD_PASS;
    if (error)
        return error;
    if (!(*made = request_for(comm, lane, &task, false)))
        return refuse(arguments, lane, MPI_ERR_NO_MEM);
    ud_runtime()->collectives.served++;
    ud_leave_operating(*made);
    return MPI_SUCCESS;
}

/* Reads the mode, which stays as it is without the key. Returns an error class. */
static int read_mode(MPI_Info info, MPI_Comm handle, bool *mode)
{
    struct ud_settings settings = ud_library.settings;
    settings.on_death = *mode ? UD_ON_DEATH_CONTINUE : UD_ON_DEATH_ERROR;
    int error = info == MPI_INFO_NULL ? MPI_SUCCESS : ud_read_settings(info, handle, &settings);
    if (!error)
        *mode = settings.on_death == UD_ON_DEATH_CONTINUE;
    return error;
}

int ud_comm_take_info(MPI_Comm handle, MPI_Info info)
{
    struct ud_comm *comm = info == MPI_INFO_NULL ? NULL : ud_comm_enter(handle);
    if (!comm)
        return MPI_SUCCESS;
    bool mode = goes_on(comm);
    ud_leave();
    int error = read_mode(info, handle, &mode);
    comm->goes_on = mode;
    comm->has_own_mode = true;
    return ud_raise(handle, error);
}

/* A lane whose request was refused here stays, to answer the others' starts with an error. */
static void leave_refused(struct ud_lane *lane)
{
    if (lane)
        ud_lane_fail(lane, UD_TRUNCATED);
}

static bool is_in_step(void *pacing_lane)
{
    const struct ud_lane *lane = pacing_lane;
    return lane->next - lane->finished <= 1;
}

/* A freed request's lane stays until all ranks have freed it. So a rank that frees requests must
 * not make them ever further ahead of the others: every so often it starts a barrier, and waits for
 * the one before. Lets go of the lock. */
static void keep_pace(struct ud_comm *comm)
{
    enum { INITS_A_BARRIER = 256 };
    struct ud_lane *lane =
        comm->lane_count % INITS_A_BARRIER ? NULL : ud_lane_of(ud_runtime(), comm, UD_PACING_LANE);
    if (lane)
        ud_lane_add_barrier(lane);
    bool waits = lane && comm->has_freed_lane;
    ud_leave();
    if (waits)
        ud_poll_until(ud_runtime(), is_in_step, lane);
}

UD_NOINLINE int ud_operate_init(const struct ud_arguments *arguments, MPI_Info info,
                                struct undying_request **made)
{
    struct ud_runtime *runtime = ud_runtime();
    struct ud_comm *comm = comm_to_serve(arguments->comm);
    if (!comm)
        return UD_PASS;
    bool mode = goes_on(comm);
    struct ud_task task;
    int refusal = read_mode(info, arguments->comm, &mode);
    int error = ud_make_task(arguments, comm->group, mode, false, &task);
    if (error == UD_PASS)
        return error;
    error = error ? error : refusal;

    ud_enter();
    ud_make_room(runtime);
    struct ud_lane *lane =
        ud_open_lane(runtime, comm, UD_FIRST_REQUEST_LANE + comm->lane_count++ % UD_REQUEST_LANES);
    if (!error &&
        !(lane && ud_lane_prepare(lane, &task) && (*made = request_for(comm, lane, &task, true))))
        error = MPI_ERR_NO_MEM;
    if (error) {
        ud_release_task(&task);
        leave_refused(lane);
    }
    keep_pace(comm);
    return ud_raise_refusal(arguments->comm, error);
}
