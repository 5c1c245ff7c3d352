/* ULFM's interface, on the library's membership and agreement. Outside `undying run`, an MPI that
 * has a working ULFM keeps its own. */
#include "src/pmpi/ulfm.h"

#include <stdlib.h>

#include "src/binding/agree.h"
#include "src/binding/failed.h"
#include "src/binding/shrink.h"
#include "src/pmpi/tokens.h"
#include "src/runtime/dispatch.h"

#if defined OPEN_MPI && OMPI_MAJOR_VERSION >= 5 && defined MPI_ERR_REVOKED
#define HAS_OWN_ULFM true
#define DECLARE_OWN(name) __attribute__((weak)) __typeof__(MPIX_##name) PMPIX_##name;
UD_EXTENSIONS(DECLARE_OWN)
#define UNLESS_OWN(name, ...)                                                                      \
    if (!ud_library.record && PMPIX_##name)                                                        \
    return PMPIX_##name(__VA_ARGS__)

bool ud_mpi_tolerates_deaths(void)
{
    const bool *tolerates = NULL; /* Open MPI sets only the first byte */
    int found = 0;
    return !PMPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, &tolerates, &found) && found && *tolerates;
}
#else
#define HAS_OWN_ULFM false
#define UNLESS_OWN(name, ...) (void)0

bool ud_mpi_tolerates_deaths(void)
{
    return false;
}
#endif

int MPI_Comm_get_attr(MPI_Comm comm, int comm_keyval, void *attribute_val, int *flag)
{
    static const int answers[] = {0, 1};
    bool asks = comm_keyval == MPIX_FT && comm == MPI_COMM_WORLD && attribute_val && flag;
    if (!asks || ud_mpi_tolerates_deaths())
        return PMPI_Comm_get_attr(comm, comm_keyval, attribute_val, flag);
    *(const int **)attribute_val = &answers[ud_library.record != NULL];
    *flag = true;
    return MPI_SUCCESS;
}

/* On success the lock is held. */
static int look_up(MPI_Comm comm, bool arguments_valid, struct ud_comm **state)
{
    if (comm == MPI_COMM_NULL || !arguments_valid)
        return ud_raise(comm, arguments_valid ? MPI_ERR_COMM : MPI_ERR_ARG);
    if ((*state = ud_comm_enter(comm)))
        return MPI_SUCCESS;
    ud_say("%s needs a communicator that the library serves: an intracommunicator that comes from "
           "MPI_COMM_WORLD",
           ud_current_call.name);
    return ud_raise(comm, MPI_ERR_COMM);
}

/* The same, and takes in the latest news. A call that waits for all ranks gets that anyway. */
static int enter(MPI_Comm comm, bool arguments_valid, struct ud_comm **state)
{
    int error = look_up(comm, arguments_valid, state);
    if (!error)
        ud_do_chores(ud_runtime());
    return error;
}

int MPIX_Comm_revoke(MPI_Comm comm)
{
    UD_BEGIN_CALL();
    if (!ud_library.record && !HAS_OWN_ULFM) {
        ud_say("MPIX_Comm_revoke needs `undying run`, without which it could not end a receive");
        return ud_raise(comm, MPI_ERR_UNSUPPORTED_OPERATION);
    }
    /* An MPI's own revocation would end only its own calls, so the library's goes with it. */
    struct ud_comm *state = ud_library.record ? NULL : ud_comm_enter(comm);
    int error = ud_library.record ? enter(comm, true, &state) : MPI_SUCCESS;
    if (state) {
        ud_revoke(ud_runtime(), state->id);
        ud_leave();
    }
    UNLESS_OWN(Comm_revoke, comm);
    return error;
}

int MPIX_Comm_is_revoked(MPI_Comm comm, int *flag)
{
    UD_BEGIN_CALL();
    UNLESS_OWN(Comm_is_revoked, comm, flag);
    struct ud_comm *state = NULL;
    int error = enter(comm, flag, &state);
    if (error)
        return error;
    *flag = state->revoked;
    ud_leave();
    return MPI_SUCCESS;
}

/* `*made` stays NULL on a rank that plays dead, which takes no part. The others have nothing to
 * acknowledge it with, so where some play dead, nobody's absence is an error. */
static int start_agreement(MPI_Comm comm, int *flag, bool valid, struct undying_request **made)
{
    struct ud_comm *state = NULL;
    int error = look_up(comm, flag && valid, &state);
    if (error)
        return error;
    ud_note_recovery();
    uint32_t acknowledged = *ud_library.settings.dying_list ? UINT32_MAX : state->acknowledged;
    bool plays_dead = ud_runtime()->deaths.plays_dead;
    if (plays_dead || (error = ud_iagree(state, flag, acknowledged, made)))
        ud_leave();
    return ud_raise(comm, error);
}

int MPIX_Comm_agree(MPI_Comm comm, int *flag)
{
    UD_BEGIN_CALL();
    UNLESS_OWN(Comm_agree, comm, flag);
    struct undying_request *request = NULL;
    int error = start_agreement(comm, flag, true, &request);
    if (error || !request)
        return error;
    ud_wait(request);
    error = ud_complete(request, &comm);
    return ud_raise(comm, error);
}

int MPIX_Comm_iagree(MPI_Comm comm, int *flag, MPI_Request *request)
{
    UD_BEGIN_CALL();
    UNLESS_OWN(Comm_iagree, comm, flag, request);
    struct undying_request *made = NULL;
    int error = start_agreement(comm, flag, request, &made);
    if (made && !error)
        return ud_hand_out(error, made, comm, request);
    if (request)
        *request = MPI_REQUEST_NULL;
    return error;
}

int MPIX_Comm_shrink(MPI_Comm comm, MPI_Comm *newcomm)
{
    UD_BEGIN_CALL();
    UNLESS_OWN(Comm_shrink, comm, newcomm);
    struct ud_comm *state = NULL;
    int error = look_up(comm, newcomm, &state);
    return error ? error : ud_shrink(comm, state, newcomm);
}

/* Acknowledges at least `wanted` deaths, as far as they are known. */
static int acknowledge(MPI_Comm comm, int wanted, int *acknowledged)
{
    struct ud_comm *state = NULL;
    int error = enter(comm, wanted >= 0 && acknowledged, &state);
    if (error)
        return error;
    uint64_t known = ud_min((uint64_t)wanted, ud_count_failed(state->group));
    state->acknowledged = (uint32_t)ud_max(state->acknowledged, known);
    *acknowledged = (int)state->acknowledged;
    ud_note_recovery();
    ud_leave();
    return MPI_SUCCESS;
}

int MPIX_Comm_ack_failed(MPI_Comm comm, int num_to_ack, int *num_acked)
{
    UD_BEGIN_CALL();
    UNLESS_OWN(Comm_ack_failed, comm, num_to_ack, num_acked);
    return acknowledge(comm, num_to_ack, num_acked);
}

int MPIX_Comm_failure_ack(MPI_Comm comm)
{
    UD_BEGIN_CALL();
    UNLESS_OWN(Comm_failure_ack, comm);
    return acknowledge(comm, INT32_MAX, &(int){0});
}

static int list_dead(MPI_Comm comm, bool acknowledged_only, MPI_Group *dead)
{
    struct ud_comm *state = NULL;
    int error = enter(comm, dead, &state);
    if (error)
        return error;
    uint32_t count = ud_count_failed(state->group);
    int *ranks = malloc((count + 1) * sizeof *ranks);
    if (ranks)
        ud_list_failed(state->group, ranks);
    count = acknowledged_only ? state->acknowledged : count;
    ud_note_recovery();
    ud_leave();
    if (!ranks)
        return ud_raise(comm, MPI_ERR_NO_MEM);
    MPI_Group all = MPI_GROUP_NULL;
    PMPI_Comm_group(comm, &all);
    error = PMPI_Group_incl(all, (int)count, ranks, dead);
    PMPI_Group_free(&all);
    free(ranks);
    return error;
}

int MPIX_Comm_get_failed(MPI_Comm comm, MPI_Group *failedgrp)
{
    UD_BEGIN_CALL();
    UNLESS_OWN(Comm_get_failed, comm, failedgrp);
    return list_dead(comm, false, failedgrp);
}

int MPIX_Comm_failure_get_acked(MPI_Comm comm, MPI_Group *failedgrp)
{
    UD_BEGIN_CALL();
    UNLESS_OWN(Comm_failure_get_acked, comm, failedgrp);
    return list_dead(comm, true, failedgrp);
}
