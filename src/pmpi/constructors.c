/* The constructors of communicators. Each gives a new intracommunicator its id. */
#include "src/binding/operations.h"
#include "src/pmpi/pass.h"

// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
// clang-format off

/* A rank discards messages only on revoked communicators that are in use, and their senders wait
 * for that. So under the watch a communicator is put into use as soon as it is made. */
static int watched(int error, const MPI_Comm *made)
{
    if (!error)
        ud_party_release(ud_party_of(*made));
    return error;
}

static int adopted(int error, const MPI_Comm *made)
{
    if (!error)
        ud_comm_adopt(*made);
    return watched(error, made);
}

/* Takes the key undying_on_death. */
static int informed(int error, const MPI_Comm *made, MPI_Info info)
{
    return error ? error : ud_comm_take_info(*made, info);
}

int MPI_Comm_set_info(MPI_Comm comm, MPI_Info info)
{
    UD_BEGIN_CALL();
    return informed(UD_GUARDED(UD_MESSAGES, ud_party_of(comm), PMPI_Comm_set_info(comm, info)),
                    &comm, info);
}

/* A call that has failed before it reached the MPI leaves no handle undefined. */
static void clear(MPI_Comm *made)
{
    if (made)
        *made = MPI_COMM_NULL;
}

static int or_null(int error, MPI_Comm *made)
{
    if (error)
        clear(made);
    return error;
}

/* A duplicate gets its id from the attribute's copy callback, which runs within even a nonblocking
 * call. Another attribute's callback may duplicate something else meanwhile. */
#define DUPLICATING(call) \
    __extension__({ \
        MPI_Comm outer = ud_expect_duplicate(comm); \
        int duplicate_error = (call); \
        ud_expect_duplicate(outer); \
        duplicate_error; \
    })

#define WRAPPER(name, parameters, call) \
    int MPI_##name parameters \
    { \
        UD_BEGIN_CALL(); \
        return or_null(call, made); \
    }
#define WRAPPER_WITH_INFO(name, parameters, call) \
    int MPI_##name parameters \
    { \
        UD_BEGIN_CALL(); \
        return informed(or_null(call, made), made, info); \
    }

#define MAKES(name, arguments) \
    UD_AFTER_MEETING(UD_MESSAGES, comm, adopted(PMPI_##name arguments, made))
#define COPIES(name, arguments) \
    UD_AFTER_MEETING(UD_MESSAGES, comm, watched(DUPLICATING(PMPI_##name arguments), made))
#define STARTS_COPY(name, arguments) \
    (clear(made), UD_STARTED(comm, UD_EVERYONE, request, DUPLICATING(PMPI_##name arguments)))

#define CONSTRUCTOR(name, parameters, arguments) WRAPPER(name, parameters, MAKES(name, arguments))

/* These wait for processes beyond the communicator too, and give intercommunicators. */
#define CONNECTOR(name, parameters, arguments) \
    WRAPPER(name, parameters, UD_AFTER_MEETING(UD_BULK, comm, PMPI_##name arguments))

WRAPPER(Comm_dup, (MPI_Comm comm, MPI_Comm *made), COPIES(Comm_dup, (comm, made)))
WRAPPER_WITH_INFO(Comm_dup_with_info, (MPI_Comm comm, MPI_Info info, MPI_Comm *made),
                  COPIES(Comm_dup_with_info, (comm, info, made)))
WRAPPER(Comm_idup, (MPI_Comm comm, MPI_Comm *made, MPI_Request *request),
        STARTS_COPY(Comm_idup, (comm, made, request)))

CONSTRUCTOR(Comm_create, (MPI_Comm comm, MPI_Group group, MPI_Comm *made), (comm, group, made))
CONSTRUCTOR(Comm_split, (MPI_Comm comm, int color, int key, MPI_Comm *made),
            (comm, color, key, made))
WRAPPER_WITH_INFO(Comm_split_type, (MPI_Comm comm, int type, int key, MPI_Info info, MPI_Comm *made),
                  MAKES(Comm_split_type, (comm, type, key, info, made)))
CONSTRUCTOR(Intercomm_merge, (MPI_Comm comm, int high, MPI_Comm *made), (comm, high, made))
CONSTRUCTOR(Cart_create, (MPI_Comm comm, int count, const int sizes[], const int periods[],
                          int reorder, MPI_Comm *made), (comm, count, sizes, periods, reorder, made))
CONSTRUCTOR(Cart_sub, (MPI_Comm comm, const int kept[], MPI_Comm *made), (comm, kept, made))
CONSTRUCTOR(Graph_create, (MPI_Comm comm, int count, const int ends[], const int edges[],
                           int reorder, MPI_Comm *made), (comm, count, ends, edges, reorder, made))
CONSTRUCTOR(Dist_graph_create,
            (MPI_Comm comm, int count, const int sources[], const int degrees[],
             const int targets[], const int weights[], MPI_Info info, int reorder, MPI_Comm *made),
            (comm, count, sources, degrees, targets, weights, info, reorder, made))
CONSTRUCTOR(Dist_graph_create_adjacent,
            (MPI_Comm comm, int ins, const int sources[], const int in_weights[], int outs,
             const int targets[], const int out_weights[], MPI_Info info, int reorder,
             MPI_Comm *made),
            (comm, ins, sources, in_weights, outs, targets, out_weights, info, reorder, made))

WRAPPER(Comm_create_group, (MPI_Comm comm, MPI_Group group, int tag, MPI_Comm *made),
        UD_UNLESS_REVOKED(comm, UD_GUARDED(UD_MESSAGES, ud_party_of_group(group),
                                           adopted(PMPI_Comm_create_group(comm, group, tag, made),
                                                   made))))

CONNECTOR(Intercomm_create, (MPI_Comm comm, int leader, MPI_Comm bridge, int remote_leader, int tag,
                             MPI_Comm *made), (comm, leader, bridge, remote_leader, tag, made))
CONNECTOR(Comm_accept, (const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *made),
          (port, info, root, comm, made))
CONNECTOR(Comm_connect, (const char *port, MPI_Info info, int root, MPI_Comm comm, MPI_Comm *made),
          (port, info, root, comm, made))
CONNECTOR(Comm_spawn, (const char *command, char *words[], int count, MPI_Info info, int root,
                       MPI_Comm comm, MPI_Comm *made, int errors[]),
          (command, words, count, info, root, comm, made, errors))
CONNECTOR(Comm_spawn_multiple,
          (int count, char *commands[], char **words[], const int counts[], const MPI_Info infos[],
           int root, MPI_Comm comm, MPI_Comm *made, int errors[]),
          (count, commands, words, counts, infos, root, comm, made, errors))

#ifdef MPI_SESSION_NULL
WRAPPER_WITH_INFO(Comm_idup_with_info,
                  (MPI_Comm comm, MPI_Info info, MPI_Comm *made, MPI_Request *request),
                  STARTS_COPY(Comm_idup_with_info, (comm, info, made, request)))
WRAPPER(Comm_create_from_group,
        (MPI_Group group, const char *tag, MPI_Info info, MPI_Errhandler handler, MPI_Comm *made),
        UD_GUARDED(UD_MESSAGES, ud_party_of_group(group),
                   PMPI_Comm_create_from_group(group, tag, info, handler, made)))
WRAPPER(Intercomm_create_from_groups,
        (MPI_Group group, int leader, MPI_Group remote, int remote_leader, const char *tag,
         MPI_Info info, MPI_Errhandler handler, MPI_Comm *made),
        UD_GUARDED(UD_MESSAGES, ud_party_of_group(group),
                   PMPI_Intercomm_create_from_groups(group, leader, remote, remote_leader, tag,
                                                     info, handler, made)))
#endif

// clang-format on
// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
