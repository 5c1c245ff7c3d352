/* The survivors agree on who they are, and the MPI then makes their communicator. That last step
 * cannot go on without a member, so all else is done before it, by the library. */
#include "src/binding/shrink.h"

#include <stdlib.h>

#include "src/binding/agree.h"

/* Lists the members that are not among the first `absent` entries of the log of the absent.
 * `left_out` is by process. */
static uint32_t list_present(const struct ud_group *group, uint32_t absent, bool *left_out,
                             int *ranks)
{
    for (uint32_t i = 0; i < absent; i++)
        left_out[ud_runtime()->member.absent->log.items[i]] = true;
    uint32_t count = 0;
    for (uint32_t rank = 0; rank < group->size; rank++)
        if (!left_out[ud_member(group, rank)])
            ranks[count++] = (int)rank;
    return count;
}

/* A rank can die after its vote, while it waits for a late one. So the ranks agree again until a
 * round finds nobody new dead. All were there when that round began, and it took only a moment. */
static int agree_on_survivors(struct ud_comm *state, int *ranks, uint32_t *count)
{
    bool *left_out = calloc(ud_runtime()->size, sizeof *left_out);
    int error = MPI_SUCCESS;
    for (uint32_t before = UINT32_MAX; !error && *count != before;) {
        uint32_t all_have_memory = ranks && left_out;
        uint32_t absent = 0;
        ud_do_chores(ud_runtime());
        error = ud_agree(state, &all_have_memory, &absent);
        if (!error && !(all_have_memory && ranks && left_out))
            error = MPI_ERR_NO_MEM;
        before = *count;
        if (!error)
            *count = list_present(state->group, absent, left_out, ranks);
    }
    free(left_out);
    return error;
}

/* Unlike the other constructors, MPI_Comm_create_group leaves the dead ranks out of its talk. */
static int create(MPI_Comm comm, uint64_t id, const int *ranks, int count, MPI_Comm *survivors)
{
    int tag = (int)(id % INT16_MAX); /* other threads may be shrinking other communicators */
    MPI_Group all = MPI_GROUP_NULL;
    MPI_Group live = MPI_GROUP_NULL;
    PMPI_Comm_group(comm, &all);
    PMPI_Group_incl(all, count, ranks, &live);
    int error = UD_OWN_CALL(Comm_create_group)(comm, live, tag, survivors);
    PMPI_Group_free(&all);
    PMPI_Group_free(&live);
    return error;
}

static int inherit(MPI_Comm comm, struct ud_comm *state, uint64_t id, MPI_Comm survivors)
{
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    PMPI_Comm_get_errhandler(comm, &handler);
    PMPI_Comm_set_errhandler(survivors, handler);
    PMPI_Errhandler_free(&handler);
    struct ud_comm *heir = ud_comm_adopt_as(survivors, id);
    if (!heir)
        return ud_raise(comm, MPI_ERR_NO_MEM);
    heir->has_own_mode = state->has_own_mode;
    heir->goes_on = state->goes_on;
    if (ud_comm_enter(survivors)) /* a rank discards messages only on communicators in use */
        ud_leave();
    return MPI_SUCCESS;
}

int ud_shrink(MPI_Comm comm, struct ud_comm *state, MPI_Comm *survivors)
{
    *survivors = MPI_COMM_NULL;
    int *ranks = malloc(state->group->size * sizeof *ranks);
    uint32_t count = 0;
    /* The id comes from the parent's, so that no further message through the MPI is needed. */
    uint64_t id = ud_mix(ud_mix(~state->id) + state->shrinks++);
    int error =
        ud_runtime()->deaths.plays_dead ? MPI_SUCCESS : agree_on_survivors(state, ranks, &count);
    ud_note_recovery();
    ud_leave();
    if (error || !count)
        ud_raise(comm, error);
    else if (!(error = create(comm, id, ranks, (int)count, survivors)))
        error = inherit(comm, state, id, *survivors);
    free(ranks);
    return error;
}
