/* No MPI call lists a communicator's attributes, so every way of setting one notes its key. */
#include "src/pmpi/attributes.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>

#include "src/pmpi/wrappers.h"

/* Each key once, the latest first. */
static struct self_key {
    int key;
    struct self_key *earlier;
} * self_keys;
static pthread_mutex_t noting = PTHREAD_MUTEX_INITIALIZER;

/* Passes on the `error` of the call that has set the attribute. */
static int note(int error, MPI_Comm comm, int key)
{
    if (error || comm != MPI_COMM_SELF)
        return error;
    pthread_mutex_lock(&noting);
    struct self_key **place = &self_keys;
    while (*place && (*place)->key != key)
        place = &(*place)->earlier;
    struct self_key *entry = *place ? *place : malloc(sizeof *entry);
    if (*place)
        *place = entry->earlier;
    if (entry) {
        *entry = (struct self_key){key, self_keys};
        self_keys = entry;
    }
    pthread_mutex_unlock(&noting);
    return error;
}

int MPI_Comm_set_attr(MPI_Comm comm, int comm_keyval, void *attribute_val)
{
    return note(PMPI_Comm_set_attr(comm, comm_keyval, attribute_val), comm, comm_keyval);
}

int MPI_Attr_put(MPI_Comm comm, int keyval, void *attribute_val)
{
    return MPI_Comm_set_attr(comm, keyval, attribute_val);
}

/* `name` is weak, as no header promises it. A binding that gets here has found it in the MPI. */
#define FORTRAN_SETTER(name, parameters, arguments)                                                \
    __attribute__((weak)) int name parameters;                                                     \
    int wrap_##name parameters __asm__(UD_WRAPPER_PREFIX #name);                                   \
    int wrap_##name parameters                                                                     \
    {                                                                                              \
        return note(name arguments, comm, key);                                                    \
    }

#if defined OPEN_MPI
/* These serve datatypes and windows too, whose addresses differ from any communicator's. */
#define OPEN_MPI_SETTER(name, Value)                                                               \
    FORTRAN_SETTER(name,                                                                           \
                   (int kind, void *comm, void *table, int key, Value value, bool predefined),     \
                   (kind, comm, table, key, value, predefined))
OPEN_MPI_SETTER(ompi_attr_set_aint, MPI_Aint)
OPEN_MPI_SETTER(ompi_attr_set_fint, MPI_Fint)
#elif defined MPICH_VERSION
FORTRAN_SETTER(MPII_Comm_set_attr, (MPI_Comm comm, int key, void *value, int kind),
               (comm, key, value, kind))
#endif

/* No other thread may be in the MPI now, and a callback may set further attributes. */
void ud_delete_self_attributes(void)
{
    /* A key may have been deleted or freed since, which is no error of the application's. */
    PMPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    for (struct self_key *entry = self_keys; entry; entry = self_keys) {
        self_keys = entry->earlier;
        PMPI_Comm_delete_attr(MPI_COMM_SELF, entry->key);
        free(entry);
    }
}
