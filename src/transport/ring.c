/* Frames between mates: each writer's ring, its mailboxes, and the readers' bells. */
#include <string.h>
#include <sys/mman.h>

#include "src/transport/clock.h"
#include "src/transport/segment.h"

/* Where the frame after one at `line` starts. No frame crosses the end of a section. */
static inline uint64_t line_after(uint64_t line, uint32_t length)
{
    line += length > UD_SHM_INLINE ? 1 : (length + 2 * LINE - HEAD - 1) / LINE;
    return line % SECTION_LINES > SECTION_LINES - MAX_LINES
               ? line + SECTION_LINES - line % SECTION_LINES
               : line;
}

/* Prefetches a line of this process's ring for writing. On x86-64, the compiler's own prefetch
 * would only be one for reading, since not all processors have the instruction. */
static inline void claim(const struct ud_shm *shm, uint64_t line)
{
    const struct slot *slot = &shm->home->ring[line % RING_LINES];
#ifdef __x86_64__
    if (shm->can_claim)
        __asm__("prefetchw %0" ::"m"(*slot));
#else
    __builtin_prefetch(slot, 1);
#endif
}

/* When a writer sends frame after frame, its stores would wait for the readers' caches to give up
 * each line. Prefetching the lines a few frames ahead hides that wait. If it went further ahead,
 * the readers' hardware prefetchers would take the lines back. */
static inline void claim_ahead(const struct ud_shm *shm, uint64_t lines)
{
    uint64_t first = shm->next + (lines <= 2 ? lines + 2 : 0);
    for (uint64_t line = first; line < first + lines; line++)
        claim(shm, line);
}

/* Counts a broadcast frame that was read. If this process wrote the one before, the roots are
 * probably taking turns, so it prefetches the lines of its own next frame. */
static inline void count_read(struct ud_shm *shm, uint64_t lines)
{
    enum { FEW = 9 }; /* prefetching more lines would delay the read */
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

static bool post_in_mailbox(struct ud_shm *shm, uint16_t to, const struct ud_frame *frame)
{
    struct home *home = shm->home;
    if (frame->header.length > UD_SHM_LETTER)
        return false;
    for (uint32_t i = 0; i < MAILBOXES; i++) {
        struct slot *box = &home->mailboxes[i];
        uint32_t reader = atomic_load_explicit(&box->stamp, memory_order_acquire);
        if (reader && !ud_shm_is_dead(shm, (uint16_t)(reader - 1)))
            continue;
        atomic_exchange(&box->stamp,
                        0); /* an evicted reader that wakes in mid-copy must see this */
        box->header = frame->header;
        if (frame->header.length)
            memcpy(home->letters[i], frame->payload.bytes, frame->header.length);
        atomic_store_explicit(&box->stamp, to + 1U, memory_order_release);
        if (i >= atomic_load_explicit(&home->mailboxes_used, memory_order_relaxed))
            atomic_store_explicit(&home->mailboxes_used, i + 1, memory_order_release);
        ring_bell(shm, to);
        return true;
    }
    return false;
}

UD_INLINE void ud_shm_write(struct ud_shm *shm, uint16_t to, const struct ud_frame *frame)
{
    struct home *home = shm->home;
    struct slot whole = {.to = to, .header = frame->header};
    uint32_t length = whole.header.length;
    uint64_t line = shm->next;
    struct slot *slot = &home->ring[line % RING_LINES];
    if (line % SECTION_LINES == 0) {
        atomic_store_explicit(&home->seals[line / SECTION_LINES % SECTIONS], line / SECTION_LINES,
                              memory_order_relaxed);
        atomic_thread_fence(memory_order_release); /* whoever sees new bytes sees the new seal */
    }
    shm->next = line_after(line, length);
    /* The next frame's line may hold payload from the last lap that looks like its stamp. */
    _Atomic uint32_t *next_stamp = &home->ring[shm->next % RING_LINES].stamp;
    if (atomic_load_explicit(next_stamp, memory_order_relaxed) == (uint32_t)shm->next)
        atomic_store_explicit(next_stamp, ~(uint32_t)shm->next, memory_order_relaxed);

    if (length > UD_SHM_INLINE) {
        whole.block.offset = (uint64_t)((const char *)frame->payload.bytes - shm->base);
        whole.block.sealed = frame->payload.sealed;
    } else if (length == sizeof(uint64_t)) { /* the commonest size is not worth a call */
        memcpy(whole.bytes, frame->payload.bytes, sizeof(uint64_t));
    } else if (length && length < HEAD && !frame->payload.seal) {
        memcpy(whole.bytes, frame->payload.bytes, length);
    } else if (length) {
        memcpy(whole.bytes, frame->payload.bytes, HEAD); /* a sealed block is never shorter */
        if (length > HEAD)
            memcpy(slot + 1, (const char *)frame->payload.bytes + HEAD, length - HEAD);
    }
    /* The readers poll this line, and would take it away during any pause between its stores. So it
     * is put together first, and written in one go. */
    slot->to = whole.to;
    slot->header = whole.header;
    memcpy(slot->bytes, whole.bytes, HEAD);
    atomic_store_explicit(&slot->stamp, (uint32_t)line, memory_order_release);

    if (to == UD_ALL_MATES && shm->trend++ >= 0)
        claim_ahead(shm, shm->next - line);
    else if (to == UD_ALL_MATES)
        shm->trend = 0;
}

void ud_shm_prepare(struct ud_shm *shm, uint32_t length)
{
    enum { FEW = 9 };
    uint64_t lines = line_after(shm->next, length) - shm->next;
    /* Skip the header's line: the reader polls it, and would take it straight back. */
    for (uint64_t i = 1; i <= lines && lines <= FEW; i++)
        claim(shm, shm->next + i);
}

void ud_shm_send(struct ud_shm *shm, uint16_t to, const struct ud_frame *frame)
{
    if (frame->header.flags & UD_FINAL && post_in_mailbox(shm, to, frame))
        return;
    ud_shm_write(shm, to, frame);
    if (to != UD_ALL_MATES)
        ring_bell(shm, to);
}

bool ud_shm_read(struct ud_shm *shm, uint16_t mate, struct ud_frame *frame)
{
    struct home *home = home_of(shm, mate);
    for (uint64_t *cursor = &shm->cursor[mate];;) {
        uint64_t line = *cursor;
        uint64_t section = line / SECTION_LINES;
        const struct slot *slot = &home->ring[line % RING_LINES];
        const _Atomic uint64_t *seal = &home->seals[section % SECTIONS];
        bool whole = atomic_load_explicit(&slot->stamp, memory_order_acquire) == (uint32_t)line;
        uint32_t to = slot->to;
        uint64_t block[2] = {slot->block.offset, slot->block.sealed};
        frame->header = slot->header;
        atomic_thread_fence(memory_order_acquire); /* the copy comes before the look at the seal */
        uint64_t sealed = atomic_load_explicit(seal, memory_order_relaxed);
        if (sealed >
            section) { /* the writer has overwritten this section, so skip to its oldest one */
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
        frame->payload = (struct ud_payload){slot->bytes, seal, sealed, NULL};
        if (frame->header.length > UD_SHM_INLINE) {
            const char *bytes = shm->base + block[0];
            frame->payload = (struct ud_payload){
                bytes, (const _Atomic uint64_t *)(bytes - UD_BLOCK_PREFIX), block[1], NULL};
        }
        return true;
    }
}

bool ud_shm_await(const struct ud_shm *shm, uint16_t mate, uint64_t length)
{
    int looks = length <= UD_SHM_INLINE ? 512 : 128; /* large operations also need the bell */
    uint64_t line = shm->cursor[mate];
    const struct slot *slot = &home_of(shm, mate)->ring[line % RING_LINES];
    for (int i = 0; i < looks; i++) {
        if (atomic_load_explicit(&slot->stamp, memory_order_relaxed) == (uint32_t)line)
            return true;
        ud_shm_expect(shm, mate, length);
    }
    return false;
}

void ud_shm_expect(const struct ud_shm *shm, uint16_t mate, uint64_t length)
{
    enum { MOST = 1024 }; /* prefetching more would take lines that the writer still needs */
    const struct slot *slot = &home_of(shm, mate)->ring[shm->cursor[mate] % RING_LINES];
    for (uint64_t at = HEAD; at < length && at < MOST && length <= UD_SHM_INLINE; at += LINE)
        __builtin_prefetch(++slot);
}

void ud_shm_hold_back(struct ud_shm *shm, uint64_t length)
{
    enum { LONG_STREAM = 256, NANOSECONDS = 1500, WORTH_IT = 8192 };
    uint64_t gained = (uint64_t)(shm->trend_at_miss - shm->trend) * length;
    if (shm->held_back && gained < WORTH_IT && shm->trend < 0)
        shm->trend = -1; /* the last pause gained little, so stop pausing */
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
        struct slot *box = &home->mailboxes[i];
        uint32_t own = shm->self + 1U;
        if (atomic_load_explicit(&box->stamp, memory_order_acquire) != own)
            continue;
        *frame = (struct ud_frame){box->header, {.bytes = shm->letter}};
        memcpy(shm->letter, home->letters[i], ud_min(frame->header.length, UD_SHM_LETTER));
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

void ud_shm_answer_bell(struct ud_shm *shm, void (*drain)(void *context, uint16_t mate),
                        void *context)
{
    if (!take(&shm->home->rung))
        return;
    for (uint32_t bell = 0; bell < BELLS && bell < shm->mates; bell++)
        if (take(&shm->home->bells[bell]))
            for (uint32_t mate = bell; mate < shm->mates; mate += BELLS)
                drain(context, (uint16_t)mate);
}
