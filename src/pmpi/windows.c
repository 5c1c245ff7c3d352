/* One-sided calls under `undying run`. Any of them can wait for any member of the window, if only
 * for a lock that it holds, so each gets the stall limit. */
#include "src/pmpi/pass.h"

// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
// clang-format off

static struct ud_party *party_of(MPI_Win window)
{
    return ud_party_of_handle(UD_WINDOW_HANDLE, (uintptr_t)window);
}

#define CONSTRUCTOR(name, parameters, arguments) \
    int MPI_##name parameters \
    { \
        UD_BEGIN_CALL(); \
        int error = UD_AFTER_MEETING(UD_MESSAGES, comm, PMPI_##name arguments); \
        if (!error) \
            ud_watch(UD_WINDOW_HANDLE, (uintptr_t)*made, ud_party_of(comm), UD_COLLECTIVE_POSTING()); \
        else if (made) \
            *made = MPI_WIN_NULL; \
        return error; \
    }

#define GUARDED(name, parameters, arguments) \
    int MPI_##name parameters \
    { \
        UD_BEGIN_CALL(); \
        return UD_GUARDED(UD_BULK, party_of(window), PMPI_##name arguments); \
    }


/* An access, and its form with a request. */
#define ACCESS(name, started, parameters, arguments) \
    GUARDED(name, parameters, arguments) \
    int MPI_##started(UD_BARE parameters, MPI_Request *request) \
    { \
        UD_BEGIN_CALL(); \
        int error = UD_GUARDED(UD_BULK, party_of(window), PMPI_##started(UD_BARE arguments, request)); \
        if (!error) \
            ud_watch(UD_REQUEST_HANDLE, (uintptr_t)*request, party_of(window), \
                     (struct ud_posting){UD_OPAQUE, target, .bulky = true}); \
        return error; \
    }

#define ORIGIN(Bytes, Count) Bytes *origin, Count count, MPI_Datatype type
#define TARGET(Count) int target, MPI_Aint at, Count target_count, MPI_Datatype target_type
#define FROM origin, count, type
#define TO target, at, target_count, target_type

#define COUNTED(c, Count, Unit) \
    CONSTRUCTOR(Win_create##c, (void *base, MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, \
                                MPI_Win *made), (base, size, unit, info, comm, made)) \
    CONSTRUCTOR(Win_allocate##c, (MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, \
                                  void *base, MPI_Win *made), (size, unit, info, comm, base, made)) \
    CONSTRUCTOR(Win_allocate_shared##c, \
                (MPI_Aint size, Unit unit, MPI_Info info, MPI_Comm comm, void *base, MPI_Win *made), \
                (size, unit, info, comm, base, made)) \
    ACCESS(Put##c, Rput##c, (ORIGIN(const void, Count), TARGET(Count), MPI_Win window), \
           (FROM, TO, window)) \
    ACCESS(Get##c, Rget##c, (ORIGIN(void, Count), TARGET(Count), MPI_Win window), \
           (FROM, TO, window)) \
    ACCESS(Accumulate##c, Raccumulate##c, \
           (ORIGIN(const void, Count), TARGET(Count), MPI_Op op, MPI_Win window), \
           (FROM, TO, op, window)) \
    ACCESS(Get_accumulate##c, Rget_accumulate##c, \
           (ORIGIN(const void, Count), void *result, Count result_count, MPI_Datatype result_type, \
            TARGET(Count), MPI_Op op, MPI_Win window), \
           (FROM, result, result_count, result_type, TO, op, window))

COUNTED(, int, int)
UD_SINCE_4_0(COUNTED(_c, MPI_Count, MPI_Aint))

CONSTRUCTOR(Win_create_dynamic, (MPI_Info info, MPI_Comm comm, MPI_Win *made), (info, comm, made))
GUARDED(Fetch_and_op, (const void *origin, void *result, MPI_Datatype type, int target, MPI_Aint at,
                       MPI_Op op, MPI_Win window), (origin, result, type, target, at, op, window))
GUARDED(Compare_and_swap, (const void *origin, const void *expected, void *result,
                           MPI_Datatype type, int target, MPI_Aint at, MPI_Win window),
        (origin, expected, result, type, target, at, window))
GUARDED(Win_set_info, (MPI_Win window, MPI_Info info), (window, info))
GUARDED(Win_fence, (int claims, MPI_Win window), (claims, window))
GUARDED(Win_post, (MPI_Group group, int claims, MPI_Win window), (group, claims, window))
GUARDED(Win_start, (MPI_Group group, int claims, MPI_Win window), (group, claims, window))
GUARDED(Win_complete, (MPI_Win window), (window))
GUARDED(Win_wait, (MPI_Win window), (window))
GUARDED(Win_lock, (int kind, int target, int claims, MPI_Win window), (kind, target, claims, window))
GUARDED(Win_unlock, (int target, MPI_Win window), (target, window))
GUARDED(Win_lock_all, (int claims, MPI_Win window), (claims, window))
GUARDED(Win_unlock_all, (MPI_Win window), (window))
GUARDED(Win_flush, (int target, MPI_Win window), (target, window))
GUARDED(Win_flush_local, (int target, MPI_Win window), (target, window))
GUARDED(Win_flush_all, (MPI_Win window), (window))
GUARDED(Win_flush_local_all, (MPI_Win window), (window))

// clang-format on

/* A loop of these gets the stall limit as a whole. */
int MPI_Win_test(MPI_Win window, int *flag)
{
    UD_BEGIN_CALL();
    ud_catch_up_mpi();
    int error = PMPI_Win_test(window, flag);
    struct ud_watched *watched =
        ud_known_deaths() ? ud_watched(UD_WINDOW_HANDLE, (uintptr_t)window) : NULL;
    if (!watched || error)
        return error;
    if (*flag)
        watched->stalled = watched->last_look = 0;
    else if (ud_dead_peer(watched->party, UD_EVERYONE) != UD_NOBODY)
        ud_count_stall(watched);
    return error;
}

int MPI_Win_free(MPI_Win *window)
{
    UD_BEGIN_CALL();
    MPI_Win before = window ? *window : MPI_WIN_NULL;
    uint32_t mark = ud_watch_mark();
    int error = UD_GUARDED(UD_MESSAGES, party_of(before), PMPI_Win_free(window));
    if (!error)
        ud_unwatch(UD_WINDOW_HANDLE, (uintptr_t)before, mark);
    return error;
}

// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
