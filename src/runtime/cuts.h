/* The job-wide agreement on where the broadcasts of dead roots end: see engine/rescue.h. It is an
 * allreduce of src/collective, on a lane of its own for each view. */
#ifndef UNDYING_RUNTIME_CUTS_H
#define UNDYING_RUNTIME_CUTS_H

#include "src/engine/rescue.h"
#include "src/runtime/comm.h"

#pragma GCC visibility push(hidden)

struct ud_cuts {
    struct ud_comm comm; /* of all processes, and not listed; without a group before any death */
    struct ud_lane *lane;
    struct ud_receipt receipt;
    struct ud_page own, merged;
    size_t deaths_handled; /* entries of the log of the dead that the engine has been told of */
};

/* After deaths, and after this process's eviction. It comes before anything is planned anew. */
void ud_cuts_begin(struct ud_runtime *runtime);

/* Call after any event of the collectives while the engine is deciding. */
void ud_cuts_advance(struct ud_runtime *runtime);

/* Needs no lock, and comes after the collectives have closed. */
void ud_cuts_close(struct ud_cuts *cuts);

#pragma GCC visibility pop

#endif
