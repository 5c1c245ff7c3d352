/* Which pattern an operation follows, and how finely it is sliced. */
#include "src/plan/rounds.h"
#include "src/plan/script.h"

enum {
    /* Between cores, a message of this size fits the first-level cache and hides its own latency.
     */
    NODE_MESSAGE = 32 * 1024,
    NODE_SLICE = 16 * NODE_MESSAGE,        /* more would not fit the memory that mates can read */
    LINK_MESSAGE = UD_LARGEST_MESSAGE / 4, /* the least that hides a network's overhead */
    /* Shares grow when a node dies. This one is well below a power of two, so that a rerun's
     * messages fit the blocks that the first run has used, and need no fresh pages. */
    LINK_SHARE = LINK_MESSAGE * 3 / 2,
    /* From here on, splitting saves more in bytes than it costs in messages. */
    NODE_SPLIT = 8 * 1024,
    LINK_SPLIT = 32 * 1024,
    LARGEST_SLICE = 4 * UD_LARGEST_MESSAGE, /* of a reduction, in which many ranks have a share */
    ALL_SLICES = UD_MOST_UNDER_WAY / UD_DEPTH / 2, /* of a gather: one slice of every part */
    ALL_SMALL_PARTS = UD_MOST_UNDER_WAY / 64,
    LONGEST_RING = 16,
    MANY_NODES = 64,
    FEW_RANKS = 11,
    LEAST_DIRECT_SLICE = 4096,
    /* Cut at whole elements, a share may come out one element too long. A message has this room. */
    SLACK = UD_MAX_CHUNK - UD_LARGEST_MESSAGE,
    RELAYED_PART = 2048, /* a larger one goes straight to its place, not through other ranks */
};

static uint64_t clamp(uint64_t value, uint64_t low, uint64_t high)
{
    return ud_min(ud_max(value, low), high);
}

static uint8_t size_class_of(uint64_t bytes)
{
    return bytes <= 1 ? 0 : (uint8_t)(64 - __builtin_clzll(bytes - 1));
}

/* A slice takes a message for each round, however small the shares in the last rounds are. So many
 * nodes need larger slices to keep their links busy, and so does a ring. */
static uint64_t scale_of(const struct ud_problem *problem)
{
    return problem->nodes > MANY_NODES || problem->nodes <= LONGEST_RING ? 2 : 1;
}

/* Whether a rank can keep the result and its messages until the next operation shows that all have
 * them. That costs a copy, where a commit costs a trip. Of two ranks, neither needs the copy. */
static bool can_keep(const struct ud_problem *problem, uint64_t slice)
{
    uint64_t limit = problem->nodes > 1    ? UD_LARGEST_MESSAGE
                     : problem->ranks == 2 ? 2 * NODE_MESSAGE
                                           : NODE_SPLIT;
    return (problem->ranks == 2 ? problem->largest : problem->total) <= limit &&
           problem->largest <= UD_DEPTH * slice;
}

/* Transfers to several peers share a link unevenly, and leave it idle when the quick ones have
 * ended. In a ring a node sends to one peer only, and with enough slices under way its many rounds
 * cost no time. */
static bool suits_ring(const struct ud_problem *problem, uint64_t slice)
{
    enum { LEAST_SLICES = 4 };
    _Static_assert((int)LONGEST_RING <= (int)UD_MOST_PASSES, "a ring has a round for each node");
    return problem->nodes > 2 && problem->nodes <= LONGEST_RING &&
           problem->largest >= LEAST_SLICES * ud_max(slice, LINK_MESSAGE);
}

static struct ud_course reduction(const struct ud_problem *problem)
{
    bool rooted = problem->operation == UD_REDUCE;
    uint64_t size = problem->largest;
    bool splits = problem->ranks > 2 && !problem->ordered &&
                  size > (problem->nodes > 1 || rooted ? LINK_SPLIT : NODE_SPLIT);
    uint64_t slice = size;
    if (splits || size > NODE_MESSAGE) {
        bool is_fine = problem->element <= SLACK;
        uint64_t most = splits && is_fine ? LARGEST_SLICE * scale_of(problem) : UD_LARGEST_MESSAGE;
        uint64_t sharers = !splits ? 1 : problem->nodes > 1 ? problem->nodes : problem->ranks;
        slice = problem->nodes > 1 ? clamp(size / 4, LINK_MESSAGE * sharers,
                                           ud_max(LINK_SHARE * sharers, UD_LARGEST_MESSAGE))
                                   : ud_min(NODE_MESSAGE * sharers, NODE_SLICE);
        slice = ud_min(slice, most);
        slice = ud_max(ud_min(slice, size) / problem->element, 1) * problem->element;
    }
    uint64_t with_slack = splits ? slice * UD_MAX_CHUNK / UD_LARGEST_MESSAGE : slice;
    return (struct ud_course){.pattern = (uint8_t)((rooted ? UD_COLLECT : UD_EXCHANGE) + splits),
                              .size_class =
                                  slice > UD_SMALL_PAYLOAD ? size_class_of(with_slack) : 0,
                              .committed = rooted ? size > UD_SMALL_PART || problem->by_caller
                                                  : !can_keep(problem, slice),
                              .in_ring = splits && suits_ring(problem, slice),
                              .slice = (uint32_t)slice};
}

static uint32_t slice_of_each(const struct ud_problem *problem, uint32_t least)
{
    uint32_t most = problem->nodes > 1 ? UD_LARGEST_MESSAGE / 2 : NODE_MESSAGE;
    uint64_t all = problem->nodes > 1 ? ALL_SLICES * scale_of(problem) : NODE_SLICE;
    return problem->ranks <= all / most ? most : (uint32_t)ud_max(all / problem->ranks, least);
}

static struct ud_course allgather(const struct ud_problem *problem)
{
    uint32_t slice = (uint32_t)ud_min(slice_of_each(problem, 64), problem->largest);
    return (struct ud_course){UD_CIRCULATE, size_class_of(slice), !can_keep(problem, slice),
                              suits_ring(problem, slice), .slice = slice};
}

/* Every rank's cell travels, full or not, so a cell is no larger than what costs as much as a
 * header. Among few ranks the root is as quick with one message from each. */
uint32_t ud_relayed_below(uint32_t ranks, uint32_t nodes, uint8_t miniature)
{
    if (nodes < 2 || ranks <= (miniature ? 3 : FEW_RANKS))
        return 0;
    uint32_t room = slice_of_each(&(struct ud_problem){.ranks = ranks, .nodes = nodes}, 64);
    return 1 +
           (miniature ? 2 * (uint32_t)sizeof(uint64_t) : (uint32_t)ud_min(room, UD_SMALL_PAYLOAD));
}

/* The root keeps in step with all ranks, and waits for the slowest every few slices. So among
 * several mates, slices are as large as the memory that they can read allows. */
static uint32_t direct_slice(const struct ud_problem *problem)
{
    if (problem->nodes > 1 || problem->ranks <= 2)
        return slice_of_each(problem, LEAST_DIRECT_SLICE);
    uint32_t slice = LEAST_DIRECT_SLICE; /* that memory is cut into powers of two */
    while (slice < 4 * NODE_MESSAGE && slice * problem->ranks <= NODE_SLICE)
        slice *= 2;
    return slice;
}

/* Only the root knows the sizes of uneven parts, so they cannot enter into the choice. */
static struct ud_course gather_or_scatter(const struct ud_problem *problem)
{
    bool gathers = problem->operation == UD_GATHER;
    if (problem->in_cells ||
        (!problem->uneven && problem->nodes > 1 && problem->ranks > 3 &&
         problem->largest <= RELAYED_PART && problem->largest <= slice_of_each(problem, 64)))
        return (struct ud_course){gathers ? UD_TREE_GATHER : UD_TREE_SCATTER,
                                  size_class_of(problem->largest),
                                  .slice = (uint32_t)problem->largest};
    return (struct ud_course){
        gathers ? UD_DIRECT_GATHER : UD_DIRECT_SCATTER, .slice = direct_slice(problem),
        .relayed_below = problem->uneven
                             ? ud_relayed_below(problem->ranks, problem->nodes, problem->miniature)
                             : 0};
}

/* A rank that leaves a gather before its part is taken may get dozens of gathers ahead. Its mates'
 * parts wait in their own stores meanwhile, but the root has to hold those from other nodes. */
static uint64_t small_part(const struct ud_problem *problem)
{
    if (problem->operation == UD_SCATTER) /* and its root keeps a part for each rank */
        return ud_min(slice_of_each(problem, LEAST_DIRECT_SLICE), UD_SMALL_PART);
    return problem->operation == UD_GATHER && problem->nodes > 1
               ? ud_min(ALL_SMALL_PARTS / problem->ranks, UD_SMALL_PART)
               : UD_SMALL_PART;
}

struct ud_course ud_choose_course(struct ud_problem problem)
{
    problem.element <<= problem.miniature;
    problem.largest <<= problem.miniature;
    problem.total <<= problem.miniature;
    struct ud_course course = problem.operation <= UD_ALLREDUCE   ? reduction(&problem)
                              : problem.operation == UD_ALLGATHER ? allgather(&problem)
                                                                  : gather_or_scatter(&problem);
    course.small_part = (uint32_t)ud_min(small_part(&problem), course.slice) >> problem.miniature;
    course.slice >>= problem.miniature;
    return course;
}
