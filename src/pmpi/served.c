/* The collectives that the library serves, in all their forms. */
#include "src/binding/operations.h"
#include "src/binding/stats.h"
#include "src/pmpi/pass.h"
#include "src/pmpi/tokens.h"

static UD_INLINE int serve(enum ud_form form, const struct ud_arguments *arguments, MPI_Info info,
                           MPI_Request *handle)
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

/* The body of a wrapper. `pass` is the expression that hands the call to the MPI. */
#define SERVE_OR_PASS(form, fields, info, request, pass)                                           \
    UD_BEGIN_CALL();                                                                               \
    const struct ud_arguments arguments = {UD_BARE fields};                                        \
    ud_time began = ud_stats_clock();                                                              \
    int result = serve(form, &arguments, info, request);                                           \
    bool passed = result == UD_PASS;                                                               \
    if (__builtin_expect(passed, 0))                                                               \
        result = (pass);                                                                           \
    if (began)                                                                                     \
        ud_count_call(&arguments, (form) == UD_PERSISTENT, passed, result, began);                 \
    return result

#define ONE_SHOT_FORMS(Name, Iname, parameters, names, fields)                                     \
    int MPI_##Name parameters                                                                      \
    {                                                                                              \
        SERVE_OR_PASS(UD_BLOCKING, fields, MPI_INFO_NULL, NULL,                                    \
                      UD_PASS_BLOCKING(Name, comm, UD_BARE names));                                \
    }                                                                                              \
                                                                                                   \
    int MPI_##Iname(UD_BARE parameters, MPI_Request *request)                                      \
    {                                                                                              \
        SERVE_OR_PASS(UD_NONBLOCKING, fields, MPI_INFO_NULL, request,                              \
                      UD_PASS_NONBLOCKING(Iname, comm, request, UD_BARE names, request));          \
    }

#define PERSISTENT_FORM(call, parameters, names, fields)                                           \
    int call(UD_BARE parameters, MPI_Info info, MPI_Request *request)                              \
    {                                                                                              \
        SERVE_OR_PASS(UD_PERSISTENT, fields, info, request,                                        \
                      UD_PASS_INIT(comm, request, P##call(UD_BARE names, info, request)));         \
    }

#define EXTENSION_FORM(call, ...)                                                                  \
    __typeof__(call) call __asm__(UD_WRAPPER_PREFIX #call);                                        \
    PERSISTENT_FORM(call, __VA_ARGS__)

#define FORMS(Name, Iname, name, ...)                                                              \
    ONE_SHOT_FORMS(Name, Iname, __VA_ARGS__)                                                       \
    UD_SINCE_ALMOST_4(PERSISTENT_FORM(MPI_##Name##_init, __VA_ARGS__))                             \
    UD_IF_INITS_ARE_EXTENSIONS(EXTENSION_FORM(MPIX_##Name##_init, __VA_ARGS__))

#define LARGE_COUNT_FORMS(Name, Iname, name, ...)                                                  \
    ONE_SHOT_FORMS(Name##_c, Iname##_c, __VA_ARGS__)                                               \
    PERSISTENT_FORM(MPI_##Name##_init_c, __VA_ARGS__)

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the MPIs' headers differ
UD_BARRIER_CALL(FORMS)
UD_COUNTED_CALLS(FORMS, int, int)
#if MPI_VERSION >= 4
UD_COUNTED_CALLS(LARGE_COUNT_FORMS, MPI_Count, MPI_Aint)
#endif
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
