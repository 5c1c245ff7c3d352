/* The C API's calls for going on after deaths. */
#include <stdlib.h>

#include "src/binding/agree.h"
#include "src/binding/api.h"
#include "src/binding/failed.h"
#include "src/binding/shrink.h"

/* On success the lock is held. Only a communicator that the library serves has known deaths. */
static int enter(MPI_Comm comm, bool arguments_valid, struct ud_comm **state)
{
    int error = arguments_valid ? ud_introduce(comm) : ud_raise(comm, MPI_ERR_ARG);
    if (error)
        return error;
    return (*state = ud_comm_enter(comm)) ? MPI_SUCCESS : ud_raise(comm, MPI_ERR_COMM);
}

int undying_comm_dead(MPI_Comm comm, int capacity, int ranks[], int *count)
{
    UD_BEGIN_CALL();
    struct ud_runtime *runtime = ud_runtime();
    struct ud_comm *state = NULL;
    int error = enter(comm, count && capacity >= 0 && (ranks || !capacity), &state);
    if (error)
        return error;
    ud_do_chores(runtime);
    state->acknowledged = ud_count_failed(state->group);
    *count = 0;
    for (uint32_t rank = 0; rank < state->group->size; rank++) {
        uint32_t process = ud_member(state->group, rank);
        bool dead = process == runtime->self ? runtime->deaths.evicted || runtime->deaths.plays_dead
                                             : ud_is_absent(runtime, process);
        if (dead && (*count)++ < capacity)
            ranks[*count - 1] = (int)rank;
    }
    ud_note_recovery();
    ud_leave();
    return MPI_SUCCESS;
}

static int ascending(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

int undying_comm_missing(MPI_Comm comm, int capacity, int ranks[], int *count)
{
    UD_BEGIN_CALL();
    if (!count || capacity < 0 || (capacity && !ranks))
        return ud_raise(comm, MPI_ERR_ARG);
    struct ud_comm *state = ud_comm_enter(comm);
    *count = state ? (int)state->missing : 0;
    if (!state)
        return MPI_SUCCESS;
    int *all = malloc((state->missing + 1) * sizeof *all);
    const struct ud_dead *dead = &ud_runtime()->member.dead;
    for (uint32_t i = 0, found = 0; all && found < state->missing; i++) {
        uint32_t rank = ud_rank_in_group(state->group, dead->log.items[i]);
        if (rank != UD_NOBODY)
            all[found++] = (int)rank;
    }
    ud_leave();
    if (!all)
        return ud_raise(comm, MPI_ERR_NO_MEM);
    qsort(all, (size_t)*count, sizeof *all, ascending);
    for (int i = 0; i < *count && i < capacity; i++)
        ranks[i] = all[i];
    free(all);
    return MPI_SUCCESS;
}

int undying_comm_agree(MPI_Comm comm, int *flag)
{
    UD_BEGIN_CALL();
    struct ud_comm *state = NULL;
    int error = enter(comm, flag, &state);
    if (error)
        return error;
    if (!ud_runtime()->deaths.plays_dead)
        error = ud_agree(state, (uint32_t *)flag, &(uint32_t){0});
    ud_note_recovery();
    ud_leave();
    return ud_raise(comm, error);
}

int undying_comm_shrink(MPI_Comm comm, MPI_Comm *survivors)
{
    UD_BEGIN_CALL();
    struct ud_comm *state = NULL;
    int error = enter(comm, survivors, &state);
    return error ? error : ud_shrink(comm, state, survivors);
}
