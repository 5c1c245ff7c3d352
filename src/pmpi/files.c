/* The calls on a file that can wait for another rank, under `undying run`: each gets the stall
 * limit. */
#include "src/pmpi/pass.h"

// NOLINTBEGIN(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
// clang-format off

static struct ud_party *party_of(MPI_File file)
{
    return ud_party_of_handle(UD_FILE_HANDLE, (uintptr_t)file);
}

#define GUARDED(name, parameters, arguments) \
    int MPI_File_##name parameters \
    { \
        UD_BEGIN_CALL(); \
        return UD_GUARDED(UD_FILE_WORK, party_of(file), PMPI_File_##name arguments); \
    }

#define STARTED(name, parameters, arguments) \
    int MPI_File_##name parameters \
    { \
        UD_BEGIN_CALL(); \
        int error = UD_GUARDED(UD_FILE_WORK, party_of(file), PMPI_File_##name arguments); \
        if (!error) \
            ud_watch(UD_REQUEST_HANDLE, (uintptr_t)*request, party_of(file), UD_COLLECTIVE_POSTING()); \
        return error; \
    }

#define HERE(Bytes, Count) MPI_File file, Bytes *buffer, Count count, MPI_Datatype type
#define THERE(Bytes, Count) \
    MPI_File file, MPI_Offset at, Bytes *buffer, Count count, MPI_Datatype type
#define DATA buffer, count, type

#define COUNTED(verb, Bytes, c, Count) \
    GUARDED(verb##_all##c, (HERE(Bytes, Count), MPI_Status *status), (file, DATA, status)) \
    GUARDED(verb##_ordered##c, (HERE(Bytes, Count), MPI_Status *status), (file, DATA, status)) \
    GUARDED(verb##_shared##c, (HERE(Bytes, Count), MPI_Status *status), (file, DATA, status)) \
    GUARDED(verb##_at_all##c, (THERE(Bytes, Count), MPI_Status *status), (file, at, DATA, status)) \
    GUARDED(verb##_all_begin##c, (HERE(Bytes, Count)), (file, DATA)) \
    GUARDED(verb##_ordered_begin##c, (HERE(Bytes, Count)), (file, DATA)) \
    GUARDED(verb##_at_all_begin##c, (THERE(Bytes, Count)), (file, at, DATA)) \
    STARTED(i##verb##_all##c, (HERE(Bytes, Count), MPI_Request *request), (file, DATA, request)) \
    STARTED(i##verb##_at_all##c, (THERE(Bytes, Count), MPI_Request *request), \
            (file, at, DATA, request))

#define END(name, Bytes) \
    GUARDED(name, (MPI_File file, Bytes *buffer, MPI_Status *status), (file, buffer, status))

#define ACCESSES(verb, Bytes) \
    COUNTED(verb, Bytes, , int) UD_SINCE_4_0(COUNTED(verb, Bytes, _c, MPI_Count)) \
    END(verb##_all_end, Bytes) END(verb##_at_all_end, Bytes) END(verb##_ordered_end, Bytes)

ACCESSES(read, void)
ACCESSES(write, const void)

GUARDED(set_size, (MPI_File file, MPI_Offset size), (file, size))
GUARDED(preallocate, (MPI_File file, MPI_Offset size), (file, size))
GUARDED(set_info, (MPI_File file, MPI_Info info), (file, info))
GUARDED(set_view, (MPI_File file, MPI_Offset at, MPI_Datatype element, MPI_Datatype pattern,
                   const char *representation, MPI_Info info),
        (file, at, element, pattern, representation, info))
GUARDED(set_atomicity, (MPI_File file, int flag), (file, flag))
GUARDED(sync, (MPI_File file), (file))
GUARDED(seek_shared, (MPI_File file, MPI_Offset offset, int whence), (file, offset, whence))

// clang-format on

/* A death is raised on the communicator: few programs check this call, whose own errors return. */
int MPI_File_open(MPI_Comm comm, const char *name, int mode, MPI_Info info, MPI_File *file)
{
    UD_BEGIN_CALL();
    int error = UD_AFTER_MEETING(UD_FILE_WORK, comm, PMPI_File_open(comm, name, mode, info, file));
    if (!error)
        ud_watch(UD_FILE_HANDLE, (uintptr_t)*file, ud_party_of(comm), UD_COLLECTIVE_POSTING());
    else if (file)
        *file = MPI_FILE_NULL;
    return error;
}

int MPI_File_close(MPI_File *file)
{
    UD_BEGIN_CALL();
    MPI_File before = file ? *file : MPI_FILE_NULL;
    uint32_t mark = ud_watch_mark();
    int error = UD_GUARDED(UD_FILE_WORK, party_of(before), PMPI_File_close(file));
    if (file && *file != before)
        ud_unwatch(UD_FILE_HANDLE, (uintptr_t)before, mark);
    return error;
}

// NOLINTEND(bugprone-macro-parentheses,readability-inconsistent-declaration-parameter-name)
