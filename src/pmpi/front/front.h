#ifndef UNDYING_PMPI_FRONT_H
#define UNDYING_PMPI_FRONT_H

#include <stdint.h>

/* The interposer's stand-in for a Fortran binding's import, such as "PMPI_Wait", or 0. */
__attribute__((visibility("hidden"))) uintptr_t ud_entry_for(const char *import);

#endif
