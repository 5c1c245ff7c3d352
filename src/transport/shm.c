#include "src/transport/shm.h"

#include <linux/futex.h>
#include <pthread.h>
#include <stdalign.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "src/transport/clock.h"

enum { LINE = 64, PAGE = 4096, BELLS = LINE - 1, MAILBOXES = 1024 };

/* The ring counts in cache lines, and is reused a section at a time. */
enum { SECTIONS = 8, RING_LINES = UD_SHM_RING / LINE, SECTION_LINES = RING_LINES / SECTIONS };

/* A frame's first line. A payload that is inline runs on into the next ones. */
struct record {
    alignas(LINE) _Atomic uint32_t stamp; /* the line's number, once the frame is whole */
    uint32_t to;
    struct ud_header header;
    union {
        char bytes[16];
        struct {
            uint64_t offset, sealed;
        } block;
    };
};
_Static_assert(sizeof(struct record) == LINE, "a small broadcast moves one cache line");

enum {
    HEAD = sizeof((struct record *)0)->bytes,
    MAX_LINES = 1 + (UD_SHM_INLINE - HEAD + LINE - 1) / LINE
};

/* One mate's part of the segment. The window follows. */
struct home {
    alignas(2 * LINE) pthread_mutex_t life;
    atomic_bool evicted;
    uint64_t proof;
    _Atomic uint32_t mailboxes_used, pulse;
    alignas(2 *
            LINE) _Atomic uint64_t seals[SECTIONS]; /* the number of the section that is there */
    /* Mates that send to this one alone set their bell, and then `rung`. Several share a bell, but
     * they only ever store true, which no death can leave half done. */
    alignas(2 * LINE) atomic_bool rung;
    atomic_bool bells[BELLS];
    alignas(PAGE) struct record ring[RING_LINES];
    /* UD_FINAL frames wait here, where no lap overwrites them. The stamp is 1 + the reader until it
     * has read. */
    struct record mailboxes[MAILBOXES];
};

struct ud_shm {
    char *base;
    size_t stride;
    struct home *home;
    uint32_t mates;
    uint16_t self;
    uint64_t next;

    /* For the hints to the caches, none of which changes a result. */
    bool can_claim;
    int64_t trend; /* broadcast frames in a row: written if positive, read if negative */
    int64_t trend_at_miss;
    bool held_back;

    uint64_t cursor[]; /* by mate */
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
    /* The first lap is left out, so that untouched memory reads as old. */
    *shm = (struct ud_shm){.base = base,
                           .stride = stride_for(window),
                           .mates = mates,
                           .self = self,
                           .next = RING_LINES};
    shm->home = home_of(shm, self);
#ifdef __x86_64__
    unsigned words[4] = {0};
    __get_cpuid(0x80000001, &words[0], &words[1], &words[2], &words[3]);
    shm->can_claim = words[2] & bit_PRFCHW;
#endif
    for (uint32_t mate = 0; mate < mates; mate++)
        shm->cursor[mate] = RING_LINES;
    madvise(shm->home->ring, UD_SHM_RING, MADV_POPULATE_WRITE); /* one call, not a fault a page */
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

/* Where the frame after one at `line` starts. No frame crosses the end of a section. */
static inline uint64_t line_after(uint64_t line, uint32_t length)
{
    line += length > UD_SHM_INLINE ? 1 : (length + 2 * LINE - HEAD - 1) / LINE;
    return line % SECTION_LINES > SECTION_LINES - MAX_LINES
               ? line + SECTION_LINES - line % SECTION_LINES
               : line;
}

/* Asks for one of the ring's lines, to write it soon. */
static inline void claim(const struct ud_shm *shm, uint64_t line)
{
    const struct record *record = &shm->home->ring[line % RING_LINES];
#ifdef __x86_64__ /* the compiler's own prefetch is one for reading, unless all targets have this  \
                   */
    if (shm->can_claim)
        __asm__("prefetchw %0" ::"m"(*record));
#else
    __builtin_prefetch(record, 1);
#endif
}

/* In a stream, the stores of each frame would wait for the readers to give its lines up. Claiming
 * them a few frames ahead hides that. Any further ahead, the readers' prefetchers take them back.
 */
static inline void claim_ahead(const struct ud_shm *shm, uint64_t lines)
{
    uint64_t first = shm->next + (lines <= 2 ? lines + 2 : 0);
    for (uint64_t line = first; line < first + lines && lines < MAX_LINES / 2 + 2; line++)
        claim(shm, line);
}

/* Where roots take turns, a reader is about to write: its lines can be on the way meanwhile. */
static inline void count_read(struct ud_shm *shm, uint64_t lines)
{
    enum { FEW = 9 }; /* more would hold up the reading */
    if (shm->trend >= 0) {
        for (uint64_t i = 0; i < lines && lines <= FEW; i++)
            claim(shm, shm->next + i);
        shm->trend = 0;
    }
    shm->trend--;
}

static void ring_bell(struct ud_shm *shm, uint16_t mate)
{
    struct home *reader = home_of(shm, mate);
    atomic_store_explicit(&reader->bells[shm->self % BELLS], true, memory_order_release);
    atomic_store_explicit(&reader->rung, true, memory_order_release);
}

static bool post_in_mailbox(struct ud_shm *shm, uint16_t to, const struct ud_header *header)
{
    struct home *home = shm->home;
    for (uint32_t i = 0; i < MAILBOXES; i++) {
        struct record *box = &home->mailboxes[i];
        uint32_t reader = atomic_load_explicit(&box->stamp, memory_order_acquire);
        if (reader && !ud_shm_is_dead(shm, (uint16_t)(reader - 1)))
            continue;
        atomic_exchange(&box->stamp, 0); /* an evicted reader may yet wake up in mid-copy */
        box->header = *header;
        atomic_store_explicit(&box->stamp, to + 1U, memory_order_release);
        if (i >= atomic_load_explicit(&home->mailboxes_used, memory_order_relaxed))
            atomic_store_explicit(&home->mailboxes_used, i + 1, memory_order_release);
        ring_bell(shm, to);
        return true;
    }
    return false;
}

void ud_shm_send(struct ud_shm *shm, uint16_t to, const struct ud_frame *frame)
{
    struct home *home = shm->home;
    struct record whole = {.to = to, .header = frame->header};
    uint32_t length = whole.header.length;
    if (whole.header.flags & UD_FINAL && post_in_mailbox(shm, to, &frame->header))
        return;
    uint64_t line = shm->next;
    struct record *record = &home->ring[line % RING_LINES];
    if (line % SECTION_LINES == 0) {
        atomic_store_explicit(&home->seals[line / SECTION_LINES % SECTIONS], line / SECTION_LINES,
                              memory_order_relaxed);
        atomic_thread_fence(memory_order_release); /* whoever sees new bytes sees the new seal */
    }
    shm->next = line_after(line, length);
    _Atomic uint32_t *next_stamp = &home->ring[shm->next % RING_LINES].stamp;
    if (atomic_load_explicit(next_stamp, memory_order_relaxed) == (uint32_t)shm->next)
        atomic_store_explicit(next_stamp, ~(uint32_t)shm->next,
                              memory_order_relaxed); /* an old payload's bytes */

    if (length > UD_SHM_INLINE) {
        whole.block.offset = (uint64_t)((const char *)frame->payload.bytes - shm->base);
        whole.block.sealed = frame->payload.sealed;
    } else if (length) {
        memcpy(whole.bytes, frame->payload.bytes, HEAD); /* no block is shorter */
        if (length > HEAD)
            memcpy(record + 1, (const char *)frame->payload.bytes + HEAD, length - HEAD);
    }
    /* The readers poll this line, and take it away in any pause between its stores. */
    record->to = whole.to;
    record->header = whole.header;
    memcpy(record->bytes, whole.bytes, HEAD);
    atomic_store_explicit(&record->stamp, (uint32_t)line, memory_order_release);

    if (to != UD_ALL_MATES)
        ring_bell(shm, to);
    else if (shm->trend++ >= 0)
        claim_ahead(shm, shm->next - line);
    else
        shm->trend = 0;
}

bool ud_shm_read(struct ud_shm *shm, uint16_t mate, struct ud_frame *frame)
{
    struct home *home = home_of(shm, mate);
    for (uint64_t *cursor = &shm->cursor[mate];;) {
        uint64_t line = *cursor;
        uint64_t section = line / SECTION_LINES;
        const struct record *record = &home->ring[line % RING_LINES];
        const _Atomic uint64_t *seal = &home->seals[section % SECTIONS];
        bool whole = atomic_load_explicit(&record->stamp, memory_order_acquire) == (uint32_t)line;
        uint32_t to = record->to;
        uint64_t block[2] = {record->block.offset, record->block.sealed};
        frame->header = record->header;
        atomic_thread_fence(memory_order_acquire); /* the copy comes before the look at the seal */
        uint64_t sealed = atomic_load_explicit(seal, memory_order_relaxed);
        if (sealed > section) { /* lapped */
            *cursor = (sealed - SECTIONS + 1) * SECTION_LINES;
            continue;
        }
        if (!whole || sealed != section)
            return false;
        *cursor = line_after(line, frame->header.length);
        if (to != UD_ALL_MATES && to != shm->self)
            continue;

        if (to == UD_ALL_MATES)
            count_read(shm, *cursor - line);
        frame->payload = (struct ud_payload){record->bytes, seal, sealed, NULL};
        if (frame->header.length > UD_SHM_INLINE) {
            const char *bytes = shm->base + block[0];
            frame->payload = (struct ud_payload){
                bytes, (const _Atomic uint64_t *)(bytes - UD_BLOCK_PREFIX), block[1], NULL};
        }
        return true;
    }
}

void ud_shm_expect(const struct ud_shm *shm, uint16_t mate, uint64_t length)
{
    enum { MOST = 1024 }; /* beyond that, the lines that this takes from the writer cost more */
    const struct record *record = &home_of(shm, mate)->ring[shm->cursor[mate] % RING_LINES];
    for (uint64_t at = HEAD; at < length && at < MOST && length <= UD_SHM_INLINE; at += LINE)
        __builtin_prefetch(++record);
}

void ud_shm_hold_back(struct ud_shm *shm, uint64_t length)
{
    enum { LONG_STREAM = 256, NANOSECONDS = 1500, WORTH_IT = 8192 };
    uint64_t gained = (uint64_t)(shm->trend_at_miss - shm->trend) * length;
    if (shm->held_back && gained < WORTH_IT && shm->trend < 0)
        shm->trend = -1; /* the writer does other things in between, so waiting is all loss */
    shm->trend_at_miss = shm->trend;
    shm->held_back =
        shm->trend < -LONG_STREAM && length > UD_SMALL_PAYLOAD && length <= UD_SHM_INLINE;
    for (ud_time end = shm->held_back ? ud_now() + NANOSECONDS : 0; end && ud_now() < end;)
        continue;
}

bool ud_shm_read_final(struct ud_shm *shm, uint16_t mate, struct ud_frame *frame)
{
    struct home *home = home_of(shm, mate);
    for (uint32_t i = atomic_load_explicit(&home->mailboxes_used, memory_order_acquire); i--;) {
        struct record *box = &home->mailboxes[i];
        uint32_t own = shm->self + 1U;
        if (atomic_load_explicit(&box->stamp, memory_order_acquire) != own)
            continue;
        *frame = (struct ud_frame){.header = box->header};
        if (atomic_compare_exchange_strong(&box->stamp, &own, 0))
            return true;
    }
    return false;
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

void ud_shm_beat(struct ud_shm *shm)
{
    atomic_fetch_add_explicit(&shm->home->pulse, 1, memory_order_relaxed);
}

uint32_t ud_shm_pulse(const struct ud_shm *shm, uint16_t mate)
{
    return atomic_load_explicit(&home_of(shm, mate)->pulse, memory_order_relaxed);
}
