/* Six broadcasts a rank on a session's communicators. With an argument, MPI_Init is called too, and
 * three more go over the world. */
#include "tests/harness/rank.h"

#ifndef MPI_SESSION_NULL
int main(void)
{
    return 1; /* MPI 3.1 has no sessions, and the test is skipped */
}
#else
static void use(MPI_Comm comm)
{
    for (enum form form = BCAST; form <= PERSISTENT; form++) {
        int value = rank ? -1 : 5;
        CHECK(broadcast(form, &value, sizeof value, 0, comm) == MPI_SUCCESS && value == 5);
    }
}

int main(int argc, char **argv)
{
    MPI_Session session = MPI_SESSION_NULL;
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Comm split = MPI_COMM_NULL;
    bool has_world = argc > 1;
    if (has_world)
        MPI_Init(&argc, &argv);
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "undying.test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_free(&group);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_split(comm, 0, 0, &split);
    use(comm);
    use(split);
    if (has_world)
        use(MPI_COMM_WORLD);
    MPI_Comm_free(&split);
    MPI_Comm_free(&comm);
    MPI_Session_finalize(&session);
    if (has_world)
        MPI_Finalize();
    rank_finish();
    return 0;
}
#endif
