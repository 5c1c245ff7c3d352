/* A communicator's state hangs on it as an MPI attribute. So the MPI itself reports every free,
 * from whatever language, and a duplicate gets its id without a message. */
#include "src/runtime/comm.h"

#include <stdlib.h>

#include "src/plan/tree.h"
#include "src/runtime/interposer.h"
#include "src/runtime/membership.h"

enum { BUCKETS = 1024, CACHED = 64 };

static int keyval = MPI_KEYVAL_INVALID;
static _Atomic uint32_t adoptions;
static _Atomic(struct ud_comm *) retired;
static LIST_HEAD(, ud_comm) all, by_id[BUCKETS];
static struct ud_comm *cached[CACHED];
static _Thread_local MPI_Comm duplicated = MPI_COMM_NULL;

static struct ud_comm **cache_line_of(MPI_Comm handle)
{
    return &cached[(uint64_t)(uintptr_t)handle * 0x9e3779b97f4a7c15U >> 58];
}

static struct ud_comm *new_comm(uint64_t id, struct ud_group *group)
{
    struct ud_comm *comm = malloc(sizeof *comm);
    if (comm) {
        *comm = (struct ud_comm){.handle = MPI_COMM_NULL, .id = id, .group = group, .users = 1};
        group->users++;
    }
    return comm;
}

static void destroy(struct ud_comm *comm)
{
    if (--comm->group->users == 0) {
        ud_route_release(comm->group->recent);
        ud_roster_free(comm->group->roster);
        free(comm->group);
    }
    free(comm->requests);
    free(comm->turns);
    free(comm);
}

MPI_Comm ud_expect_duplicate(MPI_Comm parent)
{
    MPI_Comm before = duplicated;
    duplicated = parent;
    return before;
}

/* Open MPI copies attributes in MPI_Comm_create_group too, to a communicator of other members. So
 * only a duplicate that the interposer has announced inherits. */
static int on_duplicate(MPI_Comm handle, int key, void *extra, void *value, void *copy, int *copied)
{
    (void)key, (void)extra;
    if (!(*copied = handle == duplicated))
        return MPI_SUCCESS;
    struct ud_comm *parent = value;
    struct ud_comm *comm =
        new_comm(ud_mix(ud_mix(parent->id) + parent->duplicates++), parent->group);
    *(void **)copy = comm;
    *copied = comm != NULL;
    return comm ? MPI_SUCCESS : MPI_ERR_NO_MEM;
}

bool ud_has_fatal_errors(MPI_Comm handle)
{
    MPI_Errhandler handler = MPI_ERRHANDLER_NULL;
    if (PMPI_Comm_get_errhandler(handle, &handler))
        return true;
    bool fatal = handler == MPI_ERRORS_ARE_FATAL;
#ifdef MPI_ERRORS_ABORT
    fatal |= handler == MPI_ERRORS_ABORT;
#endif
    PMPI_Errhandler_free(&handler);
    return fatal;
}

/* The MPI may call this from within its progress, where the lock could already be held. */
static int on_free(MPI_Comm handle, int key, void *value, void *extra)
{
    (void)key, (void)extra;
    struct ud_comm *comm = value;
    if (!comm->in_use) {
        destroy(comm);
        return MPI_SUCCESS;
    }
    atomic_store_explicit(&comm->handle, ud_has_fatal_errors(handle) ? MPI_COMM_NULL : UD_FORGIVING,
                          memory_order_relaxed);
    comm->next_retired = atomic_load_explicit(&retired, memory_order_relaxed);
    while (!atomic_compare_exchange_weak(&retired, &comm->next_retired, comm))
        continue;
    return MPI_SUCCESS;
}

static struct ud_comm *attribute_of(MPI_Comm handle)
{
    struct ud_comm *comm = NULL;
    int found = 0;
    return handle != MPI_COMM_NULL && !PMPI_Comm_get_attr(handle, keyval, &comm, &found) && found
               ? comm
               : NULL;
}

struct ud_group *ud_group_new(MPI_Group members, bool *foreign)
{
    int size = 0;
    int rank = 0;
    MPI_Group world = MPI_GROUP_NULL;
    PMPI_Group_size(members, &size);
    PMPI_Group_rank(members, &rank);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    struct ud_group *group = malloc(sizeof *group + (size_t)size * sizeof(uint32_t));
    uint32_t *processes = group ? (uint32_t *)(group + 1) : NULL;
    if (group)
        *group = (struct ud_group){.size = (uint32_t)size, .rank = (uint32_t)rank};

    enum { BATCH = 256 };
    for (int first = 0; first < size; first += BATCH) {
        int ranks[BATCH];
        int translated[BATCH];
        int count = size - first < BATCH ? size - first : BATCH;
        for (int i = 0; i < count; i++)
            ranks[i] = first + i;
        PMPI_Group_translate_ranks(members, count, ranks, world, translated);
        for (int i = 0; i < count; i++) {
            *foreign |= translated[i] == MPI_UNDEFINED;
            if (group)
                processes[first + i] = (uint32_t)translated[i];
            if (group && translated[i] != first + i)
                group->processes = processes;
        }
    }
    PMPI_Group_free(&world);
    if (*foreign)
        free(group);
    return *foreign ? NULL : group;
}

static bool attach(MPI_Comm handle, bool collective)
{
    bool foreign = false;
    MPI_Group members = MPI_GROUP_NULL;
    PMPI_Comm_group(handle, &members);
    struct ud_group *group = ud_group_new(members, &foreign);
    PMPI_Group_free(&members);
    if (foreign)
        return false;
    struct ud_comm *comm = group ? new_comm(0, group) : NULL;
    bool attached = comm && PMPI_Comm_set_attr(handle, keyval, comm) == MPI_SUCCESS;

    /* Each rank offers an id that nobody else can, or -1 if it has failed. The least one wins. */
    int64_t id = attached ? (int64_t)ud_job.self << 32 | adoptions++ : -1;
    if (collective)
        PMPI_Allreduce(MPI_IN_PLACE, &id, 1, MPI_INT64_T, MPI_MIN, handle);
    else if (attached && handle == MPI_COMM_WORLD)
        id = 0;
    if (!attached) {
        free(comm);
        free(group);
    } else if (id < 0) {
        PMPI_Comm_delete_attr(handle, keyval);
    } else {
        comm->id = ud_mix((uint64_t)id);
    }
    return id >= 0;
}

void ud_comm_adopt(MPI_Comm handle)
{
    int inter = 0;
    if (ud_is_serving() && handle != MPI_COMM_NULL && !PMPI_Comm_test_inter(handle, &inter) &&
        !inter && !attribute_of(handle))
        attach(handle, true);
}

bool ud_comms_open(void)
{
    return !PMPI_Comm_create_keyval(on_duplicate, on_free, &keyval, NULL) &&
           attach(MPI_COMM_WORLD, false) && attach(MPI_COMM_SELF, false);
}

void ud_comms_close(void)
{
    if (keyval == MPI_KEYVAL_INVALID)
        return;
    if (attribute_of(MPI_COMM_WORLD))
        PMPI_Comm_delete_attr(MPI_COMM_WORLD, keyval);
    PMPI_Comm_free_keyval(&keyval);
    ud_close_retired_comms();
}

struct ud_comm *ud_comm_enter(MPI_Comm handle)
{
    if (!ud_is_serving() || handle == MPI_COMM_NULL)
        return NULL;
    ud_enter();
    struct ud_comm *comm = *cache_line_of(handle);
    if (comm && atomic_load_explicit(&comm->handle, memory_order_relaxed) == handle)
        return comm;
    ud_leave();

    if (!(comm = attribute_of(handle)))
        return NULL;
    ud_enter();
    if (!comm->in_use) {
        comm->in_use = true;
        atomic_store_explicit(&comm->handle, handle, memory_order_relaxed);
        LIST_INSERT_HEAD(&all, comm, all);
        LIST_INSERT_HEAD(&by_id[comm->id % BUCKETS], comm, by_id);
    }
    comm->cache_line = cache_line_of(handle);
    return *comm->cache_line = comm;
}

struct ud_comm *ud_comm_with_id(uint64_t id)
{
    struct ud_comm *comm = NULL;
    LIST_FOREACH (comm, &by_id[id % BUCKETS], by_id)
        if (comm->id == id)
            break;
    return comm;
}

void ud_comm_release(struct ud_comm *comm)
{
    if (--comm->users)
        return;
    if (*comm->cache_line == comm)
        *comm->cache_line = NULL;
    LIST_REMOVE(comm, all);
    LIST_REMOVE(comm, by_id);
    destroy(comm);
}

/* Persistent requests outlive their communicator, but not the job. */
static void close_comm(struct ud_comm *comm, bool persistent_too)
{
    comm->closed = true;
    for (struct ud_channel *channel = LIST_FIRST(&comm->channels), *next = NULL; channel;
         channel = next) {
        next = LIST_NEXT(channel, siblings);
        if (!channel->stream.closing &&
            (persistent_too || ud_is_one_shot(channel->stream.key.request)))
            ud_stream_close(&channel->stream);
    }
}

void ud_close_retired_comms(void)
{
    if (!atomic_load_explicit(&retired, memory_order_relaxed))
        return;
    for (struct ud_comm *comm = atomic_exchange(&retired, NULL), *next = NULL; comm; comm = next) {
        next = comm->next_retired;
        close_comm(comm, false);
        ud_comm_release(comm);
    }
}

static void for_all_comms(void (*visit)(struct ud_comm *comm))
{
    for (struct ud_comm *comm = LIST_FIRST(&all), *next = NULL; comm; comm = next) {
        comm->users++; /* its last channel may close */
        visit(comm);
        next = LIST_NEXT(comm, all);
        ud_comm_release(comm);
    }
}

static void close_for_good(struct ud_comm *comm)
{
    close_comm(comm, true);
}

void ud_close_all_comms(void)
{
    for_all_comms(close_for_good);
}

static void replan(struct ud_comm *comm)
{
    for (struct ud_channel *channel = LIST_FIRST(&comm->channels), *next = NULL; channel;
         channel = next) {
        next = LIST_NEXT(channel, siblings);
        ud_channel_replan(channel);
    }
}

void ud_replan_all_comms(void)
{
    for_all_comms(replan);
}

const struct ud_roster *ud_group_roster(struct ud_group *group)
{
    struct ud_members members = {group->size, group->processes, ud_job.places, NULL};
    if (!group->roster && (group->roster = ud_roster_new(&members)))
        group->nodes = ud_roster_nodes(group->roster);
    if (!group->roster || group->deaths == ud_deaths.count)
        return group->roster;

    members.dead = ud_deaths.dead;
    struct ud_roster *roster = ud_roster_new(&members);
    if (!roster)
        return NULL;
    /* Schedules refer to their roster, and are replaced only if the view has changed. */
    bool changed = ud_roster_view(roster) != ud_roster_view(group->roster);
    ud_roster_free(changed ? group->roster : roster);
    group->roster = changed ? roster : group->roster;
    group->deaths = ud_deaths.count;
    return group->roster;
}
