/* MPI 3.1 has no persistent collectives. So where the C API passes one to such an MPI, each start
 * makes the nonblocking call. */
#include <stdlib.h>

#include "src/binding/api.h"

/* The type of a side that does not count on this rank may be anything, and must not be touched. */
static void find_significant_types(const struct ud_arguments *arguments, bool *send, bool *receive)
{
    int inter = 0;
    int rank = 0;
    PMPI_Comm_test_inter(arguments->comm, &inter);
    PMPI_Comm_rank(arguments->comm, &rank);
    enum ud_operation operation = arguments->operation;
    bool is_root = arguments->root == (inter ? MPI_ROOT : rank);
    bool has_part = arguments->root >= 0;
    *send = operation != UD_BARRIER && arguments->root != MPI_PROC_NULL;
    *receive = *send && operation != UD_BCAST;
    if (operation == UD_GATHER || operation == UD_SCATTER) {
        *send = operation == UD_GATHER ? has_part : is_root;
        *receive = operation == UD_GATHER ? is_root : has_part;
    }
    if (operation >= UD_ALLGATHER) {
        *send &= arguments->send.buffer != MPI_IN_PLACE;
        *receive &= arguments->receive.buffer != MPI_IN_PLACE;
    }
}

static bool is_derived(MPI_Datatype type)
{
    int unused = 0;
    int combiner = MPI_COMBINER_NAMED;
    if (type != MPI_DATATYPE_NULL)
        PMPI_Type_get_envelope(type, &unused, &unused, &unused, &combiner);
    return combiner != MPI_COMBINER_NAMED && combiner != MPI_COMBINER_F90_INTEGER &&
           combiner != MPI_COMBINER_F90_REAL && combiner != MPI_COMBINER_F90_COMPLEX;
}

/* The program may free a derived type once the request is made. A predefined one is not duplicated,
 * since the predefined operators would refuse its duplicate. */
static int keep_type(MPI_Datatype *type, bool is_significant)
{
    MPI_Datatype given = is_significant ? *type : MPI_DATATYPE_NULL;
    bool derived = is_derived(given);
    *type = derived ? MPI_DATATYPE_NULL : given;
    return derived ? PMPI_Type_dup(given, type) : MPI_SUCCESS;
}

int ud_keep_arguments(const struct ud_arguments *arguments, struct ud_arguments **made)
{
    /* On a communicator of its own, the request matches whatever the order of the starts. */
    MPI_Comm comm = MPI_COMM_NULL;
    int error = PMPI_Comm_dup(arguments->comm, &comm);
    if (error)
        return error;
    struct ud_arguments *kept = malloc(sizeof *kept);
    if (!kept) {
        PMPI_Comm_free(&comm);
        return ud_raise(arguments->comm, MPI_ERR_NO_MEM);
    }
    *kept = *arguments;
    kept->comm = comm;
    bool send = false;
    bool receive = false;
    find_significant_types(arguments, &send, &receive);
    error = keep_type(&kept->send.type, send);
    int second_error = keep_type(&kept->receive.type, receive);
    if (error || second_error) {
        ud_drop_arguments(kept);
        return error ? error : second_error;
    }
    *made = kept;
    return MPI_SUCCESS;
}

void ud_drop_arguments(struct ud_arguments *kept)
{
    if (is_derived(kept->send.type))
        PMPI_Type_free(&kept->send.type);
    if (is_derived(kept->receive.type))
        PMPI_Type_free(&kept->receive.type);
    PMPI_Comm_free(&kept->comm);
    free(kept);
}
