/* The three broadcasts, with int and with large counts. */
#include "src/pmpi/pass.h"
#include "src/pmpi/tokens.h"

static inline int hand_out(int error, struct undying_request *request, MPI_Comm comm,
                           MPI_Request *handle)
{
    if (!error && request->token == MPI_REQUEST_NULL && (error = ud_mint_token(request))) {
        if (request->active) { /* it has been started, and nothing could end it later */
            ud_wait(request);
            ud_complete(request, &comm);
        } else {
            ud_free(request);
        }
        ud_raise(comm, error);
    }
    *handle = error ? MPI_REQUEST_NULL : request->token;
    return error;
}

#define PARAMETERS(Count) void *buffer, Count count, MPI_Datatype datatype, int root, MPI_Comm comm
#define ARGUMENTS buffer, count, datatype, root, comm
#define PASS(call) (ud_count_passed(), (call))

#define BROADCASTS(c, Count)                                                                       \
    int MPI_Bcast##c(PARAMETERS(Count))                                                            \
    {                                                                                              \
        UD_BEGIN_CALL();                                                                           \
        int error = ud_bcast(&(struct ud_call){ARGUMENTS});                                        \
        return error != UD_PASS ? error : PASS(UD_PASS_BLOCKING(Bcast##c, comm, ARGUMENTS));       \
    }                                                                                              \
                                                                                                   \
    int MPI_Ibcast##c(PARAMETERS(Count), MPI_Request *request)                                     \
    {                                                                                              \
        UD_BEGIN_CALL();                                                                           \
        struct undying_request *made = NULL;                                                       \
        int error = request ? ud_ibcast(&(struct ud_call){ARGUMENTS}, &made) : UD_PASS;            \
        return error != UD_PASS                                                                    \
                   ? hand_out(error, made, comm, request)                                          \
                   : PASS(UD_PASS_NONBLOCKING(Ibcast##c, comm, request, ARGUMENTS, request));      \
    }                                                                                              \
                                                                                                   \
    int MPI_Bcast_init##c(PARAMETERS(Count), MPI_Info info, MPI_Request *request)                  \
    {                                                                                              \
        UD_BEGIN_CALL();                                                                           \
        struct undying_request *made = NULL;                                                       \
        int error =                                                                                \
            request ? ud_bcast_init(&(struct ud_call){ARGUMENTS}, info, NULL, &made) : UD_PASS;    \
        return error != UD_PASS ? hand_out(error, made, comm, request)                             \
                                : PASS(UD_PASS_PERSISTENT(Bcast_init##c, comm, request, ARGUMENTS, \
                                                          info, request));                         \
    }

BROADCASTS(, int)
#if MPI_VERSION >= 4
BROADCASTS(_c, MPI_Count)
#endif
