#include "src/pmpi/revoked.h"

#include <stdlib.h>

#include "src/base/array.h"
#include "src/pmpi/pass.h"

/* A discarded synchronous send completes. Its sender gets this long to hear of the revocation, so
 * that it does not take that for a receipt. */
#define HEAD_START (5 * UD_MILLISECOND)

enum { MOST_KEPT = 64 };

struct discarded {
    MPI_Request request;
    void *bytes;
};

/* Recursive, since freeing a communicator runs the application's callbacks. */
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static UD_ARRAY(uint64_t) revoked; /* ids, since the MPI may free a handle at any time */
static uint32_t listed_at;         /* the revocations that were known when the list was made */
static ud_time listed_since;
static UD_ARRAY(struct discarded) discarded;
static MPI_Comm kept[MOST_KEPT];
static uint32_t kept_count;

static uint32_t revocations(void)
{
    return atomic_load_explicit(&ud_runtime()->deaths.revocations, memory_order_relaxed);
}

static void list_if_revoked(struct ud_runtime *runtime, struct ud_comm *comm)
{
    (void)runtime;
    if (comm->revoked && !UD_APPEND(&revoked, comm->id))
        listed_at = 0;
}

static void list_revoked(void)
{
    ud_enter();
    listed_at = revocations();
    listed_since = ud_now();
    revoked.count = 0;
    ud_for_all_comms(ud_runtime(), list_if_revoked);
    ud_leave();
}

/* MPI_COMM_NULL if the communicator has been freed. */
static MPI_Comm handle_of(uint64_t id)
{
    ud_enter();
    const struct ud_comm *comm = ud_comm_with_id(ud_runtime(), id);
    MPI_Comm handle = comm ? ud_handle_of(comm) : MPI_COMM_NULL;
    ud_leave();
    return handle == UD_FREED_NONFATAL ? MPI_COMM_NULL : handle;
}

/* A dead rank's message is only taken out of the queue, as the rest of it might never come. */
static void discard(MPI_Comm comm, MPI_Message *message, const MPI_Status *status)
{
    enum { BLOCK = 4096 }; /* an int cannot count the bytes of every message */
    struct ud_party *party = ud_party_of(comm);
    bool dead = ud_dead_peer(party, status->MPI_SOURCE) != UD_NOBODY;
    ud_party_release(party);
    MPI_Count size = 0;
    PMPI_Get_elements_x(status, MPI_BYTE, &size);
    size_t blocks = (size_t)size / BLOCK + 1;
    struct discarded receive = {.bytes = dead ? NULL : malloc(blocks * BLOCK)};
    if (!receive.bytes || !UD_RESERVE(&discarded, discarded.count + 1)) {
        free(receive.bytes);
        return;
    }
    MPI_Datatype block = MPI_DATATYPE_NULL;
    PMPI_Type_contiguous(BLOCK, MPI_BYTE, &block);
    PMPI_Type_commit(&block);
    PMPI_Imrecv(receive.bytes, (int)blocks, block, message, &receive.request);
    PMPI_Type_free(&block);
    discarded.items[discarded.count++] = receive;
}

static void discard_from(MPI_Comm comm)
{
    enum { MOST_AT_ONCE = 256 };
    MPI_Message message = MPI_MESSAGE_NULL;
    MPI_Status status;
    int found = comm != MPI_COMM_NULL;
    for (int i = 0; found && i < MOST_AT_ONCE; i++)
        if (!PMPI_Improbe(MPI_ANY_SOURCE, MPI_ANY_TAG, comm, &found, &message, &status) && found)
            discard(comm, &message, &status);
}

static void finish_discarded(void)
{
    for (int done = 1; done && discarded.count;) {
        struct discarded *last = &discarded.items[discarded.count - 1];
        if (!PMPI_Test(&last->request, &done, MPI_STATUS_IGNORE) && done) {
            free(last->bytes);
            discarded.count--;
        }
    }
}

void ud_discard_revoked(void)
{
    static size_t turn;
    if (!revocations() || !ud_is_watching() || pthread_mutex_trylock(&mutex))
        return;
    if (listed_at != revocations())
        list_revoked();
    if (revoked.count && ud_now() >= listed_since + HEAD_START)
        discard_from(handle_of(revoked.items[turn++ % revoked.count]));
    finish_discarded();
    pthread_mutex_unlock(&mutex);
}

/* The mutex keeps other threads from discarding on the communicator meanwhile. */
static int free_comm(int (*free_it)(MPI_Comm *), MPI_Comm *comm)
{
    if (!revocations()) {
        ud_party_forget(*comm);
        return free_it(comm);
    }
    pthread_mutex_lock(&mutex);
    if (ud_obstacle_on(*comm, UD_NO_PEER) == UNDYING_ERR_REVOKED)
        discard_from(*comm);
    ud_party_forget(*comm);
    int error = free_it(comm);
    pthread_mutex_unlock(&mutex);
    return error;
}

/* A damaged communicator may hold messages that nobody will receive, and live ranks may still be
 * sending. Once it is freed nobody can discard those, and MPICH delivers them on the next
 * communicator that gets its context. So the latest such communicators stay. */
static bool postpones_free(MPI_Comm *comm)
{
    if (*comm == MPI_COMM_WORLD || *comm == MPI_COMM_SELF || !ud_obstacle_on(*comm, UD_EVERYONE))
        return false;
    pthread_mutex_lock(&mutex);
    MPI_Comm *place = &kept[kept_count % MOST_KEPT];
    MPI_Comm oldest = kept_count++ < MOST_KEPT ? MPI_COMM_NULL : *place;
    *place = *comm;
    pthread_mutex_unlock(&mutex);
    if (oldest != MPI_COMM_NULL)
        free_comm(PMPI_Comm_free, &oldest);
    *comm = MPI_COMM_NULL;
    return true;
}

void ud_free_damaged_comms(void)
{
    for (uint32_t i = 0; i < kept_count && i < MOST_KEPT; i++) {
        discard_from(kept[i]); /* or the MPI may warn of messages that nobody has received */
        free_comm(PMPI_Comm_free, &kept[i]);
    }
    kept_count = 0;
    finish_discarded();
}

int MPI_Comm_free(MPI_Comm *comm)
{
    if (!comm || !ud_is_watching())
        return PMPI_Comm_free(comm);
    return postpones_free(comm) ? MPI_SUCCESS : free_comm(PMPI_Comm_free, comm);
}

int MPI_Comm_disconnect(MPI_Comm *comm)
{
    UD_BEGIN_CALL();
    if (!comm || !ud_is_watching())
        return PMPI_Comm_disconnect(comm);
    return postpones_free(comm)
               ? MPI_SUCCESS
               : UD_GUARDED(UD_MESSAGES, ud_party_of(*comm), free_comm(PMPI_Comm_disconnect, comm));
}
