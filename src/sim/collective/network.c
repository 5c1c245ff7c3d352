/* A trial's network, scheduler and killer. It is fair only in that it relents when nothing has
 * moved for a while; if nothing moves even then, the protocol hangs. */
#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "src/sim/collective/stage.h"

enum { RELENT_AFTER = 4 * UD_TRIAL_PATIENCE, HANG_AFTER = 400 * UD_TRIAL_PATIENCE };

/* What an event is: one of these, the sight of a process's death, or a letter's index. */
enum { STEP, ALARM, HALT, NEWS, LETTER = NEWS + UD_TRIAL_RANKS };

void ud_narrate(const struct ud_player *player, const char *format, ...)
{
    FILE *trace = player->stage->trace;
    if (!trace || ud_is_among(player->stage->halted, player))
        return;
    fprintf(trace, "%9" PRIu64 "  process %-2u ", player->stage->queue.now,
            player->collective.self);
    va_list values;
    va_start(values, format);
    vfprintf(trace, format, values);
    va_end(values);
    fputc('\n', trace);
}

void ud_accuse(const struct ud_player *player, const char *format, ...)
{
    struct ud_findings *findings = player->stage->findings;
    if (*findings->broken || ud_is_among(player->stage->halted, player))
        return;
    int used =
        snprintf(findings->broken, sizeof findings->broken, "process %u ", player->collective.self);
    va_list values;
    va_start(values, format);
    vsnprintf(findings->broken + used, sizeof findings->broken - (size_t)used, format, values);
    va_end(values);
    ud_narrate(player, "BROKEN: %s", findings->broken + used);
}

static void narrate_frame(const struct ud_player *player, const char *verb, uint32_t peer,
                          const struct ud_header *header)
{
    if (player->stage->trace)
        ud_narrate(player,
                   "%s %d: %s, lane %x, number %u, slice %d, step %#x, flags %#x, view %08x", verb,
                   (int)peer, ud_kind_name(header->kind), header->request, header->number,
                   (int)header->slice, header->step, header->flags, header->view);
}

static bool strikes(struct ud_stage *stage, uint32_t percent)
{
    return percent && stage->queue.now - stage->last_progress < RELENT_AFTER &&
           ud_chance(&stage->dice, percent);
}

static ud_time delay(struct ud_stage *stage)
{
    bool late = strikes(stage, stage->trial->lateness);
    return 100 + ud_roll(&stage->dice, late ? 1000U << ud_roll(&stage->dice, 6) : 200);
}

static void post(struct ud_stage *stage, ud_time after, uint32_t process, uint32_t what)
{
    ud_queue_push(&stage->queue, (struct ud_event){stage->queue.now + after, process, what});
}

/* The mates see it, and so does one process anywhere, as if the supervisor had told it. */
static void show_death(struct ud_player *player)
{
    struct ud_stage *stage = player->stage;
    struct ud_collective *collective = &player->collective;
    uint32_t ranks = stage->trial->ranks;
    uint32_t told = (collective->self + 1 + ud_roll(&stage->dice, ranks - 1)) % ranks;
    for (uint32_t other = 0; other < ranks; other++)
        if (other != collective->self &&
            (other == told || collective->host->is_mate(collective, other)))
            post(stage, ud_roll(&stage->dice, stage->trial->detection), other,
                 NEWS + collective->self);
}

static bool is_cut(const struct ud_stage *stage, uint32_t from, uint32_t to)
{
    const struct ud_trial *trial = stage->trial;
    return (trial->cut_off >> from ^ trial->cut_off >> to) & 1 &&
           stage->queue.now >= trial->cut_from && stage->queue.now < trial->cut_until;
}

/* Counts one action, and tells whether the process runs to do it. One that dies inside a call runs
 * to the end of that, but unheard. One that is evicted goes on, while the others stop listening. */
static bool goes_on(struct ud_player *player)
{
    struct ud_stage *stage = player->stage;
    const struct ud_trial *trial = stage->trial;
    uint32_t self = player->collective.self;
    if (player->age++ == trial->lifetime[self]) {
        ud_narrate(player, ud_is_among(trial->evictees, player) ? "is evicted" : "dies");
        stage->dead |= 1U << self;
        stage->findings->deaths++;
        stage->last_progress = stage->queue.now;
        if (!ud_is_among(trial->unwitnessed, player))
            show_death(player);
        if (ud_is_among(trial->evictees, player))
            post(stage, ud_roll(&stage->dice, 3 * trial->detection), self, HALT);
        else
            stage->halted |= 1U << self;
    }
    return !ud_is_among(stage->halted, player);
}

static bool is_membership(const struct ud_frame *frame)
{
    return frame->header.kind >= UD_PING;
}

static void mail(struct ud_stage *stage, uint32_t to, const struct ud_frame *frame)
{
    if (is_cut(stage, frame->header.sender, to) || strikes(stage, stage->trial->loss))
        return;
    struct ud_trial_letter letter = {.frame = *frame};
    if (frame->header.length && (!frame->payload.seal || ud_chance(&stage->dice, 50))) {
        letter.copy = ud_must(malloc(frame->header.length));
        memcpy(letter.copy, frame->payload.bytes, frame->header.length);
        letter.frame.payload = (struct ud_payload){.bytes = letter.copy};
    }
    uint32_t what = LETTER + (uint32_t)stage->letters.count;
    if (!UD_APPEND(&stage->letters, letter))
        ud_must(NULL);
    post(stage, delay(stage), to, what);
    if (strikes(stage, stage->trial->repetition))
        post(stage, 8 * delay(stage), to, what);
}

void ud_stage_send(struct ud_player *player, uint32_t to, const struct ud_frame *frame)
{
    struct ud_collective *collective = &player->collective;
    uint32_t ranks = player->stage->trial->ranks;
    if (!goes_on(player))
        return;
    narrate_frame(player, "sends to", to, &frame->header);
    if (frame->header.length > UD_MAX_CHUNK >> UD_TRIAL_MINIATURE)
        ud_accuse(player, "sent a message that is too long");
    if (to == UD_NODE_MATES) {
        for (uint32_t mate = 0; mate < ranks; mate++)
            if (mate != collective->self && collective->host->is_mate(collective, mate))
                mail(player->stage, mate, frame);
    } else if (to < ranks && to != collective->self) {
        mail(player->stage, to, frame);
    } else {
        ud_accuse(player, "sent a %s to process %u", ud_kind_name(frame->header.kind), to);
    }
}

static void deliver(struct ud_player *player, struct ud_frame frame)
{
    if (!is_membership(&frame) && player->known_dead >> frame.header.sender & 1)
        return;
    narrate_frame(player, "hears from", frame.header.sender, &frame.header);
    if (is_membership(&frame))
        ud_member_receive(&player->member, &frame, player->stage->queue.now);
    else
        ud_collective_receive(&player->collective, &frame);
}

static void handle(struct ud_player *player, uint32_t what)
{
    struct ud_stage *stage = player->stage;
    uint32_t self = player->collective.self;
    ud_time now = stage->queue.now;
    if (what == HALT)
        stage->halted |= 1U << self;
    if (what == ALARM && now < player->alarm)
        return;
    if (now >= player->asleep_until && strikes(stage, stage->trial->drowsiness))
        player->asleep_until = now + ud_roll(&stage->dice, 2 * UD_TRIAL_PATIENCE);
    if (now < player->asleep_until) {
        post(stage, player->asleep_until - now, self, what);
        return;
    }
    if (what == ALARM)
        player->alarm = UD_NEVER;
    if (!goes_on(player))
        return;
    stage->findings->events++;
    if (what >= LETTER)
        deliver(player, stage->letters.items[what - LETTER].frame);
    else if (what >= NEWS)
        ud_member_bury(&player->member, &(uint32_t){what - NEWS}, 1, now);
    ud_member_tick(&player->member, now);

    ud_player_inspect(player);
    if (ud_player_step(player)) {
        stage->last_progress = now;
        post(stage, delay(stage) / 2, self, STEP);
    }
    ud_time due = ud_collective_tick(&player->collective, now);
    ud_player_inspect(player);
    ud_time alarm = ud_min(due, ud_member_deadline(&player->member));
    if (alarm < player->alarm) {
        player->alarm = alarm;
        post(stage, alarm - now, self, ALARM);
    }
    if (due == now) /* the tick has done work, which may have ended a call */
        post(stage, 0, self, STEP);
}

/* A rank whose last frames were lost waits out a time limit in the second parting. That is safe,
 * since some rank has left, and so all are through the first. So does one that meets a silence
 * there, since it evicts nobody any more. */
static void judge_ends(struct ud_stage *stage)
{
    bool has_one_left = false;
    for (uint32_t process = 0; process < stage->trial->ranks; process++)
        has_one_left |= stage->players[process].has_left;
    for (uint32_t process = 0; process < stage->trial->ranks; process++) {
        const struct ud_player *player = &stage->players[process];
        bool meets_silence = stage->trial->cut_off || stage->dead & ~player->known_dead;
        bool may_wait = player->partings == UD_SECOND_PARTING &&
                        (meets_silence || (has_one_left && (stage->trial->loss || stage->dead)));
        if (!player->has_left && !may_wait && !ud_is_among(stage->dead, player))
            ud_accuse(player, "hangs, after %u of %u calls and in parting %u", player->finished,
                      stage->trial->calls, player->partings);
    }
    ud_judge_sides(stage);
    ud_judge_survivors(stage);
}

/* Whether all that still run are in the last wait, which nobody will end. */
static bool is_over(const struct ud_stage *stage)
{
    ud_time quiet = stage->queue.now - stage->last_progress;
    for (uint32_t process = 0; quiet > 2 * RELENT_AFTER && process < stage->trial->ranks; process++)
        if (!(stage->dead >> process & 1) && stage->players[process].partings < UD_SECOND_PARTING)
            return quiet > HANG_AFTER;
    return quiet > 2 * RELENT_AFTER;
}

uint32_t ud_run_trial(const struct ud_trial *trial, FILE *trace, struct ud_findings *findings)
{
    size_t unused = (UD_TRIAL_RANKS - trial->ranks) * sizeof(struct ud_player);
    struct ud_stage *stage = memset(ud_must(malloc(sizeof *stage)), 0, sizeof *stage - unused);
    stage->trial = trial;
    stage->findings = findings;
    stage->trace = trace;
    stage->dice = ~trial->seed;
    stage->world =
        ud_must(ud_roster_new(&(struct ud_members){trial->ranks, NULL, trial->places, NULL}));
    findings->runs++;
    for (uint32_t rank = 0; rank < trial->ranks; rank++) {
        struct ud_player *player = &stage->players[trial->processes[rank]];
        player->stage = stage;
        player->rank = rank;
        player->alarm = UD_NEVER;
        ud_player_begin(player);
        post(stage, delay(stage), trial->processes[rank], STEP);
    }
    for (struct ud_event event;
         !*findings->broken && ud_queue_pop(&stage->queue, &event) && !is_over(stage);) {
        struct ud_player *player = &stage->players[event.rank];
        if (!ud_is_among(stage->halted, player) && !player->has_left)
            handle(player, event.what);
    }
    judge_ends(stage);

    for (uint32_t process = 0; process < trial->ranks; process++)
        ud_player_end(&stage->players[process]);
    for (size_t i = 0; i < stage->letters.count; i++)
        free(stage->letters.items[i].copy);
    uint32_t dead = stage->dead;
    free(stage->letters.items);
    ud_roster_free(stage->world);
    ud_queue_free(&stage->queue);
    free(stage);
    return dead;
}
