#include "src/pmpi/watch.h"

#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "src/pmpi/revoked.h"
#include "src/pmpi/tokens.h"

MPI_Request ud_sent_request = MPI_REQUEST_NULL;

static struct ud_map by_handle;
static struct ud_entry *spare; /* entries of records to use again */
static _Atomic uint32_t serial;

void ud_find_sent_request(void)
{
    MPI_Request both[2] = {MPI_REQUEST_NULL, MPI_REQUEST_NULL};
    for (int i = 0; i < 2; i++)
        PMPI_Isend(NULL, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_SELF, &both[i]);
    if (both[0] == both[1])
        ud_sent_request = both[0];
    for (int i = 0; i < 2; i++)
        PMPI_Wait(&both[i], MPI_STATUS_IGNORE);
}

static struct ud_watched *owner_of(struct ud_entry *entry)
{
    return entry ? UD_OWNER(entry, struct ud_watched, by_handle) : NULL;
}

/* With the tables locked. Returns the record's reference to its party. */
static struct ud_party *remove_record(struct ud_watched *watched)
{
    ud_map_remove(&by_handle, &watched->by_handle);
    watched->by_handle.next = spare;
    spare = &watched->by_handle;
    return watched->party;
}

uint32_t ud_watch_mark(void)
{
    return atomic_load_explicit(&serial, memory_order_relaxed);
}

/* The handle may be there already, as an MPI can share one among requests that complete at once. */
struct ud_watched *ud_watch(enum ud_handle_kind kind, uintptr_t handle, struct ud_party *party,
                            struct ud_posting posting)
{
    ud_lock_tables();
    struct ud_watched *watched = owner_of(ud_map_find(&by_handle, handle, kind));
    struct ud_party *unused = watched ? remove_record(watched) : NULL;
    if ((watched = owner_of(spare)))
        spare = spare->next;
    if (watched || (watched = malloc(sizeof *watched))) {
        atomic_store_explicit(&serial, ud_watch_mark() + 1, memory_order_relaxed);
        *watched = (struct ud_watched){.posting = posting,
                                       .party = party,
                                       .call = ud_current_call.name,
                                       .serial = ud_watch_mark()};
        ud_map_add(&by_handle, &watched->by_handle, handle, kind);
    }
    ud_unlock_tables();
    ud_party_release(watched ? unused : party);
    return watched;
}

static bool is_done(MPI_Request request, MPI_Status *status)
{
    int done = 0;
    return PMPI_Request_get_status(request, &done, status) || done;
}

/* Threads would get in each other's way over a handle that many requests share. */
static bool may_be_shared(MPI_Request request, struct ud_posting posting)
{
    return ud_tables.shared && !posting.persistent &&
           (posting.nature != UD_POSTED_RECEIVE || posting.peer == MPI_PROC_NULL) &&
           is_done(request, MPI_STATUS_IGNORE);
}

int ud_watch_request(int error, const MPI_Request *request, MPI_Comm comm,
                     struct ud_posting posting)
{
    if (!error && ud_is_watching() && *request != ud_sent_request &&
        !may_be_shared(*request, posting))
        ud_watch(UD_REQUEST_HANDLE, (uintptr_t)*request, ud_party_of(comm), posting);
    return error;
}

int ud_make_failed_request(struct ud_party *party, int failure, MPI_Request *request)
{
    MPI_Comm comm = party->comm;
    if (ud_new_stand_in(request, NULL)) {
        ud_party_release(party);
        return ud_raise(comm, failure);
    }
    struct ud_watched *watched = ud_watch(UD_REQUEST_HANDLE, (uintptr_t)*request, party,
                                          (struct ud_posting){UD_OPAQUE, .peer = UD_NO_PEER});
    if (!watched) {
        PMPI_Request_free(request);
        return ud_raise(comm, failure);
    }
    watched->error = failure;
    watched->unstarted = true;
    return MPI_SUCCESS;
}

bool ud_fails_at_once(MPI_Comm comm, int peer, MPI_Request *request, int *error)
{
    struct ud_party *party = ud_troubles() && request ? ud_party_of(comm) : NULL;
    int obstacle = party ? ud_obstacle(party, peer) : MPI_SUCCESS;
    if (obstacle)
        *error = ud_make_failed_request(party, obstacle, request);
    else
        ud_party_release(party);
    return obstacle;
}

struct ud_watched *ud_watched(enum ud_handle_kind kind, uintptr_t handle)
{
    ud_lock_tables();
    struct ud_entry *entry = ud_map_find(&by_handle, handle, kind);
    ud_unlock_tables();
    return owner_of(entry);
}

struct ud_party *ud_party_of_handle(enum ud_handle_kind kind, uintptr_t handle)
{
    const struct ud_watched *watched = ud_watched(kind, handle);
    return watched ? ud_party_share(watched->party) : NULL;
}

void ud_unwatch(enum ud_handle_kind kind, uintptr_t handle, uint32_t mark)
{
    ud_lock_tables();
    struct ud_watched *watched = owner_of(ud_map_find(&by_handle, handle, kind));
    /* Counted back from the latest, so that the serial numbers may wrap. */
    bool older = watched && ud_watch_mark() - watched->serial >= ud_watch_mark() - mark;
    struct ud_party *party = older ? remove_record(watched) : NULL;
    ud_unlock_tables();
    ud_party_release(party);
}

void ud_poll_library(uint32_t *idle)
{
    struct ud_runtime *runtime = ud_runtime();
    if (runtime->rivals)
        sched_yield();
    if (*idle % (runtime->rivals ? 4 : 64) || !ud_is_serving())
        return;
    ud_enter();
    ud_poll_all(runtime);
    ud_leave();
    ud_discard_revoked();
}

/* The time between two looks counts only in part, since a program that tests now and then may need
 * several tests to complete a request. */
void ud_count_stall(struct ud_watched *watched)
{
    const struct ud_posting *posting = &watched->posting;
    uint32_t dead = ud_dead_peer(watched->party, posting->peer);
    if (dead == UD_NOBODY && posting->nature < UD_OPAQUE)
        return; /* the communicator is revoked, and the live peer will see the message through */
    bool hopeless = dead != UD_NOBODY && posting->nature != UD_OPAQUE && posting->peer >= 0;
    if (hopeless && ud_is_fatal(watched->party->comm))
        ud_raise(watched->party->comm, UNDYING_ERR_PROC_FAILED);

    ud_time limit = hopeless ? ud_brief_limit() : ud_library.settings.stall_limit;
    ud_time now = ud_now();
    watched->stalled += watched->last_look ? ud_min(now - watched->last_look, limit / 8) : 0;
    watched->last_look = now;
    if (watched->stalled < limit)
        return;
    char call[128];
    snprintf(call, sizeof call, posting->blocking ? "%s" : "%s for %s", ud_current_call.name,
             watched->call);
    ud_end_stalled_job(call, limit, dead);
}

/* While the watch holds a request, the MPI must not complete it: a receive that has been cancelled
 * would pass for one that succeeded. */
static enum ud_standing judge_held(struct ud_watched *watched, MPI_Request request)
{
    MPI_Status status;
    bool receives = watched->posting.nature == UD_POSTED_RECEIVE;
    if (!is_done(request, &status)) {
        if (receives || ud_dead_peer(watched->party, watched->posting.peer) == UD_NOBODY) {
            ud_count_stall(watched);
            return UD_RUNNING_ON;
        }
        watched->abandoned = true;
    }
    watched->held = false;
    int cancelled = 0;
    if (!receives || (!PMPI_Test_cancelled(&status, &cancelled) && cancelled))
        return UD_COMPLETE;
    watched->error = MPI_SUCCESS; /* the message has come after all */
    return UD_WITH_MPI;
}

void ud_give_up(struct ud_watched *watched, MPI_Request request, int error)
{
    watched->error = error;
    watched->held = true;
    if (watched->posting.nature == UD_POSTED_RECEIVE)
        PMPI_Cancel(&request);
}

static enum ud_standing judge_obstructed(struct ud_watched *watched, MPI_Request request,
                                         int obstacle)
{
    const struct ud_posting *posting = &watched->posting;
    if (obstacle != UNDYING_ERR_REVOKED)
        ud_take_in_remains();
    /* The MPI reports an inactive persistent request as complete. So an inactive synchronous send
     * gets the revocation's error too, and `is_idle` keeps that from happening twice. */
    bool may_be_discarded = posting->nature == UD_POSTED_SYNCHRONOUS_SEND && !watched->is_idle &&
                            obstacle == UNDYING_ERR_REVOKED;
    if (!may_be_discarded && is_done(request, &(MPI_Status){0}))
        return UD_WITH_MPI;
    if (posting->nature >= UD_OPAQUE) {
        ud_count_stall(watched);
        return UD_WITH_MPI;
    }
    bool pending = obstacle == UNDYING_ERR_PROC_FAILED_PENDING && posting->peer == MPI_ANY_SOURCE;
    if (pending && !posting->blocking)
        return UD_IN_DOUBT;
    ud_give_up(watched, request, pending ? UNDYING_ERR_PROC_FAILED : obstacle);
    return judge_held(watched, request);
}

enum ud_standing ud_judge(struct ud_watched *watched, MPI_Request request)
{
    if (watched->held)
        return judge_held(watched, request);
    if (watched->error || watched->abandoned)
        return watched->error ? UD_COMPLETE : UD_INACTIVE;
    uint32_t troubles = ud_troubles();
    if (watched->cleared_at == troubles)
        return UD_WITH_MPI;
    struct ud_posting *posting = &watched->posting;
    if (posting->nature == UD_POSTED_EXCHANGE && ud_obstacle(watched->party, posting->second_peer))
        posting->peer = posting->second_peer;
    int obstacle = ud_obstacle(watched->party, posting->peer);
    if (obstacle)
        return judge_obstructed(watched, request, obstacle);
    watched->cleared_at = troubles;
    return UD_WITH_MPI;
}

int ud_dispose(struct ud_watched *watched, MPI_Request *request)
{
    int error = watched->error;
    if (!watched->posting.persistent)
        PMPI_Request_free(request);
    else if (!watched->unstarted && !watched->abandoned)
        PMPI_Wait(request, MPI_STATUS_IGNORE);
    watched->error = MPI_SUCCESS;
    watched->unstarted = false;
    watched->is_idle = true;
    return error;
}

/* A receive from the dead is started if it can be, since its message may have come. */
bool ud_fails_to_start(struct ud_watched *watched)
{
    const struct ud_posting *posting = &watched->posting;
    int needed = posting->among_neighbours ? UD_NO_PEER : posting->peer;
    if (posting->nature == UD_POSTED_RECEIVE) {
        bool has_comm = watched->party && watched->party->comm != UD_FREED_NONFATAL;
        needed =
            ud_needed_sender(has_comm ? watched->party->comm : MPI_COMM_NULL, needed, posting->tag);
    }
    watched->is_idle = false;
    watched->stalled = watched->last_look = 0;
    watched->error = ud_obstacle(watched->party, needed);
    return watched->unstarted = watched->error;
}
