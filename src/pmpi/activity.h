/* Tells a thread that reads or writes a file from one that spins in the MPI. */
#ifndef UNDYING_PMPI_ACTIVITY_H
#define UNDYING_PMPI_ACTIVITY_H

#include <stdbool.h>
#include <sys/types.h>

/* What the last look found. Starts zeroed. */
struct ud_activity {
    unsigned long long read, written;
};

/* True if the thread is blocked in the kernel, or has moved bytes since the last look. Also true if
 * Linux will not say, so that no healthy job is ended for that. Call from another thread. */
__attribute__((visibility("hidden"))) bool ud_is_doing_io(pid_t thread, struct ud_activity *last);

#endif
