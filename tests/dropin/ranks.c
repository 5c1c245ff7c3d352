#include <stdlib.h>

#include "tests/dropin/scenarios.h"

MPI_Request begin(enum form form, void *buffer, int count, MPI_Datatype type, int root,
                  MPI_Comm comm)
{
    MPI_Request request = MPI_REQUEST_NULL;
    if (form == BCAST) {
        OK(MPI_Bcast(buffer, count, type, root, comm));
    } else if (form == IBCAST) {
        OK(MPI_Ibcast(buffer, count, type, root, comm, &request));
    } else {
        OK(MPI_Bcast_init(buffer, count, type, root, comm, MPI_INFO_NULL, &request));
        OK(MPI_Start(&request));
    }
    return request;
}

void end(MPI_Request request)
{
    OK(MPI_Wait(&request, MPI_STATUS_IGNORE));
    if (request != MPI_REQUEST_NULL)
        OK(MPI_Request_free(&request));
    CHECK(request == MPI_REQUEST_NULL);
}

void cast(enum form form, void *buffer, int count, MPI_Datatype type, int root, MPI_Comm comm)
{
    end(begin(form, buffer, count, type, root, comm));
}

void *payload(size_t size, uint64_t seed, bool is_root)
{
    void *bytes = malloc(size + 1);
    CHECK(bytes);
    fill(bytes, size, is_root ? seed : ~seed);
    return bytes;
}

void verify(void *bytes, size_t size, uint64_t seed)
{
    CHECK(holds(bytes, size, seed));
    free(bytes);
}

void exercise(MPI_Comm comm, size_t size)
{
    int own = 0;
    int members = 0;
    MPI_Comm_rank(comm, &own);
    MPI_Comm_size(comm, &members);
    for (enum form form = BCAST; form <= PERSISTENT; form++) {
        int root = (int)form % members;
        void *bytes = payload(size, size + form, own == root);
        cast(form, bytes, (int)size, MPI_BYTE, root, comm);
        verify(bytes, size, size + form);
    }
}

static void semantics(void)
{
    datatypes();
    requests();
    errors();
    progress();
    lifetimes();
    forks();
}

/* Nine broadcasts a rank. */
static void brief(void)
{
    MPI_Comm reversed = MPI_COMM_NULL;
    exercise(MPI_COMM_WORLD, 8);
    exercise(MPI_COMM_WORLD, (size_t)argument("size", 100000));
    MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, &reversed);
    exercise(reversed, 100);
    MPI_Comm_free(&reversed);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"semantics", semantics},
                                                {"brief", brief},
                                                {"no_handles", no_handles},
                                                {"huge", huge},
                                                {"churn", churn},
                                                {"hoard", hoard},
                                                {"intercommunicators", intercommunicators},
                                                {"threads", threads},
                                                {"signals", signals},
                                                {"differential", differential},
                                                {NULL, NULL}};
    return run_scenario(argc, argv, scenarios);
}
