/* What the runtime, which knows no MPI, asks the binding to do. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "src/binding/attribute.h"
#include "src/datatype/layout.h"

/* Small stores to the window would each wait for a reader's core to give the line up, which one
 * long copy need not. So the bytes are put together in the first-level cache. */
static void pack(const void *layout, const void *start, uint64_t offset, void *to, size_t length)
{
    _Alignas(64) char stage[8192];
    if (length <= sizeof stage / 2) {
        ud_layout_gather(layout, start, offset, to, length);
        return;
    }
    for (size_t at = 0; at < length; at += sizeof stage) {
        size_t part = length - at < sizeof stage ? length - at : sizeof stage;
        ud_layout_gather(layout, start, offset + at, stage, part);
        ud_shm_fill(ud_runtime()->shm, (char *)to + at, stage, part);
    }
}

static void unpack(const void *layout, void *start, uint64_t offset, const void *from,
                   size_t length)
{
    ud_layout_scatter(layout, start, offset, from, length);
}

static void gather(const struct ud_transfer *transfer, uint64_t offset, void *to, size_t length)
{
    pack(transfer->layout, transfer->buffer, offset, to, length);
}

static void scatter(const struct ud_transfer *transfer, uint64_t offset, const void *from,
                    size_t length)
{
    ud_layout_scatter(transfer->layout, transfer->buffer, offset, from, length);
}

static void tell_supervisor_of_eviction(void)
{
    ud_record_advance(ud_library.record, UD_OUSTED);
}

static void tell_supervisor_of_death(uint32_t process)
{
    ud_record_note_death(ud_library.record, process);
}

static size_t ask_supervisor_for_deaths(uint32_t *processes, size_t capacity)
{
    return ud_record_take_deaths(ud_library.record, processes, capacity);
}

static void give_up(void)
{
    ud_record_abort(ud_library.record, EXIT_FAILURE);
}

void ud_install_hooks(struct ud_hooks *hooks)
{
    hooks->pack = pack;
    hooks->unpack = unpack;
    hooks->gather = gather;
    hooks->scatter = scatter;
    hooks->free_comm = ud_free_attached;
    hooks->revoke_unused = ud_revoke_unused;
    hooks->keep_mpi_moving = ud_poke_mpi;
    hooks->give_up = give_up;
    hooks->evicted = tell_supervisor_of_eviction;
    hooks->died = tell_supervisor_of_death;
    hooks->reported_deaths = ask_supervisor_for_deaths;
}
