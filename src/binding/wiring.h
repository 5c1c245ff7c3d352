/* Finding out where every process runs, and opening the transports. Each step is collective over
 * `comm`, which holds all processes in order. */
#ifndef UNDYING_BINDING_WIRING_H
#define UNDYING_BINDING_WIRING_H

#include "src/binding/library.h"

#pragma GCC visibility push(hidden)

/* What the first vote of set-up finds out about the job. */
struct ud_survey {
    uint64_t job_key;
    bool one_node;        /* by the launcher's word */
    bool one_network;     /* all processes share a loopback interface */
    bool fast_fabric;     /* every machine has one */
    bool has_switches;    /* rank 0 has a file of switches */
    bool short_of_memory; /* on some process */
    bool wants_stats;     /* on some process */
    bool gpu_buffers;     /* on some process */
};

/* consent.c. True if all ranks have the same settings and none has a `complaint`. Otherwise one
 * rank says what is wrong. */
bool ud_consent(MPI_Comm comm, const char *complaint, struct ud_survey *survey);

/* node.c opens the shared memory and fills the directory; network.c then opens the link, if one is
 * needed. They return NULL, or why the job cannot be served. If that is the user's to mend, one
 * process has said so and `*error` is set. */
const char *ud_share_node(MPI_Comm comm, const struct ud_survey *survey, int *error);
const char *ud_open_link(MPI_Comm comm, const struct ud_survey *survey, int *error);

/* Collective only if there have been no `deaths`. */
void ud_close_link(bool deaths);
void ud_leave_node(void);

/* Whether this process writes its node's copy of the directory. */
static inline bool ud_keeps_directory(const struct ud_runtime *runtime)
{
    return !runtime->shm || ud_shm_self(runtime->shm) == 0;
}

/* probe.c. Sends a message over the new link from each interface of each node to the next node, and
 * waits a few seconds for the answers. Returns a process that has not answered this one, or
 * UD_NOBODY; `*all_answered` is the same on all processes. */
uint32_t ud_probe_link(MPI_Comm comm, bool *all_answered);

#pragma GCC visibility pop

#endif
