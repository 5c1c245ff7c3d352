/* A user's operator. It wants its operands as the datatype lays them out, may take any time, and
 * may not run beside the application. So the thread that has made the call runs it, on copies. */
#include <stdlib.h>
#include <string.h>

#include "src/binding/library.h"
#include "src/binding/task.h"
#include "src/datatype/layout.h"

/* Relative to a buffer's address: where its elements' bytes begin, and how far they reach. */
struct reach {
    MPI_Aint first, size;
};

static struct reach reach_of(MPI_Datatype type, MPI_Aint count)
{
    enum { ALIGNMENT = 64 };
    MPI_Aint extent = 0;
    MPI_Aint first = 0;
    MPI_Aint size = 0;
    PMPI_Type_get_extent(type, &(MPI_Aint){0}, &extent);
    PMPI_Type_get_true_extent(type, &first, &size);
    MPI_Aint span = (count - 1) * extent;
    MPI_Aint start = (first + (span < 0 ? span : 0)) & -ALIGNMENT;
    MPI_Aint end = first + size + (span > 0 ? span : 0);
    return (struct reach){start, (end - start + ALIGNMENT - 1) & -ALIGNMENT};
}

UD_NOINLINE bool ud_apply_user_operator(const struct ud_arguments *arguments,
                                        const struct ud_task *task, struct ud_receipt *receipt,
                                        void **room)
{
    struct ud_chore chore = ud_chore_of(receipt);
    MPI_Datatype type = arguments->send.type;
    int count = (int)(chore.bytes / task->element);
    struct reach reach = reach_of(type, count);
    char *memory = realloc(*room, 2 * (size_t)reach.size + chore.bytes);
    if (!memory)
        return false;
    *room = memory;
    void *left = (void *)((uintptr_t)memory - (uintptr_t)reach.first);
    void *right = (void *)((uintptr_t)left + (uintptr_t)reach.size);
    const struct ud_layout *layout = task->input.layout;
    MPI_Aint offset = 0;
    PMPI_Type_get_true_extent(type, &offset, &(MPI_Aint){0});
    char *result = layout ? memory + 2 * reach.size : memory + reach.size + (offset - reach.first);
    if (layout) {
        ud_layout_scatter(layout, left, 0, chore.left, chore.bytes);
        ud_layout_scatter(layout, right, 0, chore.right, chore.bytes);
    } else {
        memcpy(result - reach.size, chore.left, chore.bytes);
        memcpy(result, chore.right, chore.bytes);
    }
    ud_leave();
    PMPI_Reduce_local(left, right, count, type, arguments->op);
    if (layout)
        ud_layout_gather(layout, right, 0, result, chore.bytes);
    ud_enter();
    ud_chore_done(receipt, chore.ticket, result);
    return true;
}
