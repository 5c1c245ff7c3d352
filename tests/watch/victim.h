/* For ranks that die, and for those that survive them. */
#ifndef UNDYING_TESTS_VICTIM_H
#define UNDYING_TESTS_VICTIM_H

#include <signal.h>

#include "tests/harness/rank.h"

#define WORLD MPI_COMM_WORLD
#define FAILS(call, class) CHECK(class_of(call) == (class))
#define SUCCEEDS(call) CHECK((call) == MPI_SUCCESS)

enum {
    PROC_FAILED = UNDYING_ERR_PROC_FAILED,
    PENDING = UNDYING_ERR_PROC_FAILED_PENDING,
    REVOKED = UNDYING_ERR_REVOKED,
};

enum { LARGE = 1 << 20 }; /* bytes that no MPI sends before the receiver asks for them */

/* Tags. Nobody sends with the first. */
enum { NEVER = 90, READY };

/* The victim dies once all other ranks of `comm` have got here, and they go on at once. */
static inline void lose(int victim, MPI_Comm comm)
{
    int own = 0;
    int size = 0;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &size);
    if (own != victim) {
        SUCCEEDS(MPI_Send(NULL, 0, MPI_BYTE, victim, READY, comm));
        return;
    }
    for (int other = 0; other < size; other++)
        if (other != victim)
            SUCCEEDS(MPI_Recv(NULL, 0, MPI_BYTE, other, READY, comm, MPI_STATUS_IGNORE));
    pause_for(0.02); /* a rank that is killed beside a send in mid-flight can block the MPI */
    raise(SIGKILL);
}

/* Does not acknowledge the death. The communicator's errors must return. */
static inline void await_death(int victim, MPI_Comm comm)
{
    FAILS(MPI_Recv(NULL, 0, MPI_BYTE, victim, NEVER, comm, MPI_STATUS_IGNORE), PROC_FAILED);
}

/* Acknowledges the deaths, which also makes the job's status 0. */
static inline int count_dead(MPI_Comm comm)
{
    int count = -1;
    SUCCEEDS(undying_comm_dead(comm, 0, NULL, &count));
    return count;
}

#endif
