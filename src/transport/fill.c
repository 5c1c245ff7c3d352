/* Copies into the window, for mates to read.
 *
 * A block's lines are still in its last reader's cache, and an ordinary store must first take each
 * one back. Between cores that share a cache that is quick. Between cores that do not, it can take
 * so long that a detour through memory, with stores that bypass the caches, is twice as fast. Which
 * holds depends on the processor and on where ranks run, and a hypervisor changes that at any time.
 * So every so often, two copies in a row are timed, one of each kind. */
#include <string.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

#include "src/transport/clock.h"
#include "src/transport/segment.h"

enum { COPIES_PER_TRIAL = 64, COPIES_PER_DOUBT = 4, CONVICTION = 2 };

static void copy_past_caches(char *to, const char *from, size_t length)
{
#ifdef __SSE2__
    _mm_sfence(); /* these stores could otherwise overtake that of the block's new seal */
    size_t head = -(uintptr_t)to % LINE;
    memcpy(to, from, head);
    size_t at = head;
    for (; at + LINE <= length; at += LINE)
        for (size_t part = at; part < at + LINE; part += sizeof(__m128i))
            _mm_stream_si128((__m128i *)(to + part),
                             _mm_loadu_si128((const __m128i *)(from + part)));
    memcpy(to + at, from + at, length - at);
    _mm_sfence(); /* a release store does not order these */
#else
    memcpy(to, from, length);
#endif
}

static void copy(bool past_caches, void *to, const void *from, size_t length)
{
    if (past_caches)
        copy_past_caches(to, from, length);
    else
        memcpy(to, from, length);
}

/* The reader pays for the detour too, so it has to be well ahead here. */
static void weigh(struct ud_filling *filling)
{
    bool is_better = 3 * filling->cost[true] < 2 * filling->cost[false];
    if (is_better ? filling->lead < CONVICTION : filling->lead > -CONVICTION)
        filling->lead += is_better ? 1 : -1;
    filling->countdown = filling->lead * filling->lead < CONVICTION * CONVICTION ? COPIES_PER_DOUBT
                                                                                 : COPIES_PER_TRIAL;
}

void ud_shm_fill(struct ud_shm *shm, void *to, const void *from, size_t length)
{
    if (!shm || length <= UD_SHM_INLINE ||
        (size_t)((char *)to - (char *)shm->home) >= shm->stride) {
        memcpy(to, from, length);
        return;
    }
    struct ud_filling *filling = &shm->filling;
    if (filling->countdown > 0) {
        filling->countdown--;
        copy(filling->lead > 0, to, from, length);
        return;
    }
    bool past_caches = filling->countdown--;
    ud_time start = ud_now();
    copy(past_caches, to, from, length);
    atomic_thread_fence(memory_order_seq_cst); /* the last stores count too */
    filling->cost[past_caches] = ((ud_now() - start) << 16) / length;
    if (past_caches)
        weigh(filling);
}
