#include "src/runtime/directory.h"

#include <stdlib.h>

#include "src/runtime/runtime.h"

/* Returns the size of the tables, and points to them unless `memory` is NULL. The tables come in
 * the order of their alignments. */
static size_t lay_out(struct ud_directory *directory, char *memory, size_t processes)
{
    size_t at = 0;
#define TABLE(name, bytes)                                                                         \
    directory->name = memory ? (void *)(memory + at) : NULL;                                       \
    at += (bytes)
    TABLE(addresses, processes * sizeof *directory->addresses);
    TABLE(places, processes * sizeof *directory->places);
    TABLE(cores, processes * sizeof *directory->cores);
    TABLE(roster_table, ud_roster_table_size((uint32_t)processes));
    TABLE(mates, (ud_min(processes, UD_MAX_MATES) + 1) * sizeof *directory->mates);
    TABLE(mate_of, processes * sizeof *directory->mate_of);
#undef TABLE
    return at;
}

size_t ud_directory_size(uint32_t processes)
{
    return lay_out(&(struct ud_directory){0}, NULL, processes);
}

bool ud_directory_open(struct ud_runtime *runtime, void *memory)
{
    struct ud_directory *directory = &runtime->directory;
    if (!memory)
        memory = directory->private_memory = calloc(1, ud_directory_size(runtime->size));
    lay_out(directory, memory, runtime->size);
    return memory;
}

void ud_directory_derive(struct ud_runtime *runtime)
{
    const struct ud_directory *directory = &runtime->directory;
    uint32_t node = directory->places[runtime->self].domain[UD_NODE];
    uint16_t count = 0;
    for (uint32_t process = 0; process < runtime->size; process++) {
        bool is_mate = runtime->shm && directory->places[process].domain[UD_NODE] == node;
        directory->mate_of[process] = is_mate ? count : UD_NO_MATE;
        if (is_mate)
            directory->mates[count++] = process;
    }
    directory->mates[count] = UD_NOBODY;
    ud_roster_fill_table(directory->roster_table,
                         &(struct ud_members){.size = runtime->size, .places = directory->places});
}

void ud_directory_read(struct ud_runtime *runtime, uint32_t cores)
{
    struct ud_directory *directory = &runtime->directory;
    runtime->places = directory->places;
    runtime->mate_of = directory->mate_of;
    runtime->mates = directory->mates;
    runtime->mate_count = 0;
    while (runtime->mates[runtime->mate_count] != UD_NOBODY)
        runtime->mate_count++;

    uint32_t alike = 0;
    for (uint32_t process = 0; process < runtime->size; process++)
        alike += directory->cores[process] == directory->cores[runtime->self];
    runtime->rivals = cores ? (alike - 1) / cores : 0;

    directory->roster = ud_roster_from_table(directory->roster_table, runtime->size);
}

void ud_directory_close(struct ud_directory *directory)
{
    ud_roster_free(directory->roster);
    free(directory->private_memory);
    *directory = (struct ud_directory){0};
}
