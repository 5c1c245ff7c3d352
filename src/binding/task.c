#include "src/binding/task.h"

#include <assert.h>
#include <stdlib.h>

#include "src/datatype/layout.h"
#include "src/operator/operator.h"

static UD_NOINLINE void release(struct ud_task *task)
{
    ud_layout_release((struct ud_layout *)task->input.layout);
    ud_layout_release((struct ud_layout *)task->output.layout);
    free((void *)task->slots);
    free(task->room);
    *task = (struct ud_task){0};
}

UD_INLINE void ud_release_task(struct ud_task *task)
{
    if (task->input.layout || task->output.layout || task->slots || task->room)
        release(task);
}

static UD_INLINE int describe(const struct ud_side *side, MPI_Comm comm,
                              struct ud_elements *elements, struct ud_buffer *buffer)
{
    int error = ud_describe(side->count, side->type, comm, elements);
    if (error)
        return error;
    /* The buffer may be MPI_BOTTOM, with addresses in the type. */
    *buffer = (struct ud_buffer){(char *)((uintptr_t)side->buffer + (uintptr_t)elements->offset),
                                 elements->layout};
    return side->buffer == MPI_IN_PLACE || (!buffer->start && !buffer->layout && elements->size)
               ? MPI_ERR_BUFFER
               : MPI_SUCCESS;
}

static struct ud_buffer share(struct ud_buffer buffer, int64_t offset)
{
    ud_layout_retain((struct ud_layout *)buffer.layout);
    return (struct ud_buffer){(char *)((uintptr_t)buffer.start + (uintptr_t)offset), buffer.layout};
}

static bool is_predefined(MPI_Op op)
{
    const MPI_Op predefined[] = {MPI_OP_NULL, MPI_MAX,    MPI_MIN,    MPI_SUM,     MPI_PROD,
                                 MPI_LAND,    MPI_BAND,   MPI_LOR,    MPI_BOR,     MPI_LXOR,
                                 MPI_BXOR,    MPI_MINLOC, MPI_MAXLOC, MPI_REPLACE, MPI_NO_OP};
    for (size_t i = 0; i < sizeof predefined / sizeof(MPI_Op); i++)
        if (op == predefined[i])
            return true;
    return false;
}

/* A predefined operator without a kernel is on a type that the standard does not allow for it. The
 * MPI then has its own answer, which is mostly an error. */
static int find_operator(const struct ud_arguments *arguments, bool blocks, struct ud_task *task)
{
    if ((task->combine = ud_kernel_for(arguments->op, arguments->send.type)) ||
        (task->combine = ud_kernel_for_f90(arguments->op, arguments->send.type)))
        return MPI_SUCCESS;
    int commutes = 0;
    if (!blocks || is_predefined(arguments->op) || PMPI_Op_commutative(arguments->op, &commutes))
        return UD_PASS;
    task->ordered = !commutes;
    return MPI_SUCCESS;
}

static UD_INLINE int make_reduction(const struct ud_arguments *arguments, bool has_output,
                                    bool blocks, struct ud_task *task)
{
    bool in_place = has_output && arguments->send.buffer == MPI_IN_PLACE;
    struct ud_elements elements;
    int error = find_operator(arguments, blocks, task);
    if (error || (error = describe(in_place ? &arguments->receive : &arguments->send,
                                   arguments->comm, &elements, &task->input)))
        return error;
    task->size = elements.size;
    task->element = (uint32_t)ud_max(elements.element_size, 1);
    if (elements.element_size > UD_LARGEST_MESSAGE)
        return UD_PASS;
    if (!has_output)
        return MPI_SUCCESS;
    const void *output = arguments->receive.buffer;
    task->output = share((struct ud_buffer){(char *)output, elements.layout}, elements.offset);
    if (output == MPI_IN_PLACE || (!task->output.start && !elements.layout && elements.size))
        return MPI_ERR_BUFFER;
    /* The pool never shrinks, so a large copy has memory of its own. */
    bool needs_room =
        task->goes_on && task->input.start == task->output.start && task->size > UD_MAX_CHUNK;
    return needs_room && !(task->room = malloc(task->size)) ? MPI_ERR_NO_MEM : MPI_SUCCESS;
}

static UD_NOINLINE int describe_uneven(const struct ud_arguments *arguments, struct ud_side side,
                                       const struct ud_group *group, struct ud_task *task,
                                       struct ud_buffer *buffer, int64_t *own_offset)
{
    uint32_t ranks = group->size;
    assert(group->rank < ranks);
    if (!arguments->counts || !arguments->displacements)
        return MPI_ERR_ARG;
    for (uint32_t rank = 0; rank < ranks; rank++) {
        if (ud_count_at(arguments, rank) < 0)
            return MPI_ERR_COUNT;
        side.count =
            (MPI_Count)ud_max((uint64_t)side.count, (uint64_t)ud_count_at(arguments, rank));
    }
    struct ud_elements elements; /* what describes the largest part describes all */
    int error = describe(&side, arguments->comm, &elements, buffer);
    struct ud_slot *slots = error ? NULL : malloc(ranks * sizeof *slots);
    if (!(task->slots = slots))
        return error ? error : MPI_ERR_NO_MEM;
    for (uint32_t rank = 0; rank < ranks; rank++)
        slots[rank] =
            (struct ud_slot){ud_displacement_at(arguments, rank) * elements.extent,
                             (uint64_t)ud_count_at(arguments, rank) * elements.element_size};
    task->size = (uint64_t)ud_count_at(arguments, group->rank) * elements.element_size;
    *own_offset = ud_displacement_at(arguments, group->rank) * elements.extent;
    return MPI_SUCCESS;
}

/* The buffer that holds everybody's parts. Leaves the size of this rank's in the task. */
static UD_INLINE int describe_all(const struct ud_arguments *arguments, const struct ud_side *side,
                                  const struct ud_group *group, struct ud_task *task,
                                  struct ud_buffer *buffer, int64_t *own_offset)
{
    if (arguments->uneven)
        return describe_uneven(arguments, *side, group, task, buffer, own_offset);
    struct ud_elements elements;
    int error = describe(side, arguments->comm, &elements, buffer);
    if (error)
        return error;
    task->size = elements.size;
    task->stride = side->count * elements.extent;
    *own_offset = group->rank * task->stride;
    return MPI_SUCCESS;
}

/* A scatter is a gather with the sides changed round. */
static UD_INLINE int make_gather(const struct ud_arguments *arguments, const struct ud_group *group,
                                 bool holds_all, struct ud_task *task)
{
    bool scatters = arguments->operation == UD_SCATTER;
    const struct ud_side *own_side = scatters ? &arguments->receive : &arguments->send;
    struct ud_buffer *own = scatters ? &task->output : &task->input;
    struct ud_buffer *all = scatters ? &task->input : &task->output;
    int error = MPI_SUCCESS;
    int64_t own_offset = 0;
    if (holds_all &&
        (error = describe_all(arguments, scatters ? &arguments->send : &arguments->receive, group,
                              task, all, &own_offset)))
        return error;
    if (holds_all && own_side->buffer == MPI_IN_PLACE) {
        *own = share(*all, own_offset);
        return MPI_SUCCESS;
    }
    struct ud_elements elements;
    if ((error = describe(own_side, arguments->comm, &elements, own)))
        return error;
    if (holds_all && elements.size != task->size)
        return MPI_ERR_TRUNCATE;
    task->size = elements.size;
    return MPI_SUCCESS;
}

UD_INLINE int ud_make_task(const struct ud_arguments *arguments, const struct ud_group *group,
                           bool goes_on, bool blocks, struct ud_task *task)
{
    enum ud_operation operation = arguments->operation;
    bool rooted = ud_has_root(operation);
    *task = (struct ud_task){.operation = (uint8_t)operation,
                             .goes_on = goes_on,
                             .uneven = arguments->uneven,
                             .root = rooted ? (uint32_t)arguments->root : UD_NOBODY};
    bool is_at_centre = !rooted || task->root == group->rank;
    int error = operation == UD_BARRIER     ? MPI_SUCCESS
                : operation <= UD_ALLREDUCE ? make_reduction(arguments, is_at_centre, blocks, task)
                                            : make_gather(arguments, group, is_at_centre, task);
    if (!error && rooted && task->root >= group->size)
        error = MPI_ERR_ROOT;
    if (error)
        ud_release_task(task);
    return error;
}
