#include "tests/collectives/invoke.h"

#define BY_MODE(blocking, nonblocking, init, handle, ...)                                          \
    (call->mode == BLOCKING      ? blocking(__VA_ARGS__)                                           \
     : call->mode == NONBLOCKING ? nonblocking(__VA_ARGS__, handle)                                \
                                 : init(__VA_ARGS__, MPI_INFO_NULL, handle))

#define PLAIN(Name, name, ...)                                                                     \
    BY_MODE(MPI_##Name, MPI_I##name, MPI_##Name##_init, &request->mpi, __VA_ARGS__)
#define LARGE(Name, name, ...)                                                                     \
    BY_MODE(MPI_##Name##_c, MPI_I##name##_c, MPI_##Name##_init_c, &request->mpi, __VA_ARGS__)
#define API(Name, name, ...)                                                                       \
    BY_MODE(undying_##name, undying_i##name, undying_##name##_init, &request->api, __VA_ARGS__)

#define INVOKE(function, CALL, COUNT, counts, displacements)                                       \
    static int function(const struct call *call, const struct side *s, const struct side *r,       \
                        MPI_Op op, struct request *request)                                        \
    {                                                                                              \
        switch (call->operation) {                                                                 \
        case BROADCAST:                                                                            \
            return CALL(Bcast, bcast, r->address, (COUNT)r->count, r->type, call->root,            \
                        call->comm);                                                               \
        case REDUCE:                                                                               \
            return CALL(Reduce, reduce, s->address, r->address, (COUNT)r->count, r->type, op,      \
                        call->root, call->comm);                                                   \
        case ALLREDUCE:                                                                            \
            return CALL(Allreduce, allreduce, s->address, r->address, (COUNT)r->count, r->type,    \
                        op, call->comm);                                                           \
        case ALLGATHER:                                                                            \
            return CALL(Allgather, allgather, s->address, (COUNT)s->count, s->type, r->address,    \
                        (COUNT)r->count, r->type, call->comm);                                     \
        case GATHER:                                                                               \
            return CALL(Gather, gather, s->address, (COUNT)s->count, s->type, r->address,          \
                        (COUNT)r->count, r->type, call->root, call->comm);                         \
        case SCATTER:                                                                              \
            return CALL(Scatter, scatter, s->address, (COUNT)s->count, s->type, r->address,        \
                        (COUNT)r->count, r->type, call->root, call->comm);                         \
        case ALLGATHERV:                                                                           \
            return CALL(Allgatherv, allgatherv, s->address, (COUNT)s->count, s->type, r->address,  \
                        r->counts, r->displacements, r->type, call->comm);                         \
        case GATHERV:                                                                              \
            return CALL(Gatherv, gatherv, s->address, (COUNT)s->count, s->type, r->address,        \
                        r->counts, r->displacements, r->type, call->root, call->comm);             \
        default:                                                                                   \
            return CALL(Scatterv, scatterv, s->address, s->counts, s->displacements, s->type,      \
                        r->address, (COUNT)r->count, r->type, call->root, call->comm);             \
        }                                                                                          \
    }

INVOKE(invoke_plain, PLAIN, int, counts, displacements)
INVOKE(invoke_api, API, MPI_Count, wide_counts, wide_displacements)
#if MPI_VERSION >= 4
INVOKE(invoke_large, LARGE, MPI_Count, wide_counts, wide_displacements)
#else
#define invoke_large invoke_plain
#endif

int invoke(const struct call *call, const struct side *send, const struct side *receive, MPI_Op op,
           struct request *request)
{
    if (call->operation == BARRIER && call->interface == C_API)
        return API(Barrier, barrier, call->comm);
    if (call->interface == C_API)
        return invoke_api(call, send, receive, op, request);
    if (call->operation == BARRIER)
        return PLAIN(Barrier, barrier, call->comm);
    return (call->interface == LARGE_MPI ? invoke_large : invoke_plain)(call, send, receive, op,
                                                                        request);
}
