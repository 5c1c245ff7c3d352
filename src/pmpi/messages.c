/* Sends and receives under `undying run`. A blocking call becomes a nonblocking one and a loop of
 * tests, from which a death or a revocation can get the thread out. */
#include <stdlib.h>

#include "src/pmpi/completion.h"
#include "src/pmpi/detour.h"
#include "src/pmpi/pass.h"

// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)

/* Only the backstop asks, and so only after a death. */
static inline bool is_bulky(MPI_Count count, MPI_Datatype type)
{
    enum { LEAST_BULK = 1 << 20 };
    MPI_Count size = 0;
    return ud_known_deaths() && count > 0 && type != MPI_DATATYPE_NULL &&
           !PMPI_Type_size_x(type, &size) && size >= LEAST_BULK / count;
}

#define POSTING(nature, peer, ...)                                                                 \
    ((struct ud_posting){nature, peer, .bulky = is_bulky(count, type), __VA_ARGS__})

/* A blocking call while it runs. `failure` is the watch's, and is raised at the end. */
struct call {
    MPI_Comm comm;
    int failure;
    struct ud_outer_guard outer;
};

/* False if the call has failed already. `needed` is as for ud_obstacle. */
static inline bool begin(struct call *call, MPI_Comm comm, int needed, bool bulky)
{
    call->comm = comm;
    call->failure = ud_obstacle_on(comm, needed);
    ud_guard_begin(&call->outer, bulky ? UD_BULK : UD_MESSAGES, NULL);
    return !call->failure;
}

static inline int end(struct call *call, int mpi_error)
{
    ud_guard_end(&call->outer);
    return mpi_error ? mpi_error : ud_raise(call->comm, call->failure);
}

static int await_in_trouble(struct call *call, MPI_Request *request, struct ud_posting posting,
                            MPI_Status *status)
{
    struct ud_watched watched = {.posting = posting, .party = ud_party_of(call->comm)};
    watched.posting.blocking = true;
    if (call->failure)
        ud_give_up(&watched, *request, call->failure);
    int error = MPI_SUCCESS;
    int done = 0;
    for (uint32_t idle = 0;; ud_wait_on(&idle)) {
        enum ud_standing standing = ud_judge(&watched, *request);
        if (standing == UD_COMPLETE)
            call->failure = ud_dispose(&watched, request);
        if (standing == UD_COMPLETE ||
            (standing == UD_WITH_MPI && ((error = PMPI_Test(request, &done, status)) || done)))
            break;
    }
    ud_party_release(watched.party);
    return error;
}

/* Returns the MPI's error. */
static inline int await(struct call *call, MPI_Request *request, struct ud_posting posting,
                        MPI_Status *status)
{
    if (*request == ud_sent_request)
        return PMPI_Wait(request, status);
    for (uint32_t idle = 0; !ud_troubles(); ud_wait_on(&idle)) {
        int done = 0;
        int error = PMPI_Test(request, &done, status);
        if (error || done)
            return error;
    }
    return await_in_trouble(call, request, posting, status);
}

/* MPICH gives a nonblocking receive from MPI_PROC_NULL a status that names another source. */
static inline int await_receive(struct call *call, MPI_Request *request, int source,
                                MPI_Status *status)
{
    MPI_Errhandler worlds = UD_RAISES_ON_WORLD && call->comm != MPI_COMM_WORLD
                                ? ud_begin_detour(call->comm)
                                : MPI_ERRHANDLER_NULL;
    int error =
        await(call, request, (struct ud_posting){UD_POSTED_RECEIVE, .peer = source}, status);
    int caught = worlds == MPI_ERRHANDLER_NULL ? MPI_SUCCESS : ud_end_detour(worlds);
    if (caught) {
        call->failure = caught;
        return MPI_SUCCESS;
    }
    if (source == MPI_PROC_NULL && status != MPI_STATUS_IGNORE) {
        status->MPI_SOURCE = MPI_PROC_NULL;
        status->MPI_TAG = MPI_ANY_TAG;
    }
    return error;
}

#define MESSAGE(Buffer, Count)                                                                     \
    Buffer buffer, Count count, MPI_Datatype type, int peer, int tag, MPI_Comm comm
#define ENVELOPE buffer, count, type, peer, tag, comm

#define REQUESTS(blocking, nonblocking, nature, needed, Buffer, c, Count)                          \
    int MPI_##nonblocking##c(MESSAGE(Buffer, Count), MPI_Request *request)                         \
    {                                                                                              \
        UD_BEGIN_CALL();                                                                           \
        int error = MPI_SUCCESS;                                                                   \
        if (ud_troubles() && ud_fails_at_once(comm, needed, request, &error))                      \
            return error;                                                                          \
        error = PMPI_##nonblocking##c(ENVELOPE, request);                                          \
        return ud_watch_request(error, request, comm, POSTING(nature, peer, ));                    \
    }                                                                                              \
                                                                                                   \
    int MPI_##blocking##_init##c(MESSAGE(Buffer, Count), MPI_Request *request)                     \
    {                                                                                              \
        UD_BEGIN_CALL();                                                                           \
        int error = PMPI_##blocking##_init##c(ENVELOPE, request);                                  \
        return ud_watch_request(error, request, comm,                                              \
                                POSTING(nature, peer, .tag = tag, .persistent = true));            \
    }

#define SENDS(blocking, nonblocking, nature, c, Count)                                             \
    REQUESTS(blocking, nonblocking, nature, peer, const void *, c, Count)                          \
                                                                                                   \
    int MPI_##blocking##c(MESSAGE(const void *, Count))                                            \
    {                                                                                              \
        UD_BEGIN_CALL();                                                                           \
        struct call call;                                                                          \
        MPI_Request request = MPI_REQUEST_NULL;                                                    \
        int error = MPI_SUCCESS;                                                                   \
        if (begin(&call, comm, peer, is_bulky(count, type)) &&                                     \
            !(error = PMPI_##nonblocking##c(ENVELOPE, &request)))                                  \
            error = await(&call, &request, (struct ud_posting){nature, .peer = peer},              \
                          MPI_STATUS_IGNORE);                                                      \
        return end(&call, error);                                                                  \
    }

#define RECEIVES(c, Count)                                                                         \
    REQUESTS(Recv, Irecv, UD_POSTED_RECEIVE, ud_needed_sender(comm, peer, tag), void *, c, Count)  \
                                                                                                   \
    int MPI_Recv##c(MESSAGE(void *, Count), MPI_Status *status)                                    \
    {                                                                                              \
        UD_BEGIN_CALL();                                                                           \
        struct call call;                                                                          \
        MPI_Request request = MPI_REQUEST_NULL;                                                    \
        int error = MPI_SUCCESS;                                                                   \
        if (begin(&call, comm, ud_needed_sender(comm, peer, tag), is_bulky(count, type)) &&        \
            !(error = PMPI_Irecv##c(ENVELOPE, &request)))                                          \
            error = await_receive(&call, &request, peer, status);                                  \
        return end(&call, error);                                                                  \
    }

/* An exchange, with the widest counts that the MPI has. */
struct half {
    void *buffer;
    MPI_Count count;
    MPI_Datatype type;
    int peer, tag;
};

#if MPI_VERSION >= 4
#define WIDE(name, half, ...) name##_c((half).buffer, (half).count, (half).type, __VA_ARGS__)
#else
#define WIDE(name, half, ...) name((half).buffer, (int)(half).count, (half).type, __VA_ARGS__)
#endif

/* A live peer may be waiting for either half. So a death fails only the half that needs the dead,
 * unless the error is going to end the job anyway. */
static inline int exchange(struct half out, struct half in, MPI_Comm comm, MPI_Status *status)
{
    struct call call;
    MPI_Request send = MPI_REQUEST_NULL;
    MPI_Request receive = MPI_REQUEST_NULL;
    int error = MPI_SUCCESS;
    bool is_lost = ud_needed_sender(comm, in.peer, in.tag) != UD_NO_PEER;
    int source = is_lost ? MPI_PROC_NULL : in.peer;
    if (!begin(&call, comm, is_lost && ud_is_fatal(comm) ? in.peer : UD_NO_PEER,
               is_bulky(out.count, out.type) || is_bulky(in.count, in.type)) ||
        (error = WIDE(PMPI_Irecv, in, source, in.tag, comm, &receive)))
        return end(&call, error);
    if (!(call.failure = ud_obstacle_on(comm, out.peer)) &&
        !(error = WIDE(PMPI_Isend, out, out.peer, out.tag, comm, &send)))
        error = await(&call, &send, (struct ud_posting){UD_POSTED_SEND, .peer = out.peer},
                      MPI_STATUS_IGNORE);
    if (error)
        PMPI_Cancel(&receive);
    int failure = call.failure ? call.failure : is_lost ? UNDYING_ERR_PROC_FAILED : MPI_SUCCESS;
    if (call.failure && !ud_is_fatal(comm))
        call.failure = MPI_SUCCESS;
    int receive_error = await_receive(&call, &receive, source, status);
    call.failure = failure ? failure : call.failure;
    return end(&call, error ? error : receive_error);
}

/* A packed copy leaves while the buffer is filled. False if there is no room for one, or if the
 * arguments are for the MPI to refuse. */
static bool pack(struct half *out, MPI_Comm comm)
{
    MPI_Count bytes = 0;
    int room = 0;
    int size = 0;
    if (out->count < 0 || out->count > INT_MAX || out->type == MPI_DATATYPE_NULL ||
        comm == MPI_COMM_NULL || PMPI_Type_size_x(out->type, &bytes) ||
        (out->count && bytes > INT_MAX / 2 / out->count) ||
        PMPI_Pack_size((int)out->count, out->type, comm, &room))
        return false;
    void *copy = malloc((size_t)room + 1);
    if (!copy || PMPI_Pack(out->buffer, (int)out->count, out->type, copy, room, &size, comm)) {
        free(copy);
        return false;
    }
    *out = (struct half){copy, size, MPI_PACKED, out->peer, out->tag};
    return true;
}

#define SENDRECV(Count)                                                                            \
    const void *from, Count count, MPI_Datatype type, int destination, int tag, void *to,          \
        Count received, MPI_Datatype received_type, int source, int received_tag, MPI_Comm comm
#define REPLACE(Count)                                                                             \
    void *buffer, Count count, MPI_Datatype type, int destination, int tag, int source,            \
        int received_tag, MPI_Comm comm
#define REPLACED buffer, count, type, destination, tag, source, received_tag, comm

#define EXCHANGES(c, Count)                                                                        \
    int MPI_Sendrecv##c(SENDRECV(Count), MPI_Status *status)                                       \
    {                                                                                              \
        UD_BEGIN_CALL();                                                                           \
        return exchange((struct half){(void *)from, count, type, destination, tag},                \
                        (struct half){to, received, received_type, source, received_tag}, comm,    \
                        status);                                                                   \
    }                                                                                              \
                                                                                                   \
    int MPI_Sendrecv_replace##c(REPLACE(Count), MPI_Status *status)                                \
    {                                                                                              \
        UD_BEGIN_CALL();                                                                           \
        struct half out = {buffer, count, type, destination, tag};                                 \
        if (!pack(&out, comm))                                                                     \
            return UD_GUARDED(UD_BULK, ud_party_of(comm),                                          \
                              PMPI_Sendrecv_replace##c(REPLACED, status));                         \
        int error =                                                                                \
            exchange(out, (struct half){buffer, count, type, source, received_tag}, comm, status); \
        free(out.buffer);                                                                          \
        return error;                                                                              \
    }

#define STARTED_EXCHANGE(name, parameters, ...)                                                    \
    int MPI_##name(parameters, MPI_Request *request)                                               \
    {                                                                                              \
        UD_BEGIN_CALL();                                                                           \
        int error = MPI_SUCCESS;                                                                   \
        if (ud_fails_at_once(comm, destination, request, &error))                                  \
            return error;                                                                          \
        error = PMPI_##name(__VA_ARGS__, request);                                                 \
        return ud_watch_request(error, request, comm,                                              \
                                POSTING(UD_POSTED_EXCHANGE, source, .second_peer = destination));  \
    }

/* Forgets a message that a probe has matched. The caller gets the reference to its party. */
static struct ud_party *unwatch_message(const MPI_Message *message, struct ud_posting *posting)
{
    uintptr_t handle = message ? (uintptr_t)*message : 0;
    const struct ud_watched *watched = ud_watched(UD_MESSAGE_HANDLE, handle);
    struct ud_party *party = ud_party_share(watched ? watched->party : NULL);
    *posting = watched ? watched->posting : (struct ud_posting){.peer = MPI_PROC_NULL};
    ud_unwatch(UD_MESSAGE_HANDLE, handle, ud_watch_mark());
    return party;
}

static bool is_lost(struct ud_party *party, struct ud_posting posting)
{
    return posting.announced && ud_known_deaths() && ud_dead_peer(party, posting.peer) != UD_NOBODY;
}

#define MATCHED_RECEIVES(c, Count)                                                                 \
    int MPI_Imrecv##c(void *buffer, Count count, MPI_Datatype type, MPI_Message *message,          \
                      MPI_Request *request)                                                        \
    {                                                                                              \
        UD_BEGIN_CALL();                                                                           \
        struct ud_posting posting;                                                                 \
        struct ud_party *party = unwatch_message(message, &posting);                               \
        if (request && is_lost(party, posting)) {                                                  \
            *message = MPI_MESSAGE_NULL;                                                           \
            return ud_make_failed_request(party, UNDYING_ERR_PROC_FAILED, request);                \
        }                                                                                          \
        int error = PMPI_Imrecv##c(buffer, count, type, message, request);                         \
        if (error || !party)                                                                       \
            ud_party_release(party);                                                               \
        else                                                                                       \
            ud_watch(UD_REQUEST_HANDLE, (uintptr_t)*request, party,                                \
                     POSTING(UD_OPAQUE_MESSAGE, posting.peer, ));                                  \
        return error;                                                                              \
    }                                                                                              \
                                                                                                   \
    int MPI_Mrecv##c(void *buffer, Count count, MPI_Datatype type, MPI_Message *message,           \
                     MPI_Status *status)                                                           \
    {                                                                                              \
        if (!message || *message == MPI_MESSAGE_NO_PROC)                                           \
            return PMPI_Mrecv##c(buffer, count, type, message, status);                            \
        MPI_Request request = MPI_REQUEST_NULL;                                                    \
        int error = MPI_Imrecv##c(buffer, count, type, message, &request);                         \
        UD_BEGIN_CALL();                                                                           \
        return error ? error : ud_wait_watched(&request, status);                                  \
    }

// clang-format off
#define MESSAGES(c, Count) \
    SENDS(Send, Isend, UD_POSTED_SEND, c, Count) \
    SENDS(Rsend, Irsend, UD_POSTED_SEND, c, Count) \
    SENDS(Bsend, Ibsend, UD_POSTED_SEND, c, Count) \
    SENDS(Ssend, Issend, UD_POSTED_SYNCHRONOUS_SEND, c, Count) \
    RECEIVES(c, Count) \
    MATCHED_RECEIVES(c, Count) \
    EXCHANGES(c, Count) \
    UD_SINCE_ALMOST_4( \
        STARTED_EXCHANGE(Isendrecv##c, SENDRECV(Count), from, count, type, destination, tag, to, \
                         received, received_type, source, received_tag, comm) \
        STARTED_EXCHANGE(Isendrecv_replace##c, REPLACE(Count), REPLACED)) \
    int MPI_Buffer_detach##c(void *buffer, Count *size) \
    { \
        UD_BEGIN_CALL(); \
        return UD_GUARDED(UD_MESSAGES, NULL, PMPI_Buffer_detach##c(buffer, size)); \
    }

MESSAGES(, int)
UD_SINCE_4_0(MESSAGES(_c, MPI_Count))
// clang-format on

// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
