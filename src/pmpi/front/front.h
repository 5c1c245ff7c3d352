#ifndef UNDYING_PMPI_FRONT_H
#define UNDYING_PMPI_FRONT_H

#include <stdint.h>

/* The interposer's own definition of a call such as "MPI_Wait", or 0. */
__attribute__((visibility("hidden"))) uintptr_t ud_entry_named(const char *name);

#endif
