/* The C API's calls for going on after deaths. */
#include <stdlib.h>

#include "src/binding/agree.h"
#include "src/binding/api.h"
#include "src/binding/failed.h"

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

/* Agrees on the dead, and lists the other ranks. Returns an error class. */
static int agree_on_survivors(struct ud_comm *state, int *ranks, int *count)
{
    bool *dead = calloc(ud_runtime()->size, sizeof *dead);
    uint32_t all_have_memory = ranks && dead;
    uint32_t deaths = 0;
    int error = ud_agree(state, &all_have_memory, &deaths);
    if (!error && !(all_have_memory && ranks && dead))
        error = MPI_ERR_NO_MEM;
    for (uint32_t i = 0; !error && i < deaths; i++)
        dead[ud_runtime()->member.absent->log.items[i]] = true;
    for (uint32_t rank = 0; !error && rank < state->group->size; rank++)
        if (!dead[ud_member(state->group, rank)])
            ranks[(*count)++] = (int)rank;
    free(dead);
    return error;
}

/* Unlike the other constructors, MPI_Comm_create_group leaves the dead ranks out of its talk. */
static int create(MPI_Comm comm, const int *ranks, int count, MPI_Comm *survivors)
{
    enum { TAG = 0x756e };
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group live = MPI_GROUP_NULL;
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    PMPI_Comm_group(comm, &all);
    PMPI_Group_incl(all, count, ranks, &live);
    int error = ud_library.watched_create_group
                    ? ud_library.watched_create_group(comm, live, TAG, survivors)
                    : ud_create_group(comm, live, TAG, survivors);
    PMPI_Group_free(&all);
    PMPI_Group_free(&live);
    if (!error) {
        PMPI_Comm_get_errhandler(comm, &handler);
        PMPI_Comm_set_errhandler(*survivors, handler);
        PMPI_Errhandler_free(&handler);
    }
    return error;
}

int undying_comm_shrink(MPI_Comm comm, MPI_Comm *survivors)
{
    UD_BEGIN_CALL();
    struct ud_comm *state = NULL;
    int error = enter(comm, survivors, &state);
    if (error)
        return error;
    *survivors = MPI_COMM_NULL;
    int *ranks = malloc(state->group->size * sizeof *ranks);
    int count = 0;
    if (!ud_runtime()->deaths.plays_dead)
        error = agree_on_survivors(state, ranks, &count);
    ud_note_recovery();
    ud_leave();
    error = count ? create(comm, ranks, count, survivors) : ud_raise(comm, error);
    free(ranks);
    return error;
}
