#include "src/pmpi/own_calls.h"

#include "src/pmpi/courtesy.h"
#include "src/pmpi/pass.h"

/* Open MPI makes a group's communicator with ordinary messages on the parent. If that is revoked
 * they would be discarded, and a receive from any source could take them. So there the parent is a
 * duplicate of the world that nothing else uses. */
static MPI_Comm private_world = MPI_COMM_NULL;

static int create_group(MPI_Comm comm, MPI_Group members, int tag, MPI_Comm *made)
{
    uint32_t deaths = ud_known_deaths();
    MPI_Comm parent = private_world == MPI_COMM_NULL ? comm : private_world;
    ud_set_courteous(true);
    int error = UD_GUARDED(UD_SHRINKING, ud_party_of_group(members),
                           PMPI_Comm_create_group(parent, members, tag, made));
    ud_set_courteous(false);
    if (!error)
        ud_note_mpi_works(deaths);
    return parent == comm ? error : ud_raise(comm, error);
}

static int pass(ud_mpi_collective *call, enum ud_form form, const struct ud_arguments *arguments,
                MPI_Info info, MPI_Request *request)
{
    MPI_Comm comm = arguments->comm;
    if (form == UD_BLOCKING)
        return UD_AFTER_MEETING(UD_BULK, comm, call(form, arguments, info, request));
    if (form == UD_NONBLOCKING)
        return UD_STARTED(comm, UD_EVERYONE, request, call(form, arguments, info, request));
    return UD_PASS_INIT(comm, request, call(form, arguments, info, request));
}

void ud_watch_own_calls(void)
{
    static const struct ud_own_calls watched = {pass,     create_group, MPI_Start,
                                                MPI_Wait, MPI_Test,     MPI_Request_free};
    ud_library.watched = &watched;
    if (ud_runtime()->rivals)
        ud_prepare_courtesy();
}

void ud_prepare_shrinking(void)
{
#ifdef OPEN_MPI
    PMPI_Comm_dup(MPI_COMM_WORLD, &private_world);
    PMPI_Comm_set_errhandler(private_world, MPI_ERRORS_RETURN);
#endif
}
