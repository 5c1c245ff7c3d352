/* Redirects a loaded library's calls, as if the dynamic linker had found other definitions. */
#ifndef UNDYING_PMPI_IMPORTS_H
#define UNDYING_PMPI_IMPORTS_H

#include <stdbool.h>

/* Sets `address` and returns true if the import of that name is to be redirected. */
typedef bool ud_redirection(const char *import, void **address);

/* `library` is from dlopen. False, with errno set, if its table of imports cannot be written. */
__attribute__((visibility("hidden"))) bool ud_redirect_imports(void *library,
                                                               ud_redirection *redirection);

#endif
