#include "src/transport/resources.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* Two processes that connect to each other at once have two sockets for a while. */
enum { SOCKETS_A_PEER = 2 };

/* Trees, rings and the spreading of news each take a few peers for every doubling of the job. */
enum { PEERS_A_DOUBLING = 8 };

uint32_t ud_descriptors_for(uint32_t peers)
{
    uint32_t doublings = peers ? 32 - (uint32_t)__builtin_clz(peers) : 0;
    return SOCKETS_A_PEER * (uint32_t)ud_min(peers, (uint64_t)PEERS_A_DOUBLING * doublings);
}

bool ud_has_free_descriptors(uint32_t count)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files))
        return true;
    /* Descriptors are given out lowest first, so the search from the top is short. */
    for (int file = (int)ud_min(files.rlim_cur, INT_MAX); count && file-- > 0;)
        count -= fcntl(file, F_GETFD) < 0;
    return !count;
}

bool ud_make_room_for_connections(uint32_t peers)
{
    struct rlimit files;
    if (!getrlimit(RLIMIT_NOFILE, &files)) {
        files.rlim_cur += ud_min(files.rlim_max - files.rlim_cur, (uint64_t)SOCKETS_A_PEER * peers);
        setrlimit(RLIMIT_NOFILE, &files);
    }
    return ud_has_free_descriptors(ud_descriptors_for(peers));
}

bool ud_has_free_memory(size_t bytes)
{
    void *trial = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial != MAP_FAILED && munmap(trial, bytes) == 0;
}
