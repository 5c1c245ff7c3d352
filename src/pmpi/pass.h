/* How a wrapper passes a call to the MPI. Each macro is an expression that gives the call's result,
 * after any error has been raised. Under a plain preload, each is little more than the call. */
#ifndef UNDYING_PMPI_PASS_H
#define UNDYING_PMPI_PASS_H

#include "src/pmpi/watch.h"
#include "src/pmpi/wrappers.h"

#pragma GCC visibility push(hidden)

/* Under `undying run`, meets the other members twice in the library's barrier, and gives all
 * survivors the same error if one is dead. The second meeting catches a rank that has died while
 * it waited for the last. Returns an error that has been raised. */
int ud_meet_before_call(MPI_Comm comm);

/* UD_GUARDED, for a blocking call that all members of `comm` make. */
#define UD_AFTER_MEETING(work, comm, call)                                                         \
    __extension__({                                                                                \
        int lead_error = ud_meet_before_call(comm);                                                \
        lead_error ? lead_error : UD_GUARDED(work, ud_party_of(comm), call);                       \
    })

#define UD_UNLESS_REVOKED(comm, call)                                                              \
    __extension__({                                                                                \
        int revocation = ud_obstacle_on(comm, UD_NO_PEER);                                         \
        revocation ? ud_raise(comm, revocation) : (call);                                          \
    })

/* A call that starts a collective. It is not made if `needed`, as for ud_obstacle, is missing. */
#define UD_STARTED(comm, needed, request, call)                                                    \
    __extension__({                                                                                \
        int early_error = MPI_SUCCESS;                                                             \
        ud_fails_at_once(comm, needed, request, &early_error)                                      \
            ? early_error                                                                          \
            : ud_watch_request(call, request, comm, UD_COLLECTIVE_POSTING());                      \
    })

/* A collective in each of its forms. The last arguments are all of PMPI_<name>'s, or the call. */
#define UD_PASS_BLOCKING(name, comm, ...) UD_AFTER_MEETING(UD_BULK, comm, PMPI_##name(__VA_ARGS__))

#define UD_PASS_NONBLOCKING(name, comm, request, ...)                                              \
    UD_STARTED(comm, UD_EVERYONE, request, PMPI_##name(__VA_ARGS__))

#define UD_PASS_INIT(comm, request, call) UD_WATCH_INIT(comm, request, call, false)

#define UD_WATCH_INIT(comm, request, call, is_among_neighbours)                                    \
    ud_watch_request(                                                                              \
        UD_GUARDED(UD_MESSAGES, ud_party_of(comm), call), request, comm,                           \
        UD_COLLECTIVE_POSTING(.persistent = true, .among_neighbours = (is_among_neighbours)))

#define UD_COLLECTIVE_POSTING(...)                                                                 \
    ((struct ud_posting){UD_OPAQUE, UD_EVERYONE, .bulky = true, __VA_ARGS__})

#pragma GCC visibility pop

#endif
