/* Finds a rank's place among the nodes, has its pattern write the steps, and seals the script. */
#include <stdlib.h>
#include <string.h>

#include "src/plan/writer.h"

/* The root leads its node, and any other node's first live rank leads that. */
static void find_parties(struct ud_writer *writer)
{
    const struct ud_roster *roster = writer->roster;
    const struct ud_groups *nodes = &roster->level[UD_NODE];
    uint32_t root = writer->outline.root == UD_NOBODY ? roster->rank_at[0] : writer->outline.root;
    uint32_t root_node = ud_group_of(nodes, roster->seat_of[root]);
    uint32_t own_node = ud_group_of(nodes, roster->seat_of[writer->rank]);
    uint32_t first = nodes->first[own_node];
    uint32_t leader = own_node == root_node ? root : roster->rank_at[first];
    writer->node_seat = first;
    writer->node_index = own_node;
    writer->node = (struct ud_cohort){.ranks = roster->rank_at + first,
                                      .size = nodes->first[own_node + 1] - first,
                                      .self = roster->seat_of[writer->rank] - first,
                                      .head = roster->seat_of[leader] - first,
                                      .head_rank = leader,
                                      .shares_memory = true};
    writer->leaders = (struct ud_cohort){.ranks = roster->rank_at,
                                         .seats = nodes->first,
                                         .size = nodes->count,
                                         .self = leader == writer->rank ? own_node : UD_NOBODY,
                                         .head = root_node,
                                         .head_rank = root};
}

static int by_process(const void *left, const void *right)
{
    uint32_t a = ((const struct ud_partner *)left)->process;
    uint32_t b = ((const struct ud_partner *)right)->process;
    return (a > b) - (a < b);
}

/* Returns how many different ones there are. */
static uint32_t copy_each_once(struct ud_partner *to, struct ud_partner *partners, size_t count)
{
    uint32_t different = 0;
    if (count)
        qsort(partners, count, sizeof *partners, by_process);
    for (size_t i = 0; i < count; i++)
        if (!i || partners[i].process != partners[i - 1].process)
            to[different++] = partners[i];
    return different;
}

static struct ud_script *seal(struct ud_writer *writer)
{
    size_t steps = writer->steps.count * sizeof(struct ud_step);
    size_t partners = (writer->readers.count + writer->writers.count) * sizeof(struct ud_partner);
    struct ud_script *script = malloc(sizeof *script + steps + partners);
    if (!script)
        return NULL;
    *script = (struct ud_script){.view = writer->roster->view,
                                 .outline = writer->outline,
                                 .work_first = writer->work_first,
                                 .work_count = writer->work_count,
                                 .step_count = (uint32_t)writer->steps.count};
    if (steps)
        memcpy(script->steps, writer->steps.items, steps);
    struct ud_partner *next = (struct ud_partner *)(script->steps + script->step_count);
    script->readers = next;
    next += script->reader_count =
        copy_each_once(next, writer->readers.items, writer->readers.count);
    script->writers = next;
    script->writer_count = copy_each_once(next, writer->writers.items, writer->writers.count);
    return script;
}

struct ud_script *ud_write_script(struct ud_outline outline, const struct ud_network *network,
                                  const struct ud_roster *roster, uint32_t rank)
{
    struct ud_writer writer = {outline, network, roster, rank, .broken = false};
    find_parties(&writer);
    (ud_is_reduction(outline.pattern) ? ud_write_reduction : ud_write_gather)(&writer);
    struct ud_script *script = writer.broken ? NULL : seal(&writer);
    free(writer.steps.items);
    free(writer.readers.items);
    free(writer.writers.items);
    return script;
}

const struct ud_partner *ud_find_reader(const struct ud_script *script, uint32_t process)
{
    return bsearch(&(struct ud_partner){.process = process}, script->readers, script->reader_count,
                   sizeof *script->readers, by_process);
}
