/* Trees as graph communicators, both ways. */
#include <stdlib.h>

#include "src/binding/api.h"

/* Some MPIs declare the weights as arrays, and MPI_UNWEIGHTED is none. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wstringop-overread"
#pragma GCC diagnostic ignored "-Wstringop-overflow"
#endif

static bool all_hold(MPI_Comm comm, bool own)
{
    int vote = own;
    return !PMPI_Allreduce(MPI_IN_PLACE, &vote, 1, MPI_INT, MPI_MIN, comm) && vote && own;
}

static int planned_parent(const struct undying_request *request)
{
    const struct ud_group *group = request->comm->group;
    int parent = MPI_PROC_NULL;
    ud_enter();
    for (uint32_t rank = 0; request->channel && rank < group->size; rank++)
        if (ud_member(group, rank) == request->channel->stream.schedule->source)
            parent = (int)rank;
    ud_leave();
    return parent;
}

/* The graph holds real neighbours only, since Open MPI crashes on MPI_PROC_NULL. Those come first
 * in the fixed-degree view, so the buffers' layouts are the same. */
int undying_request_graph(undying_request request, MPI_Comm *graph, int *degree)
{
    UD_BEGIN_CALL();
    bool is_broadcast = request && request->comm && !request->lane;
    MPI_Comm comm = is_broadcast && request->persistent && request->transfer.size
                        ? ud_handle_of(request->comm)
                        : MPI_COMM_NULL;
    if (comm == UD_FREED_NONFATAL)
        return MPI_ERR_REQUEST;
    if (comm == MPI_COMM_NULL || !graph || !degree)
        return ud_raise(comm, comm == MPI_COMM_NULL ? MPI_ERR_REQUEST : MPI_ERR_ARG);
    const struct ud_group *group = request->comm->group;
    int parent = planned_parent(request);
    int *ranks = malloc(group->size * sizeof *ranks);
    if (!all_hold(comm, ranks)) {
        free(ranks);
        return ud_raise(comm, MPI_ERR_NO_MEM);
    }
    PMPI_Allgather(&parent, 1, MPI_INT, ranks, 1, MPI_INT, comm);
    int children = 0;
    for (uint32_t rank = 0; rank < group->size; rank++)
        if (ranks[rank] == (int)group->rank)
            ranks[children++] = (int)rank;
    PMPI_Allreduce(&children, degree, 1, MPI_INT, MPI_MAX, comm);
    int error = PMPI_Dist_graph_create_adjacent(comm, parent != MPI_PROC_NULL, &parent,
                                                MPI_UNWEIGHTED, children, ranks, MPI_UNWEIGHTED,
                                                MPI_INFO_NULL, false, graph);
    free(ranks);
    if (!error)
        ud_comm_adopt(*graph);
    return error;
}

int undying_graph_view(MPI_Comm graph, int degree, int *parent, int children[])
{
    UD_BEGIN_CALL();
    int ins = 0;
    int outs = 0;
    int error = PMPI_Dist_graph_neighbors_count(graph, &ins, &outs, &(int){0});
    if (error)
        return error;
    if (ins > 1 || outs > degree || !parent || (degree && !children))
        return ud_raise(graph, MPI_ERR_ARG);
    *parent = MPI_PROC_NULL;
    for (int i = 0; i < degree; i++)
        children[i] = MPI_PROC_NULL;
    return PMPI_Dist_graph_neighbors(graph, ins, parent, MPI_UNWEIGHTED, outs,
                                     children ? children : parent, MPI_UNWEIGHTED);
}

/* Every rank's neighbours: rank r lists neighbours[starts[r]] and the degrees[r] - 1 after it. */
struct lists {
    int size;
    int *degrees, *starts, *neighbours;
};

/* Makes `rank` the root of its tree, by turning the path above it round. */
static void reroot(uint32_t *parents, uint32_t rank)
{
    uint32_t below = UD_NOBODY;
    while (rank != UD_NOBODY) {
        uint32_t above = parents[rank];
        parents[rank] = below;
        below = rank;
        rank = above;
    }
}

/* Union-find, in which a set's leader holds minus its size. */
static int leader_of(const int *sets, int rank)
{
    while (sets[rank] >= 0)
        rank = sets[rank];
    return rank;
}

/* Joins two trees by an edge, turning the smaller one round. False if they are the same. */
static bool join(uint32_t *parents, int *sets, int a, int b)
{
    int leaders[2] = {leader_of(sets, a), leader_of(sets, b)};
    if (leaders[0] == leaders[1])
        return parents[a] == (uint32_t)b || parents[b] == (uint32_t)a || a == b;
    bool small = sets[leaders[1]] > sets[leaders[0]];
    reroot(parents, (uint32_t)(small ? b : a));
    parents[small ? b : a] = (uint32_t)(small ? a : b);
    sets[leaders[!small]] += sets[leaders[small]];
    sets[leaders[small]] = leaders[!small];
    return true;
}

/* NULL, or what is wrong with the rank that is at fault. */
static const char *grow_tree(const struct lists *lists, int root, uint32_t *parents, int *sets,
                             int *culprit)
{
    for (int rank = 0; rank < lists->size; rank++) {
        parents[rank] = UD_NOBODY;
        sets[rank] = -1;
    }
    for (*culprit = 0; *culprit < lists->size; ++*culprit) {
        for (int i = 0; i < lists->degrees[*culprit]; i++) {
            int other = lists->neighbours[lists->starts[*culprit] + i];
            if (other != MPI_PROC_NULL && (other < 0 || other >= lists->size))
                return "lists a neighbour that is not in the communicator";
            if (other != MPI_PROC_NULL && !join(parents, sets, *culprit, other))
                return "is in a cycle";
        }
    }
    for (*culprit = 0; *culprit < lists->size; ++*culprit)
        if (leader_of(sets, *culprit) != leader_of(sets, root))
            return "cannot be reached from the root";
    reroot(parents, (uint32_t)root);
    return NULL;
}

/* Collective. Returns an error class, the same on all ranks. */
static int gather_tree(MPI_Comm comm, int root, int degree, const int neighbours[],
                       uint32_t *parents)
{
    struct lists lists = {0};
    PMPI_Comm_size(comm, &lists.size);
    int *numbers = calloc(3 * (size_t)lists.size, sizeof *numbers);
    int error = all_hold(comm, numbers && parents) ? MPI_SUCCESS : MPI_ERR_NO_MEM;
    if (!error) {
        lists.degrees = numbers;
        lists.starts = numbers + lists.size;
        PMPI_Allgather(&degree, 1, MPI_INT, lists.degrees, 1, MPI_INT, comm);
        int total = 0;
        for (int rank = 0; rank < lists.size && !error; rank++) {
            lists.starts[rank] = total;
            if (lists.degrees[rank] < 0 ||
                __builtin_add_overflow(total, lists.degrees[rank], &total))
                error = MPI_ERR_ARG;
        }
        lists.neighbours = error ? NULL : calloc((size_t)total + 1, sizeof(int));
        if (!error && !all_hold(comm, lists.neighbours))
            error = MPI_ERR_NO_MEM;
    }
    if (!error && (root < 0 || root >= lists.size))
        error = MPI_ERR_ROOT;
    if (!error) {
        PMPI_Allgatherv(neighbours, degree, MPI_INT, lists.neighbours, lists.degrees, lists.starts,
                        MPI_INT, comm);
        int culprit = 0;
        int rank = 0;
        const char *fault = grow_tree(&lists, root, parents, lists.starts + lists.size, &culprit);
        if (fault && !PMPI_Comm_rank(comm, &rank) && rank == root)
            ud_say("the given graph is not a tree: rank %d %s", culprit, fault);
        error = fault ? MPI_ERR_TOPOLOGY : MPI_SUCCESS;
    }
    free(lists.neighbours);
    free(numbers);
    return error;
}

int undying_bcast_init_tree(void *buffer, MPI_Count count, MPI_Datatype type, int root,
                            MPI_Comm comm, int degree, const int neighbours[], MPI_Info info,
                            undying_request *request)
{
    UD_BEGIN_CALL();
    int size = 0;
    int inter = 0;
    int error = request ? ud_introduce(comm) : ud_raise(comm, MPI_ERR_ARG);
    if (error)
        return error;
    *request = UNDYING_REQUEST_NULL;
    PMPI_Comm_size(comm, &size);
    PMPI_Comm_test_inter(comm, &inter);
    uint32_t *parents = malloc((size_t)size * sizeof *parents);
    error = inter
                ? MPI_ERR_COMM
                : gather_tree(comm, root, degree && !neighbours ? -1 : degree, neighbours, parents);
    if (error) {
        free(parents);
        return ud_raise(comm, error);
    }
    error =
        ud_bcast_init(&(struct ud_call){buffer, count, type, root, comm}, info, parents, request);
    return error == UD_PASS ? undying_bcast_init(buffer, count, type, root, comm, info, request)
                            : error;
}

int undying_bcast_init_graph(void *buffer, MPI_Count count, MPI_Datatype type, int root,
                             MPI_Comm graph, MPI_Info info, undying_request *request)
{
    UD_BEGIN_CALL();
    int kind = MPI_UNDEFINED;
    int rank = 0;
    int ins = 0;
    int outs = 0;
    int error = PMPI_Topo_test(graph, &kind);
    if (error || (kind != MPI_GRAPH && kind != MPI_DIST_GRAPH))
        return error ? error : ud_raise(graph, MPI_ERR_TOPOLOGY);
    PMPI_Comm_rank(graph, &rank);
    if (kind == MPI_GRAPH)
        PMPI_Graph_neighbors_count(graph, rank, &ins);
    else
        PMPI_Dist_graph_neighbors_count(graph, &ins, &outs, &(int){0});
    int degree = ins + outs;
    int *neighbours = calloc(2 * (size_t)degree + 1, sizeof *neighbours); /* then their weights */
    if (neighbours && kind == MPI_GRAPH)
        PMPI_Graph_neighbors(graph, rank, ins, neighbours);
    else if (neighbours)
        PMPI_Dist_graph_neighbors(graph, ins, neighbours, neighbours + degree, outs,
                                  neighbours + ins, neighbours + degree + ins);
    error = undying_bcast_init_tree(buffer, count, type, root, graph, degree, neighbours, info,
                                    request);
    free(neighbours);
    return error;
}
