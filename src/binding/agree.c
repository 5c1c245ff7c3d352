#include "src/binding/agree.h"

#include "undying.h"

int ud_agree(struct ud_comm *comm, uint32_t *flag, uint32_t *deaths)
{
    struct ud_runtime *runtime = ud_runtime();
    struct ud_ballot ballot;
    if (!ud_ballot_open(runtime, &ballot, comm, *flag))
        return MPI_ERR_NO_MEM;
    ud_leave();
    ud_poll_until(runtime, ud_ballot_advance, &ballot);
    ud_enter();
    *flag = ballot.state.flag;
    *deaths = ud_ballot_close(&ballot);
    return runtime->deaths.evicted ? UNDYING_ERR_PROC_FAILED : MPI_SUCCESS;
}
