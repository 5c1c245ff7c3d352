#include <criterion/criterion.h>

#include "src/options/options.h"
#include "src/sim/support.h"

enum { MOST = 256 };

/* Every live rank's schedule, by process. */
struct whole {
    uint32_t size, root;
    uint32_t processes[MOST];
    struct ud_place places[MOST];
    bool dead[MOST];
    struct ud_wishes wishes;
    bool has_two_trees;
    struct ud_roster *roster;
    struct ud_schedule *of[MOST];
};

static void plan_all(struct whole *whole, uint32_t size_class)
{
    whole->roster = ud_roster_new(
        &(struct ud_members){whole->size, whole->processes, whole->places, whole->dead});
    struct ud_shape shape =
        ud_choose_shape(&whole->wishes, whole->size, ud_roster_nodes(whole->roster), size_class);
    whole->has_two_trees = shape.tree.kind == UD_TWO_TREES;
    for (uint32_t rank = 0; rank < whole->size; rank++)
        if (!whole->dead[whole->processes[rank]])
            whole->of[whole->processes[rank]] = ud_plan(&shape, whole->roster, whole->root, rank);
}

static void release(struct whole *whole)
{
    for (uint32_t process = 0; process < whole->size; process++)
        free(whole->of[process]);
    ud_roster_free(whole->roster);
}

static struct whole draw(uint64_t dice, int64_t dissemination)
{
    struct whole whole = {.size = 1 + ud_roll(&dice, MOST), .wishes = ud_default_settings().wishes};
    whole.root = ud_roll(&dice, whole.size);
    whole.wishes.dissemination = dissemination;
    whole.wishes.k = 1 + ud_roll(&dice, 4);
    whole.wishes.distance = ud_roll(&dice, 5);
    ud_shuffle(&dice, whole.processes, whole.size);
    uint32_t mortality = ud_roll(&dice, 3) * 20;
    uint32_t ways[UD_LEVELS] = {1 + ud_roll(&dice, 3), 1 + ud_roll(&dice, 20), 2, 1, 2};
    for (uint32_t process = 0; process < whole.size; process++) {
        whole.dead[process] = process != whole.processes[whole.root] && ud_chance(&dice, mortality);
        for (int level = 0; level < UD_LEVELS; level++)
            whole.places[process].domain[level] = ud_roll(&dice, ways[level]);
    }
    plan_all(&whole, ud_chance(&dice, 50) ? 0 : 20);
    return whole;
}

static uint32_t count_in(struct ud_peers peers, uint32_t process)
{
    uint32_t count = 0;
    for (uint32_t i = 0; i < peers.count; i++)
        count += peers.process[i] == process;
    return count;
}

static bool share(const struct whole *whole, uint32_t a, uint32_t b, int level)
{
    return !memcmp(&whole->places[a], &whole->places[b], (size_t)(level + 1) * sizeof(uint32_t));
}

/* Whether parents, and sources too, lead from `process` to the root. */
static bool leads_to_root(const struct whole *whole, uint32_t process)
{
    uint32_t fed = process;
    for (uint32_t steps = 0; steps < whole->size; steps++) {
        process = whole->of[process]->is_root ? process : whole->of[process]->parent;
        fed = whole->of[fed]->is_root ? fed : whole->of[fed]->source;
    }
    return process == whole->processes[whole->root] && fed == process;
}

static bool are_live_others(const struct whole *whole, uint32_t self, struct ud_peers peers)
{
    for (uint32_t i = 0; i < peers.count; i++)
        if (peers.process[i] == self || !whole->of[peers.process[i]])
            return false;
    return true;
}

static bool is_fed(const struct whole *whole, uint32_t process)
{
    const struct ud_schedule *source = whole->of[whole->of[process]->source];
    return count_in(source->sends, process) + count_in(source->orphans, process) == 1 ||
           (source->casts && share(whole, process, whole->of[process]->source, UD_NODE));
}

Test(plan, every_dissemination_spans_the_live_ranks)
{
    for (uint64_t seed = 0; seed < 40 * UD_GIVEN; seed++) {
        struct whole whole = draw(seed, (int64_t)(seed % UD_GIVEN));
        uint32_t live = 0;
        uint32_t children = 0;
        for (uint32_t process = 0; process < whole.size; process++) {
            const struct ud_schedule *own = whole.of[process];
            if (!own)
                continue;
            live++;
            children += own->children.count;
            cr_assert(leads_to_root(&whole, process), "seed %lu", seed);
            cr_assert(own->is_root || count_in(whole.of[own->parent]->children, process) == 1);
            cr_assert(own->is_root || own->gossip_rounds || is_fed(&whole, process));
            cr_assert(are_live_others(&whole, process, own->corrections) &&
                      are_live_others(&whole, process, own->donors));
        }
        cr_assert_eq(children, live - 1, "seed %lu", seed);
        release(&whole);
    }
}

Test(plan, auto_enters_each_domain_once_and_corrects_across_nodes)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        struct whole whole = draw(seed, UD_AUTO);
        bool sound = true;
        for (uint32_t a = 0; a < whole.size; a++) {
            /* Two trees take no account of switches, beyond the order of the nodes. */
            for (int level = whole.has_two_trees ? UD_NODE : UD_SWITCH;
                 whole.of[a] && level < UD_LEVELS; level++) {
                uint32_t entries = 0;
                for (uint32_t b = 0; b < whole.size; b++)
                    entries +=
                        whole.of[b] && share(&whole, a, b, level) &&
                        (whole.of[b]->is_root || !share(&whole, b, whole.of[b]->source, level));
                sound &= entries == 1;
            }
            for (uint32_t b = 0; whole.of[a] && b < whole.size; b++)
                if (count_in(whole.of[a]->corrections, b) || count_in(whole.of[a]->sends, b))
                    sound &= !share(&whole, a, b, UD_NODE);
        }
        cr_assert(sound, "seed %lu", seed);
        release(&whole);
    }
}

Test(plan, a_wide_node_has_one_write_a_leader_and_few_acknowledgements_a_rank)
{
    for (uint32_t per_cache = 8; per_cache <= 128; per_cache *= 16) {
        struct whole whole = {.size = 128, .root = 77, .wishes = ud_default_settings().wishes};
        for (uint32_t rank = 0; rank < whole.size; rank++) {
            uint32_t cache = rank / per_cache;
            whole.processes[rank] = rank;
            whole.places[rank] = (struct ud_place){{0, 0, cache / 8, cache / 2, cache}};
        }
        plan_all(&whole, 0);
        uint32_t writers = 0;
        for (uint32_t rank = 0; rank < whole.size; rank++) {
            cr_assert_leq(whole.of[rank]->children.count, 12);
            cr_assert_eq(whole.of[rank]->sends.count + whole.of[rank]->corrections.count, 0);
            writers += whole.of[rank]->casts;
        }
        cr_assert(whole.of[whole.root]->casts);
        cr_assert_eq(writers, whole.size / per_cache);
        release(&whole);
    }
}

Test(plan, size_is_logarithmic_in_the_ranks)
{
    enum { LOG = 20, DISTANCE = 8 };
    struct ud_roster *roster = ud_roster_new(&(struct ud_members){.size = 1 << LOG});
    struct ud_wishes wishes = ud_default_settings().wishes;
    wishes.distance = DISTANCE;
    for (wishes.dissemination = 0; wishes.dissemination < UD_GIVEN; wishes.dissemination++) {
        struct ud_shape shape = ud_choose_shape(&wishes, 1 << LOG, 1 << LOG, 0);
        for (uint32_t rank = 0; rank < 1 << LOG; rank = 3 * rank + 1) {
            struct ud_schedule *own = ud_plan(&shape, roster, 0, rank);
            cr_assert_leq(own->sends.count + own->corrections.count + own->orphans.count +
                              own->children.count + own->donors.count,
                          6 * LOG + DISTANCE);
            free(own);
        }
    }
    ud_roster_free(roster);
}

Test(plan, a_signature_names_the_setting_that_differs)
{
    struct ud_wishes ours = ud_default_settings().wishes;
    struct ud_wishes theirs = ours;
    theirs.distance = 5;
    uint16_t signature = ud_choose_shape(&ours, 9, 9, 0).signature;
    int64_t values[2];
    cr_assert_null(ud_signature_conflict(signature, signature, values));
    cr_assert_str_eq(
        ud_signature_conflict(signature, ud_choose_shape(&theirs, 9, 9, 0).signature, values),
        "distance");
    cr_assert(values[0] == 2 && values[1] == 5);
}

Test(plan, a_wish_for_a_chunk_size_leaves_the_tree_alone)
{
    struct ud_wishes wishes = ud_default_settings().wishes;
    struct ud_tree chosen = ud_choose_shape(&wishes, 500, 500, 17).tree;
    for (wishes.chunk = 16; wishes.chunk <= UD_MAX_CHUNK; wishes.chunk *= 2) {
        struct ud_tree tree = ud_choose_shape(&wishes, 500, 500, 17).tree;
        cr_assert(tree.kind == chosen.kind && tree.k == chosen.k && tree.gap == chosen.gap);
        cr_assert_eq(ud_choose_chunk(&wishes, 500, 1 << 17, 32768, 1 << 20), wishes.chunk);
    }
}

Test(plan, two_trees_reach_every_node_and_no_node_sends_more_than_once_the_payload)
{
    for (uint32_t size = 2; size <= MOST; size += 1 + size / 20) {
        struct ud_roster *roster = ud_roster_new(&(struct ud_members){.size = size});
        struct ud_shape shape = {.tree = {.kind = UD_TWO_TREES, .k = 1}};
        uint32_t root = size / 3;
        struct ud_schedule *of[MOST];
        for (uint32_t rank = 0; rank < size; rank++)
            of[rank] = ud_plan(&shape, roster, root, rank);
        bool sound = true;
        uint32_t edges = 0;
        for (uint32_t rank = 0; rank < size; rank++) {
            edges += of[rank]->sends.count + of[rank]->odd_sends.count;
            sound &= of[rank]->sends.count + of[rank]->odd_sends.count <= 2;
            for (ud_position chunk = 0; chunk < 2; chunk++) {
                uint32_t hops = 0;
                for (uint32_t at = rank; at != root && hops <= size; hops++) {
                    uint32_t source = ud_source_of(of[at], chunk);
                    sound &= count_in(*ud_sends_of(of[source], chunk), at) == 1;
                    at = source;
                }
                sound &= hops < 32 && UINT64_C(1) << hops < 2 * size;
            }
        }
        cr_assert(sound && edges == 2 * (size - 1), "%u nodes", size);
        for (uint32_t rank = 0; rank < size; rank++)
            free(of[rank]);
        ud_roster_free(roster);
    }
}
