/* The tables that have an entry for every process of the job. They are the same for all processes
 * of a node, so the node keeps one copy, in its shared memory. They are written during set-up, and
 * only read afterwards. */
#ifndef UNDYING_RUNTIME_DIRECTORY_H
#define UNDYING_RUNTIME_DIRECTORY_H

#include "src/plan/plan.h"
#include "src/transport/ofi.h"

#pragma GCC visibility push(hidden)

struct ud_runtime;

/* All tables are by process, unless they say otherwise. */
struct ud_directory {
    /* Set-up gathers these. Without shared memory, each process is a node. A node's id is its first
     * process. */
    struct ud_ofi_address *addresses;
    struct ud_place *places;
    uint32_t *cores; /* the same for processes that compete for the same cores */

    /* ud_directory_derive makes these from the places. */
    uint32_t *roster_table;
    uint32_t *mates;   /* the node's processes, and UD_NOBODY after the last */
    uint16_t *mate_of; /* UD_NO_MATE for a process on another node */

    /* Each process has these for itself. */
    struct ud_roster *roster; /* of the world, without deaths; its columns are in the table */
    void *private_memory;     /* holds the tables if there is no shared memory */
};

size_t ud_directory_size(uint32_t processes);

/* Lays the tables out in `memory`, which is zeroed, or in private memory if that is NULL. False if
 * out of memory. None of these functions needs the lock. */
bool ud_directory_open(struct ud_runtime *runtime, void *memory);

/* For one process of each node, once the places are known. */
void ud_directory_derive(struct ud_runtime *runtime);

/* For every process after that: takes over what concerns it. `cores` is how many it may run on.
 * Leaves `roster` NULL if out of memory. */
void ud_directory_read(struct ud_runtime *runtime, uint32_t cores);

void ud_directory_close(struct ud_directory *directory);

#pragma GCC visibility pop

#endif
