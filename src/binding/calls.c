/* The C API's collectives. What the library does not serve becomes a call of the MPI's own. */
#include "src/binding/api.h"
#include "src/binding/operations.h"
#include "src/binding/stats.h"

/* The library may only lack its set-up, or the communicator its id. */
static int serve_first(enum ud_form form, const struct ud_arguments *arguments, MPI_Info info,
                       undying_request *request, bool *passed, ud_time *began)
{
    int error = ud_introduce(arguments->comm);
    *began =
        ud_stats_clock(); /* set-up is not this call's time, and may have turned the stats on */
    if (error || (error = ud_serve(form, arguments, info, request)) != UD_PASS)
        return error;
    *passed = true;
    return ud_pass_to_mpi(form, arguments, info, request);
}

static UD_INLINE int call(enum ud_form form, const struct ud_arguments *arguments, MPI_Info info,
                          undying_request *request)
{
    if (form != UD_BLOCKING && !request)
        return ud_raise(arguments->comm, MPI_ERR_ARG);
    ud_time began = ud_stats_clock();
    bool passed = false;
    int error = ud_serve(form, arguments, info, request);
    if (error == UD_PASS)
        error = serve_first(form, arguments, info, request, &passed, &began);
    if (began)
        ud_count_call(arguments, form == UD_PERSISTENT, passed, error, began);
    if (error && form != UD_BLOCKING)
        *request = UNDYING_REQUEST_NULL;
    return error;
}

#define FORMS(Name, Iname, name, parameters, names, fields)                                        \
    int undying_##name parameters                                                                  \
    {                                                                                              \
        UD_BEGIN_CALL();                                                                           \
        return call(UD_BLOCKING, &(struct ud_arguments){UD_BARE fields}, MPI_INFO_NULL, NULL);     \
    }                                                                                              \
                                                                                                   \
    int undying_i##name(UD_BARE parameters, undying_request *request)                              \
    {                                                                                              \
        UD_BEGIN_CALL();                                                                           \
        return call(UD_NONBLOCKING, &(struct ud_arguments){UD_BARE fields}, MPI_INFO_NULL,         \
                    request);                                                                      \
    }                                                                                              \
                                                                                                   \
    int undying_##name##_init(UD_BARE parameters, MPI_Info info, undying_request *request)         \
    {                                                                                              \
        UD_BEGIN_CALL();                                                                           \
        return call(UD_PERSISTENT, &(struct ud_arguments){UD_BARE fields}, info, request);         \
    }

UD_BARRIER_CALL(FORMS)
UD_COUNTED_CALLS(FORMS, MPI_Count, MPI_Aint)
