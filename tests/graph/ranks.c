/* Trees as graph communicators, both ways. */

#include "tests/harness/rank.h"

enum { SIZE = 100000, MAX_DEGREE = 16, UNTOUCHED = -7 };
static char buffer[SIZE];

static void check_broadcasts(undying_request *request, int root)
{
    for (uint64_t round = 1; round <= 3; round++) {
        fill(buffer, SIZE, rank == root ? round : 0);
        CHECK(!undying_start(request) && !undying_wait(request, MPI_STATUS_IGNORE));
        CHECK(holds(buffer, SIZE, argument("dead", 0) >> rank & 1 ? 0 : round));
    }
}

/* Returns the parent. Messages go down the graph in buffers of the fixed-degree layout. */
static int check_graph(undying_request request, int root, int *degree)
{
    MPI_Comm graph = MPI_COMM_NULL;
    int parent = 0;
    int children[MAX_DEGREE];
    int edges = 0;
    CHECK(!undying_request_graph(request, &graph, degree) && *degree < MAX_DEGREE);
    CHECK(!undying_graph_view(graph, *degree + 1, &parent, children) &&
          children[*degree] == MPI_PROC_NULL);
    CHECK((parent == MPI_PROC_NULL) == (rank == root));
    int received[2] = {UNTOUCHED, UNTOUCHED};
    MPI_Neighbor_alltoall(children, 1, MPI_INT, received, 1, MPI_INT, graph);
    CHECK(received[0] == (rank == root ? UNTOUCHED : rank) && received[1] == UNTOUCHED);
    MPI_Neighbor_allgather(&rank, 1, MPI_INT, received, 1, MPI_INT, graph);
    CHECK(received[0] == (rank == root ? UNTOUCHED : parent));
    for (int i = 0; i < *degree; i++)
        edges += children[i] != MPI_PROC_NULL;
    CHECK(!edges ||
          class_of(undying_graph_view(graph, edges - 1, &(int){0}, children)) == MPI_ERR_ARG);
    MPI_Allreduce(MPI_IN_PLACE, &edges, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK(edges == ranks - 1);

    undying_request along = UNDYING_REQUEST_NULL;
    CHECK(!undying_bcast_init_graph(buffer, SIZE, MPI_BYTE, root, graph, MPI_INFO_NULL, &along));
    check_broadcasts(&along, root);
    undying_request_free(&along);
    MPI_Comm_free(&graph);
    return parent;
}

static void exported(void)
{
    static const char *const trees[] = {"auto", "tree_binomial", "gossip"};
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    for (int root = 0; root < 3; root++) {
        MPI_Info info = MPI_INFO_NULL;
        undying_request request = UNDYING_REQUEST_NULL;
        int degree = 0;
        MPI_Info_create(&info);
        MPI_Info_set(info, "undying_dissemination", trees[root]);
        CHECK(!undying_bcast_init(buffer, SIZE, MPI_BYTE, root, MPI_COMM_WORLD, info, &request));
        int parent = check_graph(request, root, &degree);
        static const int binomial[] = {2, MPI_PROC_NULL, 1, 1, 2, 1}; /* of 6 ranks, from rank 1 */
        CHECK(root != 1 || (parent == binomial[rank] && degree == 3));
        undying_request_free(&request);
        MPI_Info_free(&info);
    }
}

static int rank_or_null(int other)
{
    return other >= 0 && other < ranks ? other : MPI_PROC_NULL;
}

static int init_binary(int root, int last_parent, undying_request *request)
{
    int neighbours[] = {rank ? (rank - 1) / 2 : MPI_PROC_NULL, rank_or_null(2 * rank + 1),
                        rank_or_null(2 * rank + 2)};
    if (rank == ranks - 1)
        neighbours[0] = last_parent;
    for (int i = 1; i < 3 && last_parent == MPI_PROC_NULL; i++)
        neighbours[i] = neighbours[i] == ranks - 1 ? MPI_PROC_NULL : neighbours[i];
    return class_of(undying_bcast_init_tree(buffer, SIZE, MPI_BYTE, root, MPI_COMM_WORLD, 3,
                                            neighbours, MPI_INFO_NULL, request));
}

static void given(void)
{
    undying_request request = UNDYING_REQUEST_NULL;
    int degree = 0;
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    CHECK(!init_binary(0, (ranks - 2) / 2, &request));
    if (!argument("dead", 0))
        CHECK(check_graph(request, 0, &degree) == (rank ? (rank - 1) / 2 : MPI_PROC_NULL) &&
              degree == 2);
    check_broadcasts(&request, 0);
    undying_request_free(&request);
    CHECK(!init_binary(4, (ranks - 2) / 2, &request));
    check_broadcasts(&request, 4);
    undying_request_free(&request);

    /* This takes the memory of the broadcast that was just freed. */
    CHECK(!undying_barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, &request));
    CHECK(undying_request_graph(request, &(MPI_Comm){MPI_COMM_NULL}, &degree) == MPI_ERR_REQUEST);
    undying_request_free(&request);

    CHECK(init_binary(0, 0, &request) == MPI_ERR_TOPOLOGY && request == UNDYING_REQUEST_NULL);
    CHECK(init_binary(0, MPI_PROC_NULL, &request) == MPI_ERR_TOPOLOGY);
    CHECK(init_binary(0, ranks, &request) == MPI_ERR_TOPOLOGY);
    CHECK(init_binary(ranks, (ranks - 2) / 2, &request) == MPI_ERR_ROOT);
    CHECK(class_of(undying_bcast_init_graph(buffer, 1, MPI_BYTE, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                                            &request)) == MPI_ERR_TOPOLOGY);

    MPI_Comm line = MPI_COMM_NULL; /* 0 - 1 - 2 - 3 - 4 - 5 */
    MPI_Graph_create(MPI_COMM_WORLD, 6, (int[]){1, 3, 5, 7, 9, 10},
                     (int[]){1, 0, 2, 1, 3, 2, 4, 3, 5, 4}, false, &line);
    CHECK(!undying_bcast_init_graph(buffer, SIZE, MPI_BYTE, 3, line, MPI_INFO_NULL, &request));
    check_broadcasts(&request, 3);
    undying_request_free(&request);
    MPI_Comm_free(&line);
}

int main(int argc, char **argv)
{
    return run_scenario(
        argc, argv,
        (const struct scenario[]){{"exported", exported}, {"given", given}, {NULL, NULL}});
}
