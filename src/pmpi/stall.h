/* Under `undying run`, ends the job if one of the MPI's own blocking calls waits too long on a
 * communicator with a dead rank. None of this wants the lock. */
#ifndef UNDYING_PMPI_STALL_H
#define UNDYING_PMPI_STALL_H

#include "src/binding/attribute.h"

#pragma GCC visibility push(hidden)

struct ud_guard {
    const char *call;
    const uint32_t *processes; /* those that the call waits for; NULL: the first `size` */
    uint32_t size;
    struct ud_group *narrowed;
    ud_time waited;
    LIST_ENTRY(ud_guard) all;
};

/* Call before set-up. */
void ud_guards_install(void);

void ud_guard_begin(struct ud_guard *guard, const char *call, MPI_Comm comm);
/* For a call that involves only some members of the communicator. */
void ud_guard_narrow(struct ud_guard *guard, MPI_Group members);
void ud_guard_end(struct ud_guard *guard);

#pragma GCC visibility pop

#endif
