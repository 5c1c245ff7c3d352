/* The tables of the dead, and the flooding of news of a death. */
#include "src/runtime/post.h"

void ud_mark_absent(struct ud_runtime *runtime, uint32_t process)
{
    struct ud_deaths *deaths = &runtime->deaths;
    if (deaths->absent[process])
        return;
    deaths->absent[process] = true;
    deaths->log[deaths->absent_count++] = process;
    if (runtime->link)
        ud_link_forget(runtime->link, process);
}

/* Uses a mate's mailbox, since the ring overwrites frames that a slow reader has not reached. */
void ud_tell_of_death(struct ud_runtime *runtime, uint32_t to, uint32_t dead)
{
    uint8_t flags = runtime->mate_of[to] == UD_NO_MATE ? 0 : UD_FINAL;
    ud_post_news(runtime, to,
                 (struct ud_header){.kind = UD_DEATH, .flags = flags, .request = dead});
}

/* Tells the first live process at each power of two along the ring. */
static void flood(struct ud_runtime *runtime, uint32_t dead)
{
    for (uint32_t step = 1; step < runtime->size; step *= 2) {
        for (uint32_t offset = step; offset < 2 * step && offset < runtime->size; offset++) {
            uint32_t to = (runtime->self + offset) % runtime->size;
            if (!runtime->deaths.dead[to]) {
                ud_tell_of_death(runtime, to, dead);
                break;
            }
        }
    }
}

void ud_bury(struct ud_runtime *runtime, uint32_t process)
{
    struct ud_deaths *deaths = &runtime->deaths;
    if (deaths->dead[process] || deaths->evicted)
        return;
    if (process == runtime->self) {
        deaths->evicted = true;
        runtime->hooks.evicted();
    } else {
        deaths->dead[process] = true;
        deaths->dead_view += ud_death_mark(process);
        ud_mark_absent(runtime, process);
        runtime->hooks.died(process);
    }
    deaths->dead_count++;
    if (runtime->mate_of[process] != UD_NO_MATE) /* it finds this mark if it ever wakes up */
        ud_shm_evict(runtime->shm, runtime->mate_of[process]);
    flood(runtime, process);
}

void ud_share_deaths(struct ud_runtime *runtime, uint32_t to)
{
    /* A transport takes only so many frames at once, so each turn goes on where the last ended. */
    enum { BATCH = 256 };
    const struct ud_deaths *deaths = &runtime->deaths;
    for (uint32_t i = 0; i < deaths->absent_count && i < BATCH; i++) {
        uint32_t process = deaths->log[runtime->membership.next_shared++ % deaths->absent_count];
        if (deaths->dead[process])
            ud_tell_of_death(runtime, to, process);
    }
}

void ud_note_first_broadcast(struct ud_runtime *runtime)
{
    struct ud_membership *membership = &runtime->membership;
    if (membership->listed && !membership->announce)
        membership->announce = ud_now() + runtime->detection_delay;
}
