/* Agreement among survivors.
 *
 * All vote to the lowest live rank, which decides once it has every live rank's vote in its own
 * view. If it dies, the next takes over and calls for votes; whoever has decided answers with the
 * decision instead. A rank votes anew only once it ignores the old coordinator, so no survivor can
 * still take up a decision that the new one has not seen. */
#include "src/runtime/agree.h"

#include <stdlib.h>
#include <string.h>

#include "src/runtime/post.h"

#define FINALE UINT64_MAX /* the id under which all processes agree to end */
#define REPEAT (10 * UD_MILLISECOND)

static uint32_t voter(const struct ud_ballot *ballot, uint32_t rank)
{
    return ballot->group ? ud_member(ballot->group, rank) : rank;
}

static bool is_out(const struct ud_ballot *ballot, uint32_t process)
{
    struct ud_runtime *runtime = ballot->runtime;
    return (ballot->group ? runtime->deaths.absent : runtime->deaths.dead)[process];
}

static void post(struct ud_runtime *runtime, uint32_t to, enum ud_kind kind,
                 const struct ud_decision *state)
{
    /* A ring would lose a decision to a lap, and it may be forgotten before it is asked for. */
    bool is_final = kind == UD_DECISION &&
                    (runtime->broadcasts.engine.unattended || runtime->mate_of[to] != UD_NO_MATE);
    ud_post_news(runtime, to,
                 (struct ud_header){.kind = (uint8_t)kind,
                                    .flags = is_final ? UD_FINAL : 0,
                                    .communicator = state->id,
                                    .request = state->round,
                                    .view = state->view,
                                    .position = state->flag});
}

/* One entry a communicator, so that a busy one does not push the others out. */
static struct ud_decision *remembered(struct ud_runtime *runtime, uint64_t id)
{
    struct ud_agreements *agreements = &runtime->membership.agreements;
    for (uint32_t i = 0; i < UD_REMEMBERED && i < agreements->decision_count; i++)
        if (agreements->decisions[i].id == id)
            return &agreements->decisions[i];
    return NULL;
}

static void decide(struct ud_ballot *ballot)
{
    struct ud_runtime *runtime = ballot->runtime;
    struct ud_agreements *agreements = &runtime->membership.agreements;
    struct ud_decision *entry = remembered(runtime, ballot->state.id);
    *(entry ? entry : &agreements->decisions[agreements->decision_count++ % UD_REMEMBERED]) =
        ballot->state;
    ballot->decided = true;
    for (uint32_t rank = 0; ballot->coordinator == runtime->self && rank < ballot->size; rank++)
        if (voter(ballot, rank) != runtime->self && !is_out(ballot, voter(ballot, rank)))
            post(runtime, voter(ballot, rank), UD_DECISION, &ballot->state);
}

static void take_view(struct ud_ballot *ballot)
{
    struct ud_runtime *runtime = ballot->runtime;
    uint32_t view = 0;
    for (uint32_t rank = ballot->size; rank--;) {
        if (is_out(ballot, voter(ballot, rank)))
            view += ud_death_mark(voter(ballot, rank));
        else
            ballot->coordinator = voter(ballot, rank);
    }
    if (view != ballot->state.view) {
        memset(ballot->voted, false, runtime->size);
        ballot->repeat = 0;
    }
    ballot->state.view = view;
    ballot->deaths = runtime->deaths.absent_count + runtime->deaths.dead_count;
    ballot->voted[runtime->self] = true;
}

static bool is_current(const struct ud_ballot *ballot)
{
    struct ud_runtime *runtime = ballot->runtime;
    return ballot->deaths == runtime->deaths.absent_count + runtime->deaths.dead_count;
}

void ud_agreement_receive(struct ud_runtime *runtime, const struct ud_header *header)
{
    struct ud_agreements *agreements = &runtime->membership.agreements;
    const struct ud_decision *past = remembered(runtime, header->communicator);
    if (past && past->round == header->request) {
        if (header->kind != UD_DECISION) {
            post(runtime, header->sender, UD_DECISION, past);
            agreements->last_late_vote = ud_now();
        }
        return;
    }
    struct ud_ballot *ballot = NULL;
    LIST_FOREACH (ballot, &agreements->ballots, all)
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
        ud_share_deaths(runtime, header->sender);
    } else if (header->kind == UD_VOTE) {
        ballot->state.flag &= (uint32_t)header->position;
        ballot->voted[header->sender] = true;
    } else {
        post(runtime, header->sender, UD_VOTE, &ballot->state);
    }
}

bool ud_ballot_advance(void *context)
{
    struct ud_ballot *ballot = context;
    struct ud_runtime *runtime = ballot->runtime;
    if (ballot->decided || runtime->deaths.evicted)
        return runtime->deaths.evicted || !runtime->link || !runtime->link->unposted_finals;
    if (!is_current(ballot))
        take_view(ballot);
    ud_time now = ud_now();
    bool repeat = now >= ballot->repeat;
    if (repeat)
        ballot->repeat = now + REPEAT + (ud_time)ballot->size * 10000;
    if (ballot->coordinator != runtime->self) {
        if (repeat)
            post(runtime, ballot->coordinator, UD_VOTE, &ballot->state);
        return false;
    }
    bool complete = true;
    for (uint32_t rank = 0; rank < ballot->size && (complete || repeat); rank++) {
        uint32_t process = voter(ballot, rank);
        if (ballot->voted[process] || is_out(ballot, process))
            continue;
        complete = false;
        if (repeat)
            post(runtime, process, UD_CALL, &ballot->state);
    }
    if (complete)
        decide(ballot);
    return false;
}

/* Every survivor has voted in the decided view, so some start of its log is that view. */
static uint32_t deaths_in_view(struct ud_ballot *ballot)
{
    struct ud_runtime *runtime = ballot->runtime;
    bool *is_member = memset(ballot->voted, false, runtime->size);
    for (uint32_t rank = 0; rank < ballot->size; rank++)
        is_member[voter(ballot, rank)] = true;
    uint32_t count = 0;
    for (uint32_t view = 0; view != ballot->state.view && count < runtime->deaths.absent_count;
         count++)
        view +=
            is_member[runtime->deaths.log[count]] ? ud_death_mark(runtime->deaths.log[count]) : 0;
    return count;
}

bool ud_ballot_open(struct ud_runtime *runtime, struct ud_ballot *ballot, struct ud_comm *comm,
                    uint32_t flag)
{
    *ballot = (struct ud_ballot){
        .runtime = runtime,
        .group = comm ? comm->group : NULL,
        .state = {comm ? comm->id : FINALE, comm ? comm->agreements++ : 0, flag, 0},
        .size = comm ? comm->group->size : runtime->size,
        .voted = calloc(runtime->size, sizeof(bool))};
    if (!ballot->voted)
        return false;
    if (comm)
        ud_note_first_broadcast(runtime);
    take_view(ballot);
    LIST_INSERT_HEAD(&runtime->membership.agreements.ballots, ballot, all);
    return true;
}

uint32_t ud_ballot_close(struct ud_ballot *ballot)
{
    LIST_REMOVE(ballot, all);
    uint32_t deaths = deaths_in_view(ballot);
    free(ballot->voted);
    return deaths;
}
