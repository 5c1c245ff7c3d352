/* Messages that a rank sends straight back, over one of the library's transports. */
#ifndef UNDYING_CLI_ECHO_H
#define UNDYING_CLI_ECHO_H

#include "src/binding/library.h"

enum ud_echo_result { UD_ECHOED, UD_SILENT, UD_GARBLED };

struct ud_echo {
    uint32_t to;
    bool over_link;    /* even to a rank on this node */
    uint32_t messages; /* back to back; only the last comes back */
    uint32_t size;
    ud_time patience;

    ud_time sending, total; /* results: in the send calls, and until the reply */
};

/* The two steps of the interposer's MPI_Init. After the second this rank answers, or has exited. */
void ud_echo_init_mpi(void);
void ud_echo_start(void);
enum ud_echo_result ud_echo(struct ud_echo *echo);

#endif
