#include "src/binding/agree.h"

#include <string.h>

#include "src/binding/stats.h"
#include "src/runtime/receipt.h"
#include "undying.h"

static void count_votes(void *result, const void *left, const void *right, size_t bytes)
{
    struct ud_vote votes[2];
    memcpy(&votes[0], left, bytes);
    memcpy(&votes[1], right, bytes);
    struct ud_vote both = {votes[0].flag & votes[1].flag,
                           (uint32_t)ud_min(votes[0].acknowledged, votes[1].acknowledged)};
    memcpy(result, &both, bytes);
}

static struct ud_task task_for(struct ud_vote *vote)
{
    return (struct ud_task){UD_ALLREDUCE,
                            .goes_on = true,
                            .root = UD_NOBODY,
                            .element = sizeof *vote,
                            .size = sizeof *vote,
                            .combine = count_votes,
                            .input.start = (char *)vote,
                            .output.start = (char *)vote};
}

/* NULL if out of memory. */
static struct ud_lane *agreement_lane(struct ud_comm *comm)
{
    ud_note_first_broadcast(ud_runtime());
    return ud_lane_of(ud_runtime(), comm, UD_AGREEMENT_LANE);
}

int ud_agree(struct ud_comm *comm, uint32_t *flag, uint32_t *deaths)
{
    struct ud_runtime *runtime = ud_runtime();
    struct ud_lane *lane = agreement_lane(comm);
    if (!lane)
        return MPI_ERR_NO_MEM;
    struct ud_vote vote = {*flag, UINT32_MAX};
    struct ud_task task = task_for(&vote);
    struct ud_receipt receipt;
    ud_time began = ud_stats_clock();
    ud_lane_start(lane, &task, &receipt);
    ud_receipt_wait(runtime, &receipt);
    if (began)
        ud_count_agreement(began);
    if (receipt.fault)
        return ud_receipt_error(&receipt);
    *flag = vote.flag;
    *deaths = (uint32_t)ud_log_length_for(comm->group, runtime->member.absent->log.items,
                                          ud_absent_count(runtime), receipt.missing);
    return MPI_SUCCESS;
}

/* What a rank has acknowledged is among the dead that it knows, and so among those left out. */
static int announce(struct undying_request *request)
{
    *request->flag = (int)request->vote.flag;
    return request->vote.acknowledged < request->receipt.missing ? UNDYING_ERR_PROC_FAILED
                                                                 : MPI_SUCCESS;
}

int ud_iagree(struct ud_comm *comm, int *flag, uint32_t acknowledged, struct undying_request **made)
{
    struct ud_lane *lane = agreement_lane(comm);
    struct undying_request *request = *made = lane ? ud_new_request() : NULL;
    if (!request)
        return MPI_ERR_NO_MEM;
    request->vote = (struct ud_vote){(uint32_t)*flag, acknowledged};
    request->flag = flag;
    request->conclude = announce;
    request->task = task_for(&request->vote);
    request->lane = lane;
    request->comm = comm;
    request->persistent = false;
    comm->users++;
    ud_leave_operating(request);
    return MPI_SUCCESS;
}
