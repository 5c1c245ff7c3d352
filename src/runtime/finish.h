#ifndef UNDYING_RUNTIME_FINISH_H
#define UNDYING_RUNTIME_FINISH_H

#include <stdint.h>

/* Prints the stats, if the user wants them, of a process that has only passed broadcasts on since
 * the library was never set up. Counts anew from there. */
__attribute__((visibility("hidden"))) void ud_report_unstarted(uint32_t rank);

#endif
