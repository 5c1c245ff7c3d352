/* The process's limits on open files and on memory. libfabric hangs or crashes when it runs into
 * one of them, so they are checked beforehand. */
#ifndef UNDYING_TRANSPORT_RESOURCES_H
#define UNDYING_TRANSPORT_RESOURCES_H

#include "src/base/base.h"

/* The descriptors that a process needs to spare if `peers` processes are on other nodes. It talks
 * to O(log peers) of them. */
uint32_t ud_descriptors_for(uint32_t peers);

/* Raises the soft limit, as far as the hard one allows, so that connections take nothing from the
 * application even if there is one to every peer. False if fewer descriptors are then free than
 * ud_descriptors_for asks. */
bool ud_make_room_for_connections(uint32_t peers);

/* Whether `count` more descriptors can be opened now. */
bool ud_has_free_descriptors(uint32_t count);

/* What a transport may need beyond its own buffers. Providers and MPIs allocate pools of some
 * megabytes as they meet new peers. */
enum { UD_HEADROOM = 32 << 20 };

/* Whether `bytes` more can be mapped now. */
bool ud_has_free_memory(size_t bytes);

#endif
