/* A death is known from the kernel (a mate's robust mutex), from the dead rank's supervisor, by
 * eviction, or from the list of ranks that play dead. Real ones are flooded to all. */
#include "src/runtime/membership.h"

#include <stdlib.h>

struct ud_deaths ud_deaths;

static struct {
    bool *listed;     /* by process; NULL once announced, or if nobody plays dead */
    ud_time announce; /* 0 before the first broadcast */
} emulation;

static uint32_t next_mate;

bool ud_membership_open(void)
{
    size_t size = ud_job.size;
    ud_deaths.dead = calloc(size, sizeof(bool));
    ud_deaths.gone = calloc(size, sizeof(bool));
    ud_deaths.log = calloc(size, sizeof(uint32_t));
    if (*ud_job.settings.dying_list) {
        if (!(emulation.listed = calloc(size, sizeof(bool))))
            return false;
        ud_parse_ranks(ud_job.settings.dying_list, ud_job.size, emulation.listed);
        ud_job.plays_dead = emulation.listed[ud_job.self];
    }
    return ud_deaths.dead && ud_deaths.gone && ud_deaths.log &&
           (!ud_job.record || ud_silence_open());
}

void ud_membership_close(void)
{
    free(ud_deaths.dead);
    free(ud_deaths.gone);
    free(ud_deaths.log);
    free(emulation.listed);
    ud_deaths.dead = ud_deaths.gone = emulation.listed = NULL;
    ud_deaths.log = NULL;
    ud_silence_close();
}

static void mark_dead(uint32_t process)
{
    if (ud_deaths.dead[process])
        return;
    ud_deaths.dead[process] = true;
    ud_deaths.log[ud_deaths.count++] = process;
    if (ud_job.link)
        ud_link_forget(ud_job.link, process);
}

/* A ring would lose the news to a lap. */
static void tell(uint32_t to, uint32_t dead)
{
    uint8_t flags = ud_job.mate_of[to] == UD_NO_MATE ? 0 : UD_FINAL;
    ud_post_news(to, (struct ud_header){.kind = UD_DEATH, .flags = flags, .request = dead});
}

/* To the first process that is left at each power of two along the ring. */
static void flood(uint32_t dead)
{
    for (uint32_t step = 1; step < ud_job.size; step *= 2) {
        for (uint32_t offset = step; offset < 2 * step && offset < ud_job.size; offset++) {
            uint32_t to = (ud_job.self + offset) % ud_job.size;
            if (!ud_deaths.gone[to]) {
                tell(to, dead);
                break;
            }
        }
    }
}

void ud_bury(uint32_t process)
{
    if (ud_deaths.gone[process] || ud_job.evicted)
        return;
    if (process == ud_job.self) {
        ud_job.evicted = true;
        if (ud_job.record)
            ud_job.record->stage = UD_OUSTED;
    } else {
        ud_deaths.gone[process] = true;
        ud_deaths.gone_view += ud_death_mark(process);
        mark_dead(process);
    }
    ud_deaths.gone_count++;
    if (ud_job.mate_of[process] != UD_NO_MATE)
        ud_shm_evict(ud_job.shm, ud_job.mate_of[process]); /* for it to find, should it wake */
    flood(process);
    ud_replan_all_comms();
}

void ud_share_deaths(uint32_t to)
{
    /* A transport takes only so many frames at once, so each turn goes on where the last ended. */
    enum { BATCH = 256 };
    static uint32_t next;
    for (uint32_t i = 0; i < ud_deaths.count && i < BATCH; i++) {
        uint32_t process = ud_deaths.log[next++ % ud_deaths.count];
        if (ud_deaths.gone[process])
            tell(to, process);
    }
}

void ud_membership_receive(const struct ud_header *header)
{
    uint32_t sender = header->sender;
    if (ud_deaths.gone[sender] || ud_job.evicted) {
        if (header->kind == UD_PING || header->kind == UD_VOTE || header->kind == UD_CALL)
            tell(sender, ud_job.evicted ? ud_job.self : sender);
    } else if (header->kind == UD_DEATH) {
        if (header->request < ud_job.size)
            ud_bury(header->request);
    } else if (header->kind == UD_PING || header->kind == UD_PONG) {
        if (header->kind == UD_PING)
            ud_post_news(sender, (struct ud_header){.kind = UD_PONG, .view = ud_deaths.gone_view});
        if (header->view != ud_deaths.gone_view)
            ud_share_deaths(sender);
        ud_silence_heard(sender);
    } else {
        ud_agreement_receive(header);
    }
}

void ud_note_first_broadcast(void)
{
    if (emulation.listed && !emulation.announce)
        emulation.announce = ud_now() + ud_job.settings.detection_delay;
}

static void announce_emulated_deaths(void)
{
    for (uint32_t process = 0; process < ud_job.size; process++)
        if (emulation.listed[process])
            mark_dead(process);
    free(emulation.listed);
    emulation.listed = NULL;
    ud_replan_all_comms();
}

void ud_membership_tick(ud_time now)
{
    /* This process first: one that wakes up evicted must not bury the mates that have left since.
     */
    enum { MATES_A_TICK = 16 };
    if (ud_job.shm && ud_shm_is_dead(ud_job.shm, ud_job.mate_of[ud_job.self]))
        ud_bury(ud_job.self);
    for (uint32_t i = 0; ud_job.shm && i < MATES_A_TICK && i < ud_job.mate_count; i++) {
        next_mate = (next_mate + 1) % ud_job.mate_count;
        if (ud_shm_is_dead(ud_job.shm, (uint16_t)next_mate))
            ud_bury(ud_job.mates[next_mate]);
    }
    if (emulation.listed && emulation.announce && now >= emulation.announce)
        announce_emulated_deaths();
    if (ud_job.record)
        ud_silence_tick(now);
}
