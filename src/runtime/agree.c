/* Agreement among survivors.
 *
 * All vote to the lowest live rank, which decides once it has every live rank's vote in its own
 * view. If it dies, the next takes over and calls for votes; whoever has decided answers with the
 * decision instead. A rank votes anew only once it ignores the old coordinator, so no survivor can
 * still take up a decision that the new one has not seen. */
#include <stdlib.h>
#include <string.h>

#include "src/runtime/membership.h"
#include "undying.h"

#define FINALE UINT64_MAX /* the id under which all processes agree to end */
#define REPEAT (10 * UD_MILLISECOND)

struct decision {
    uint64_t id;
    uint32_t round, flag, view;
};

struct ballot {
    LIST_ENTRY(ballot) all;
    const struct ud_group *group; /* NULL in the finale */
    struct decision state;
    bool decided;
    uint32_t size, deaths, coordinator;
    ud_time repeat;
    bool *voted; /* by process, in the current view */
};

/* A rank that lacks a decision is still inside that agreement, so the latest ones are enough. */
enum { REMEMBERED = 256 };
static struct decision decisions[REMEMBERED];
static uint32_t decision_count;
static LIST_HEAD(, ballot) ballots;
static ud_time last_late_vote;

ud_time ud_last_late_vote(void)
{
    return last_late_vote;
}

static uint32_t voter(const struct ballot *ballot, uint32_t rank)
{
    return ballot->group ? ud_member(ballot->group, rank) : rank;
}

static bool is_out(const struct ballot *ballot, uint32_t process)
{
    return (ballot->group ? ud_deaths.dead : ud_deaths.gone)[process];
}

static void post(uint32_t to, enum ud_kind kind, const struct decision *state)
{
    /* A ring would lose a decision to a lap, and it may be forgotten before it is asked for. */
    bool is_final =
        kind == UD_DECISION && (ud_job.engine.unattended || ud_job.mate_of[to] != UD_NO_MATE);
    ud_post_news(to, (struct ud_header){.kind = (uint8_t)kind,
                                        .flags = is_final ? UD_FINAL : 0,
                                        .communicator = state->id,
                                        .request = state->round,
                                        .view = state->view,
                                        .position = state->flag});
}

/* One entry a communicator, so that a busy one does not push the others out. */
static struct decision *remembered(uint64_t id)
{
    for (uint32_t i = 0; i < REMEMBERED && i < decision_count; i++)
        if (decisions[i].id == id)
            return &decisions[i];
    return NULL;
}

static void decide(struct ballot *ballot)
{
    struct decision *entry = remembered(ballot->state.id);
    *(entry ? entry : &decisions[decision_count++ % REMEMBERED]) = ballot->state;
    ballot->decided = true;
    for (uint32_t rank = 0; ballot->coordinator == ud_job.self && rank < ballot->size; rank++)
        if (voter(ballot, rank) != ud_job.self && !is_out(ballot, voter(ballot, rank)))
            post(voter(ballot, rank), UD_DECISION, &ballot->state);
}

static void take_view(struct ballot *ballot)
{
    uint32_t view = 0;
    for (uint32_t rank = ballot->size; rank--;) {
        if (is_out(ballot, voter(ballot, rank)))
            view += ud_death_mark(voter(ballot, rank));
        else
            ballot->coordinator = voter(ballot, rank);
    }
    if (view != ballot->state.view) {
        memset(ballot->voted, false, ud_job.size);
        ballot->repeat = 0;
    }
    ballot->state.view = view;
    ballot->deaths = ud_deaths.count + ud_deaths.gone_count;
    ballot->voted[ud_job.self] = true;
}

static bool is_current(const struct ballot *ballot)
{
    return ballot->deaths == ud_deaths.count + ud_deaths.gone_count;
}

void ud_agreement_receive(const struct ud_header *header)
{
    const struct decision *past = remembered(header->communicator);
    if (past && past->round == header->request) {
        if (header->kind != UD_DECISION) {
            post(header->sender, UD_DECISION, past);
            last_late_vote = ud_now();
        }
        return;
    }
    struct ballot *ballot = NULL;
    LIST_FOREACH (ballot, &ballots, all)
        if (ballot->state.id == header->communicator && ballot->state.round == header->request)
            break;
    if (!ballot)
        return;
    if (!is_current(ballot))
        take_view(ballot);
    if (header->kind == UD_DECISION) {
        ballot->state.flag = (uint32_t)header->position;
        ballot->state.view = header->view;
        decide(ballot);
    } else if (header->view != ballot->state.view) {
        ud_share_deaths(header->sender);
    } else if (header->kind == UD_VOTE) {
        ballot->state.flag &= (uint32_t)header->position;
        ballot->voted[header->sender] = true;
    } else {
        post(header->sender, UD_VOTE, &ballot->state);
    }
}

static bool advance(void *context)
{
    struct ballot *ballot = context;
    if (ballot->decided || ud_job.evicted)
        return ud_job.evicted || !ud_job.link || !ud_job.link->unposted_finals;
    if (!is_current(ballot))
        take_view(ballot);
    ud_time now = ud_now();
    bool repeat = now >= ballot->repeat;
    if (repeat)
        ballot->repeat = now + REPEAT + (ud_time)ballot->size * 10000;
    if (ballot->coordinator != ud_job.self) {
        if (repeat)
            post(ballot->coordinator, UD_VOTE, &ballot->state);
        return false;
    }
    bool complete = true;
    for (uint32_t rank = 0; rank < ballot->size && (complete || repeat); rank++) {
        uint32_t process = voter(ballot, rank);
        if (ballot->voted[process] || is_out(ballot, process))
            continue;
        complete = false;
        if (repeat)
            post(process, UD_CALL, &ballot->state);
    }
    if (complete)
        decide(ballot);
    return false;
}

/* Every survivor has voted in the decided view, so some start of its log is that view. */
static uint32_t deaths_in_view(struct ballot *ballot)
{
    bool *is_member = memset(ballot->voted, false, ud_job.size);
    for (uint32_t rank = 0; rank < ballot->size; rank++)
        is_member[voter(ballot, rank)] = true;
    uint32_t count = 0;
    for (uint32_t view = 0; view != ballot->state.view && count < ud_deaths.count; count++)
        view += is_member[ud_deaths.log[count]] ? ud_death_mark(ud_deaths.log[count]) : 0;
    return count;
}

int ud_agree(struct ud_comm *comm, uint32_t *flag, uint32_t *deaths)
{
    struct ballot ballot = {
        .group = comm ? comm->group : NULL,
        .state = {comm ? comm->id : FINALE, comm ? comm->agreements++ : 0, *flag, 0},
        .size = comm ? comm->group->size : ud_job.size,
        .voted = calloc(ud_job.size, sizeof(bool))};
    if (!ballot.voted)
        return MPI_ERR_NO_MEM;
    if (comm)
        ud_note_first_broadcast();
    take_view(&ballot);
    LIST_INSERT_HEAD(&ballots, &ballot, all);
    ud_leave();
    ud_poll_until(advance, &ballot);
    ud_enter();
    LIST_REMOVE(&ballot, all);
    *flag = ballot.state.flag;
    *deaths = deaths_in_view(&ballot);
    free(ballot.voted);
    return ud_job.evicted ? UNDYING_ERR_PROC_FAILED : MPI_SUCCESS;
}
