/* On each host but its own, one process passes messages between the supervisors and `undying run`,
 * which therefore holds a connection for each host rather than for each rank. */
#ifndef UNDYING_LAUNCH_RELAY_H
#define UNDYING_LAUNCH_RELAY_H

#include "src/launch/address.h"

/* Returns a supervisor's socket to `undying run`, or exits with a message. The first supervisor on
 * a host starts the relay, as its child. */
int ud_reach_monitor(const struct ud_address *address);

#endif
