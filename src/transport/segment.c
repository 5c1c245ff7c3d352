/* Making the segment, and the mates' signs of life in it. */
#include "src/transport/segment.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

static size_t stride_for(size_t window)
{
    return sizeof(struct home) + (window + PAGE - 1) / PAGE * PAGE;
}

size_t ud_shm_size(struct ud_shm_shape shape)
{
    return shape.mates * stride_for(shape.window) + shape.common;
}

/* System V memory needs no descriptor and no room in /dev/shm, so it cannot raise SIGBUS. */
int ud_shm_create(struct ud_shm_shape shape)
{
    return shmget(IPC_PRIVATE, ud_shm_size(shape), IPC_CREAT | 0600);
}

struct ud_shm *ud_shm_open(int id, struct ud_shm_shape shape, uint16_t self, uint64_t proof)
{
    /* Linux lets others attach to a segment that is marked for removal. */
    void *base = shmat(id, NULL, 0);
    if (self == 0)
        shmctl(id, IPC_RMID, NULL);
    if ((intptr_t)base == -1)
        return NULL;
    struct home *first = base;
    if (self == 0)
        first->proof = proof;
    struct ud_shm *shm =
        first->proof == proof ? malloc(sizeof *shm + shape.mates * sizeof *shm->cursor) : NULL;
    if (!shm) {
        shmdt(base);
        return NULL;
    }
    /* Lines are numbered from the second lap on, so that zeroed memory never looks like a frame. */
    *shm = (struct ud_shm){.base = base,
                           .stride = stride_for(shape.window),
                           .mates = shape.mates,
                           .self = self,
                           .next = RING_LINES};
    shm->home = home_of(shm, self);
#ifdef __x86_64__
    unsigned words[4] = {0};
    __get_cpuid(0x80000001, &words[0], &words[1], &words[2], &words[3]);
    shm->can_claim = words[2] & bit_PRFCHW;
#endif
    for (uint32_t mate = 0; mate < shape.mates; mate++)
        shm->cursor[mate] = RING_LINES;
    madvise(shm->home->ring, UD_SHM_RING, MADV_POPULATE_WRITE); /* spares a fault on each page */
    /* Otherwise every rank's core dump would hold the whole node's segment. */
    madvise(base, ud_shm_size(shape), MADV_DONTDUMP);
    return shm;
}

void ud_shm_close(struct ud_shm *shm)
{
    if (shm)
        shmdt(shm->base);
    free(shm);
}

uint16_t ud_shm_self(const struct ud_shm *shm)
{
    return shm->self;
}

void *ud_shm_common(const struct ud_shm *shm)
{
    return shm->base + shm->mates * shm->stride;
}

const void *ud_shm_window_of(const struct ud_shm *shm, uint16_t mate)
{
    return home_of(shm, mate) + 1;
}

void *ud_shm_window(const struct ud_shm *shm)
{
    return shm->home + 1;
}

void ud_shm_join(struct ud_shm *shm)
{
    pthread_mutexattr_t robust;
    pthread_mutexattr_init(&robust);
    pthread_mutexattr_setpshared(&robust, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&shm->home->life, &robust);
    pthread_mutexattr_destroy(&robust);
    pthread_mutex_lock(&shm->home->life);
}

void ud_shm_leave(struct ud_shm *shm)
{
    pthread_mutex_unlock(&shm->home->life);
}

bool ud_shm_has_ended(const struct ud_shm *shm, uint16_t mate)
{
    /* Reads the mutex's futex word directly, because a trylock would make every mate write to it.
     */
    const struct home *home = home_of(shm, mate);
    return __atomic_load_n(&home->life.__data.__lock, __ATOMIC_ACQUIRE) & FUTEX_OWNER_DIED;
}

bool ud_shm_is_evicted(const struct ud_shm *shm, uint16_t mate)
{
    return atomic_load_explicit(&home_of(shm, mate)->evicted, memory_order_relaxed);
}

void ud_shm_evict(struct ud_shm *shm, uint16_t mate)
{
    atomic_store_explicit(&home_of(shm, mate)->evicted, true, memory_order_relaxed);
}
