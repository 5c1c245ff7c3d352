/* Fortran's bindings of the ULFM calls that MPICH has none for, and of agreement, whose flag it
 * takes for a logical. Its other bindings call C, and so come to the interposer by themselves. */
#include "src/pmpi/ulfm.h"

#ifdef MPICH_VERSION

// NOLINTBEGIN(readability-non-const-parameter): a handle is its Fortran integer in MPICH

/* In mpi_f08 `error` is optional, and a handle's type holds just its integer. */
#define BINDING(name, f08_name, call, ...)                                                         \
    void undying_mpix_##name##_(const MPI_Fint *comm, __VA_ARGS__, MPI_Fint *error);               \
    void undying_mpix_##name##_(const MPI_Fint *comm, __VA_ARGS__, MPI_Fint *error)                \
    {                                                                                              \
        int result = call;                                                                         \
        if (error)                                                                                 \
            *error = result;                                                                       \
    }                                                                                              \
    __typeof__(undying_mpix_##name##_) undying_mpix_##f08_name##_f08_                              \
        __attribute__((alias("undying_mpix_" #name "_")));

BINDING(comm_is_revoked, comm_is_revoked, MPIX_Comm_is_revoked(*comm, flag), MPI_Fint *flag)
BINDING(comm_agree, comm_agree_bits, MPIX_Comm_agree(*comm, flag), MPI_Fint *flag)
BINDING(comm_iagree, comm_iagree, MPIX_Comm_iagree(*comm, flag, request), MPI_Fint *flag,
        MPI_Fint *request)
BINDING(comm_get_failed, comm_get_failed, MPIX_Comm_get_failed(*comm, group), MPI_Fint *group)
BINDING(comm_ack_failed, comm_ack_failed, MPIX_Comm_ack_failed(*comm, *wanted, acknowledged),
        const MPI_Fint *wanted, MPI_Fint *acknowledged)

// NOLINTEND(readability-non-const-parameter)

_Static_assert(MPIX_ERR_PROC_FAILED == 101 && MPIX_ERR_PROC_FAILED_PENDING == 102 &&
                   MPIX_ERR_REVOKED == 103,
               "as in mpif-ext.inc");

#endif
