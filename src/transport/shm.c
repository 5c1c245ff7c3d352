#include "src/transport/shm.h"

#include <linux/futex.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/shm.h>

enum { LINE = 64, PAGE = 4096, SLOTS = UD_SHM_SLOTS, INLINE = 16, BELLS = LINE - 1 };

/* Frame n lies in slot n % SLOTS with stamp n, and with stamp n - 1 while it is being written. */
struct slot {
    alignas(LINE) _Atomic uint32_t stamp;
    uint16_t to;
    _Atomic uint16_t untaken; /* of a UD_FINAL frame; its reader clears it */
    struct ud_header header;
    union {
        char bytes[INLINE];
        struct {
            uint64_t offset, sealed;
        } block;
    };
};
_Static_assert(sizeof(struct slot) == LINE, "a small broadcast moves one cache line");

/* One mate's part of the segment. The window follows. */
struct home {
    alignas(2 * LINE) pthread_mutex_t life;
    atomic_bool evicted;
    uint64_t proof;
    /* Mates that send to this one alone set their bell, and then `rung`. Several share a bell, but
     * they only ever store true, which no death can leave half done. */
    alignas(2 * LINE) atomic_bool rung;
    atomic_bool bells[BELLS];
    alignas(PAGE) struct slot ring[SLOTS];
};

struct ud_shm {
    char *base;
    size_t stride;
    struct home *home;
    uint32_t mates, next;
    uint16_t self;
    uint32_t finals; /* slots of ours that may be untaken */
    char inline_bytes[INLINE];
    uint32_t cursor[]; /* by mate */
};

static size_t stride_for(size_t window)
{
    return sizeof(struct home) + (window + PAGE - 1) / PAGE * PAGE;
}

static struct home *home_of(const struct ud_shm *shm, uint16_t mate)
{
    return (struct home *)(shm->base + mate * shm->stride);
}

size_t ud_shm_size(uint32_t mates, size_t window)
{
    return mates * stride_for(window);
}

/* System V memory needs no descriptor and no room in /dev/shm, so it cannot raise SIGBUS. */
int ud_shm_create(uint32_t mates, size_t window)
{
    return shmget(IPC_PRIVATE, ud_shm_size(mates, window), IPC_CREAT | 0600);
}

struct ud_shm *ud_shm_open(int id, uint32_t mates, size_t window, uint16_t self, uint64_t proof)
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
        first->proof == proof ? malloc(sizeof *shm + mates * sizeof *shm->cursor) : NULL;
    if (!shm) {
        shmdt(base);
        return NULL;
    }
    /* The first lap is left out, so that an untouched slot reads as an old one. */
    *shm = (struct ud_shm){
        .base = base, .stride = stride_for(window), .mates = mates, .next = SLOTS, .self = self};
    shm->home = home_of(shm, self);
    for (uint32_t mate = 0; mate < mates; mate++)
        shm->cursor[mate] = SLOTS;
    return shm;
}

void ud_shm_close(struct ud_shm *shm)
{
    if (shm)
        shmdt(shm->base);
    free(shm);
}

void *ud_shm_window(const struct ud_shm *shm)
{
    return shm->home + 1;
}

/* A final frame that has not been read yet stays in its slot for another lap. */
static void skip_untaken(struct ud_shm *shm)
{
    for (uint32_t skipped = 0; skipped < SLOTS; skipped++) {
        struct slot *slot = &shm->home->ring[shm->next % SLOTS];
        if (!(slot->header.flags & UD_FINAL))
            return;
        if (!atomic_load_explicit(&slot->untaken, memory_order_acquire) ||
            ud_shm_is_dead(shm, slot->to))
            break;
        atomic_store_explicit(&slot->stamp, shm->next++, memory_order_release);
    }
    shm->finals--;
}

void ud_shm_send(struct ud_shm *shm, uint16_t to, const struct ud_frame *frame)
{
    if (shm->finals)
        skip_untaken(shm);
    uint32_t number = shm->next++;
    struct slot *slot = &shm->home->ring[number % SLOTS];
    bool final = frame->header.flags & UD_FINAL;
    shm->finals += final;

    atomic_store_explicit(&slot->stamp, number - 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_release); /* a lapped reader that sees new fields sees this */
    slot->to = to;
    atomic_store_explicit(&slot->untaken, final, memory_order_relaxed);
    slot->header = frame->header;
    if (frame->header.length > INLINE) {
        slot->block.offset = (uint64_t)((const char *)frame->payload.bytes - shm->base);
        slot->block.sealed = frame->payload.sealed;
    } else if (frame->header.length) {
        memcpy(slot->bytes, frame->payload.bytes, INLINE); /* no block is shorter */
    }
    atomic_store_explicit(&slot->stamp, number, memory_order_release);

    if (to != UD_ALL_MATES) {
        struct home *reader = home_of(shm, to);
        atomic_store_explicit(&reader->bells[shm->self % BELLS], true, memory_order_release);
        atomic_store_explicit(&reader->rung, true, memory_order_release);
    }
}

bool ud_shm_read(struct ud_shm *shm, uint16_t mate, struct ud_frame *frame)
{
    struct slot *ring = home_of(shm, mate)->ring;
    for (uint32_t *cursor = &shm->cursor[mate];;) {
        uint32_t number = *cursor;
        struct slot *slot = &ring[number % SLOTS];
        uint32_t stamp = atomic_load_explicit(&slot->stamp, memory_order_acquire);
        if (stamp != number) {
            if (stamp == number - SLOTS || stamp == number - 1 || stamp == 0)
                return false;
            *cursor = stamp + ((stamp - number) % SLOTS != 0) - SLOTS + 1; /* lapped */
            continue;
        }
        uint16_t to = slot->to;
        frame->header = slot->header;
        memcpy(shm->inline_bytes, slot->bytes, INLINE);
        atomic_thread_fence(memory_order_acquire); /* the copy comes before the second look */
        if (atomic_load_explicit(&slot->stamp, memory_order_relaxed) != number)
            continue;
        *cursor = number + 1;
        if (to != UD_ALL_MATES && to != shm->self)
            continue;

        if (frame->header.flags & UD_FINAL)
            atomic_store_explicit(&slot->untaken, false, memory_order_release);
        frame->payload = (struct ud_payload){.bytes = shm->inline_bytes};
        if (frame->header.length > INLINE) {
            uint64_t block[2];
            memcpy(block, shm->inline_bytes, sizeof block);
            const char *bytes = shm->base + block[0];
            frame->payload =
                (struct ud_payload){.bytes = bytes,
                                    .seal = (const _Atomic uint64_t *)(bytes - UD_BLOCK_PREFIX),
                                    .sealed = block[1]};
        }
        return true;
    }
}

static bool take(atomic_bool *flag)
{
    return atomic_load_explicit(flag, memory_order_relaxed) &&
           atomic_exchange_explicit(flag, false, memory_order_acq_rel);
}

void ud_shm_answer_bell(struct ud_shm *shm, void (*drain)(uint16_t mate))
{
    if (!take(&shm->home->rung))
        return;
    for (uint32_t bell = 0; bell < BELLS && bell < shm->mates; bell++)
        if (take(&shm->home->bells[bell]))
            for (uint32_t mate = bell; mate < shm->mates; mate += BELLS)
                drain((uint16_t)mate);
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

bool ud_shm_is_dead(const struct ud_shm *shm, uint16_t mate)
{
    /* The mutex's futex word, as the kernel marks it. A trylock would have every mate write it. */
    const struct home *home = home_of(shm, mate);
    return __atomic_load_n(&home->life.__data.__lock, __ATOMIC_ACQUIRE) & FUTEX_OWNER_DIED ||
           atomic_load_explicit(&home->evicted, memory_order_relaxed);
}

void ud_shm_evict(struct ud_shm *shm, uint16_t mate)
{
    atomic_store_explicit(&home_of(shm, mate)->evicted, true, memory_order_relaxed);
}
