/* A communicator's state is kept in an MPI attribute. So the MPI itself reports every free, from
 * whatever language, and a duplicate gets its id without a message. */
#include "src/binding/attribute.h"

#include <stdlib.h>

#include "src/runtime/dispatch.h"

enum { BATCH = 256 }; /* ranks that are translated at once */

static _Thread_local MPI_Comm duplicated = MPI_COMM_NULL;

/* The MPI makes and frees communicators where the runtime's lock cannot be taken. */
static pthread_mutex_t unused_mutex = PTHREAD_MUTEX_INITIALIZER;
static LIST_HEAD(, ud_attached) unused;

static void list_as_unused(struct ud_attached *attached)
{
    pthread_mutex_lock(&unused_mutex);
    LIST_INSERT_HEAD(&unused, attached, unused);
    pthread_mutex_unlock(&unused_mutex);
}

static void unlist(struct ud_attached *attached)
{
    pthread_mutex_lock(&unused_mutex);
    LIST_REMOVE(attached, unused);
    pthread_mutex_unlock(&unused_mutex);
}

static void set_id(struct ud_comm *comm, uint64_t id)
{
    pthread_mutex_lock(&unused_mutex);
    comm->id = id;
    pthread_mutex_unlock(&unused_mutex);
}

void ud_revoke_unused(uint64_t id)
{
    pthread_mutex_lock(&unused_mutex);
    struct ud_attached *attached = NULL;
    LIST_FOREACH (attached, &unused, unused)
        if (attached->comm.id == id)
            attached->comm.revoked = true;
    pthread_mutex_unlock(&unused_mutex);
}

static struct ud_attached **cache_line_of(MPI_Comm handle)
{
    _Static_assert(UD_CACHED_COMMS == 1 << 6, "the hash has six bits");
    return &ud_library.cached[(uint64_t)(uintptr_t)handle * 0x9e3779b97f4a7c15U >> 58];
}

static struct ud_comm *new_comm(uint64_t id, struct ud_group *group)
{
    struct ud_attached *attached = malloc(sizeof *attached);
    if (!attached)
        return NULL;
    ud_comm_init(&attached->comm, id, group);
    atomic_init(&attached->handle, MPI_COMM_NULL);
    attached->cache_line = NULL;
    list_as_unused(attached);
    return &attached->comm;
}

void ud_free_attached(struct ud_comm *comm)
{
    struct ud_attached *attached = (struct ud_attached *)comm;
    if (attached->cache_line && *attached->cache_line == attached)
        *attached->cache_line = NULL;
    free(attached);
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
    struct ud_attached *attached = value;
    if (!attached->comm.in_use) {
        unlist(attached);
        ud_comm_destroy(&attached->comm);
        free(attached);
        return MPI_SUCCESS;
    }
    atomic_store_explicit(&attached->handle,
                          ud_has_fatal_errors(handle) ? MPI_COMM_NULL : UD_FREED_NONFATAL,
                          memory_order_relaxed);
    ud_comm_retire(ud_runtime(), &attached->comm);
    return MPI_SUCCESS;
}

static struct ud_comm *attribute_of(MPI_Comm handle)
{
    struct ud_comm *comm = NULL;
    int found = 0;
    return handle != MPI_COMM_NULL &&
                   !PMPI_Comm_get_attr(handle, ud_library.keyval, &comm, &found) && found
               ? comm
               : NULL;
}

/* The processes of the `count` members from `first` on. False if one is not of this job. */
static bool translate(MPI_Group members, MPI_Group world, int first, int count, uint32_t *processes)
{
    int ranks[BATCH];
    for (int i = 0; i < count; i++)
        ranks[i] = first + i;
    PMPI_Group_translate_ranks(members, count, ranks, world, (int *)processes);
    for (int i = 0; i < count; i++)
        if ((int)processes[i] == MPI_UNDEFINED)
            return false;
    return true;
}

/* Gives the group a list of its processes, in which the first `alike` ranks are their processes.
 * NULL if out of memory, and the group is then freed. */
static struct ud_group *with_list(struct ud_group *group, uint32_t alike)
{
    struct ud_group *larger = realloc(group, sizeof *group + group->size * sizeof(uint32_t));
    if (!larger) {
        free(group);
        return NULL;
    }
    uint32_t *processes = (uint32_t *)(larger + 1);
    for (uint32_t rank = 0; rank < alike; rank++)
        processes[rank] = rank;
    larger->processes = processes;
    return larger;
}

/* Goes through all members even without memory, since all ranks must agree on `foreign`. */
struct ud_group *ud_group_new(MPI_Group members, bool *foreign)
{
    int size = 0;
    int rank = 0;
    MPI_Group world = MPI_GROUP_NULL;
    PMPI_Group_size(members, &size);
    PMPI_Group_rank(members, &rank);
    PMPI_Comm_group(MPI_COMM_WORLD, &world);
    struct ud_group *group = malloc(sizeof *group);
    if (group)
        *group = (struct ud_group){.size = (uint32_t)size, .rank = (uint32_t)rank};

    for (int first = 0; first < size && !*foreign; first += BATCH) {
        uint32_t batch[BATCH];
        int count = size - first < BATCH ? size - first : BATCH;
        *foreign = !translate(members, world, first, count, batch);
        for (int i = 0; group && i < count; i++) {
            if (!group->processes && batch[i] != (uint32_t)(first + i))
                group = with_list(group, (uint32_t)(first + i));
            if (group && group->processes)
                ((uint32_t *)(group + 1))[first + i] = batch[i];
        }
    }
    PMPI_Group_free(&world);
    if (*foreign)
        free(group);
    return *foreign ? NULL : group;
}

/* NULL if out of memory, or if a member is `foreign`. */
static struct ud_comm *attach(MPI_Comm handle, uint64_t id, bool *foreign)
{
    MPI_Group members = MPI_GROUP_NULL;
    PMPI_Comm_group(handle, &members);
    struct ud_group *group = ud_group_new(members, foreign);
    PMPI_Group_free(&members);
    struct ud_comm *comm = group ? new_comm(id, group) : NULL;
    if (comm && PMPI_Comm_set_attr(handle, ud_library.keyval, comm) == MPI_SUCCESS)
        return comm;
    if (comm)
        unlist((struct ud_attached *)comm);
    free(comm);
    free(group);
    return NULL;
}

struct ud_comm *ud_comm_adopt_as(MPI_Comm handle, uint64_t id)
{
    return attach(handle, id, &(bool){false});
}

/* A number that no other rank has, and that is not the world's, which is 0. */
static int64_t unique_number(void)
{
    return (int64_t)ud_runtime()->self << 32 | ++ud_library.adoptions;
}

/* Each rank offers a number, or -1 if it has failed. The least one wins. */
static void adopt_together(MPI_Comm handle)
{
    bool foreign = false;
    struct ud_comm *comm = attach(handle, 0, &foreign);
    if (foreign)
        return;
    int64_t number = comm ? unique_number() : -1;
    PMPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_INT64_T, MPI_MIN, handle);
    if (comm && number < 0)
        PMPI_Comm_delete_attr(handle, ud_library.keyval);
    else if (comm)
        set_id(comm, ud_mix((uint64_t)number));
}

void ud_comm_adopt(MPI_Comm handle)
{
    int inter = 0;
    if (ud_is_serving() && handle != MPI_COMM_NULL && !PMPI_Comm_test_inter(handle, &inter) &&
        !inter && !attribute_of(handle))
        adopt_together(handle);
}

bool ud_comms_open(void)
{
    return !PMPI_Comm_create_keyval(on_duplicate, on_free, &ud_library.keyval, NULL) &&
           ud_comm_adopt_as(MPI_COMM_WORLD, ud_mix(0)) &&
           ud_comm_adopt_as(MPI_COMM_SELF, ud_mix((uint64_t)unique_number()));
}

void ud_comms_close(void)
{
    if (ud_library.keyval == MPI_KEYVAL_INVALID)
        return;
    if (attribute_of(MPI_COMM_WORLD))
        PMPI_Comm_delete_attr(MPI_COMM_WORLD, ud_library.keyval);
    PMPI_Comm_free_keyval(&ud_library.keyval);
    ud_close_retired_comms(ud_runtime());
}

static UD_NOINLINE struct ud_comm *look_up_and_enter(MPI_Comm handle)
{
    struct ud_attached *attached = (struct ud_attached *)attribute_of(handle);
    if (!attached)
        return NULL;
    ud_enter();
    if (!attached->comm.in_use) {
        atomic_store_explicit(&attached->handle, handle, memory_order_relaxed);
        unlist(attached);
        ud_comm_use(ud_runtime(), &attached->comm);
    }
    attached->cache_line = cache_line_of(handle);
    *attached->cache_line = attached;
    return &attached->comm;
}

UD_INLINE struct ud_comm *ud_comm_enter(MPI_Comm handle)
{
    if (!ud_is_serving() || handle == MPI_COMM_NULL)
        return NULL;
    ud_enter();
    struct ud_attached *attached = *cache_line_of(handle);
    if (attached && ud_handle_of(&attached->comm) == handle)
        return &attached->comm;
    ud_leave();
    return look_up_and_enter(handle);
}
