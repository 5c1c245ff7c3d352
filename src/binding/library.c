#include "src/binding/library.h"

struct ud_library ud_library = {.runtime.lock.mutex = PTHREAD_MUTEX_INITIALIZER,
                                .counting = PTHREAD_MUTEX_INITIALIZER,
                                .keyval = MPI_KEYVAL_INVALID};
