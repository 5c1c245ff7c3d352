/* A death is known from the kernel (a mate's robust mutex), from the dead rank's supervisor, or by
 * eviction. Who plays dead is known from a list. */
#include "src/runtime/membership.h"

#include <stdlib.h>

#include "src/runtime/post.h"

bool ud_membership_open(struct ud_runtime *runtime, bool *plays_dead)
{
    struct ud_deaths *deaths = &runtime->deaths;
    deaths->dead = calloc(runtime->size, sizeof *deaths->dead);
    deaths->absent = calloc(runtime->size, sizeof *deaths->absent);
    deaths->log = calloc(runtime->size, sizeof *deaths->log);
    deaths->plays_dead = plays_dead && plays_dead[runtime->self];
    runtime->membership.listed = plays_dead;
    return deaths->dead && deaths->absent && deaths->log &&
           (!runtime->supervised || ud_silence_open(runtime));
}

void ud_membership_close(struct ud_runtime *runtime)
{
    struct ud_deaths *deaths = &runtime->deaths;
    free(deaths->dead);
    free(deaths->absent);
    free(deaths->log);
    free(runtime->membership.listed);
    deaths->dead = deaths->absent = runtime->membership.listed = NULL;
    deaths->log = NULL;
    ud_silence_close(&runtime->membership.silence);
}

void ud_membership_receive(struct ud_runtime *runtime, const struct ud_header *header)
{
    const struct ud_deaths *deaths = &runtime->deaths;
    uint32_t sender = header->sender;
    if (deaths->dead[sender] || deaths->evicted) {
        if (header->kind == UD_PING || header->kind == UD_VOTE || header->kind == UD_CALL)
            ud_tell_of_death(runtime, sender, deaths->evicted ? runtime->self : sender);
    } else if (header->kind == UD_DEATH) {
        if (header->request < runtime->size)
            ud_bury(runtime, header->request);
    } else if (header->kind == UD_PING || header->kind == UD_PONG) {
        if (header->kind == UD_PING)
            ud_post_news(runtime, sender,
                         (struct ud_header){.kind = UD_PONG, .view = deaths->dead_view});
        if (header->view != deaths->dead_view)
            ud_share_deaths(runtime, sender);
        ud_silence_heard(&runtime->membership.silence, sender);
    }
}

static void announce_listed(struct ud_runtime *runtime)
{
    for (uint32_t process = 0; process < runtime->size; process++)
        if (runtime->membership.listed[process])
            ud_mark_absent(runtime, process);
    free(runtime->membership.listed);
    runtime->membership.listed = NULL;
}

static void look_at_mates(struct ud_runtime *runtime)
{
    enum { MATES_A_TICK = 16 };
    /* This process comes first: if it wakes up evicted, it must not bury mates that have left. */
    if (ud_shm_is_dead(runtime->shm, runtime->mate_of[runtime->self]))
        ud_bury(runtime, runtime->self);
    uint32_t *mate = &runtime->membership.next_mate;
    for (uint32_t i = 0; i < MATES_A_TICK && i < runtime->mate_count; i++) {
        *mate = (*mate + 1) % runtime->mate_count;
        if (ud_shm_is_dead(runtime->shm, (uint16_t)*mate))
            ud_bury(runtime, runtime->mates[*mate]);
    }
}

static void listen_to_supervisor(struct ud_runtime *runtime)
{
    enum { DEATHS_A_TICK = 256 };
    uint32_t processes[DEATHS_A_TICK];
    size_t count = runtime->hooks.reported_deaths(processes, DEATHS_A_TICK);
    for (size_t i = 0; i < count; i++)
        ud_bury(runtime, processes[i]);
}

void ud_membership_tick(struct ud_runtime *runtime, ud_time now, ud_time elapsed)
{
    const struct ud_membership *membership = &runtime->membership;
    if (runtime->shm)
        look_at_mates(runtime);
    listen_to_supervisor(runtime);
    if (membership->listed && membership->announce && now >= membership->announce)
        announce_listed(runtime);
    if (runtime->supervised)
        ud_silence_tick(runtime, elapsed);
}
