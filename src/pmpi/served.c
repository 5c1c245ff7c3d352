/* The collectives that the library serves, in all their forms. */
#include "src/binding/operations.h"
#include "src/pmpi/pass.h"
#include "src/pmpi/tokens.h"

static inline __attribute__((always_inline)) int
serve(enum ud_form form, const struct ud_arguments *arguments, MPI_Info info, MPI_Request *handle)
{
    struct undying_request *request = NULL;
    if (ud_library.started && !ud_is_wanted(arguments->operation))
        return UD_PASS;
    int error = form == UD_BLOCKING || handle ? ud_serve(form, arguments, info, &request) : UD_PASS;
    if (error == UD_PASS)
        ud_count_passed();
    return form == UD_BLOCKING || error == UD_PASS
               ? error
               : ud_hand_out(error, request, arguments->comm, handle);
}

#define SERVE(form, fields, info, request)                                                         \
    (UD_BEGIN_CALL(), serve(form, &(struct ud_arguments){UD_BARE fields}, info, request))

#define ONE_SHOT_FORMS(Name, Iname, parameters, names, fields)                                     \
    int MPI_##Name parameters                                                                      \
    {                                                                                              \
        int error = SERVE(UD_BLOCKING, fields, MPI_INFO_NULL, NULL);                               \
        return __builtin_expect(error != UD_PASS, 1)                                               \
                   ? error                                                                         \
                   : UD_PASS_BLOCKING(Name, comm, UD_BARE names);                                  \
    }                                                                                              \
                                                                                                   \
    int MPI_##Iname(UD_BARE parameters, MPI_Request *request)                                      \
    {                                                                                              \
        int error = SERVE(UD_NONBLOCKING, fields, MPI_INFO_NULL, request);                         \
        return __builtin_expect(error != UD_PASS, 1)                                               \
                   ? error                                                                         \
                   : UD_PASS_NONBLOCKING(Iname, comm, request, UD_BARE names, request);            \
    }

#define PERSISTENT_FORM(Name, parameters, names, fields)                                           \
    int MPI_##Name(UD_BARE parameters, MPI_Info info, MPI_Request *request)                        \
    {                                                                                              \
        int error = SERVE(UD_PERSISTENT, fields, info, request);                                   \
        return error != UD_PASS                                                                    \
                   ? error                                                                         \
                   : UD_PASS_PERSISTENT(Name, comm, request, UD_BARE names, info, request);        \
    }

#define FORMS(Name, Iname, name, ...)                                                              \
    ONE_SHOT_FORMS(Name, Iname, __VA_ARGS__)                                                       \
    UD_SINCE_ALMOST_4(PERSISTENT_FORM(Name##_init, __VA_ARGS__))

#define LARGE_COUNT_FORMS(Name, Iname, name, ...)                                                  \
    ONE_SHOT_FORMS(Name##_c, Iname##_c, __VA_ARGS__) PERSISTENT_FORM(Name##_init_c, __VA_ARGS__)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the MPIs' headers differ
UD_BARRIER_CALL(FORMS)
UD_COUNTED_CALLS(FORMS, int, int)
#if MPI_VERSION >= 4
UD_COUNTED_CALLS(LARGE_COUNT_FORMS, MPI_Count, MPI_Aint)
#endif
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
