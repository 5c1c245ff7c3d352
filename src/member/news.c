/* How deaths and revocations reach everybody.
 *
 * A process writes what it learns in a journal, and sends each neighbour the entries that this one
 * has not acknowledged, until it does. A neighbour that replaces a dead one starts from the first
 * entry, and so does a node's new leader. So whatever one survivor knows, all come to know.
 *
 * A first death leaves at once to all neighbours. In a longer burst the frames leave at a fixed
 * pace, to the neighbours in turn, and each carries all that has gathered for it meanwhile. */
#include <stdlib.h>

#include "src/member/state.h"

enum {
    FACTS_A_FRAME = UD_MEMBER_PAYLOAD / sizeof(struct ud_fact),
    NEWS_BURST = 24,
    SHARES_BURST = 8,
    MOST_UNANSWERED = 8, /* frames to one neighbour */
    TRIES_ALONE = 3,     /* before strangers are told too */
    MOST_DOUBLINGS = 7,  /* of the patience */
};

/* Far longer than any frame is under way, so that a forgotten revocation does not come back. */
#define REVOCATION_AGE (60000 * UD_MILLISECOND)

void ud_record_fact(struct ud_member_state *state, struct ud_fact fact)
{
    struct ud_news *news = &state->news;
    if (UD_APPEND(&news->journal, (struct ud_journal_entry){fact, news->latest + 1, state->now}))
        news->latest++;
    else
        ud_oust(state, UD_FORGETFUL);
}

size_t ud_journal_after(const struct ud_news *news, uint64_t number)
{
    size_t index = news->journal.count;
    for (size_t low = 0; low < index && number < news->latest;) {
        size_t middle = low + (index - low) / 2;
        if (news->journal.items[middle].number <= number)
            low = middle + 1;
        else
            index = middle;
    }
    return index;
}

static void forget_revocation(struct ud_member_state *state, uint64_t communicator)
{
    struct ud_news *news = &state->news;
    if (state->setup.host->forgets)
        state->setup.host->forgets(state->member, communicator);
    struct ud_entry *entry = ud_map_find(&news->revocations, communicator, 0);
    ud_map_remove(&news->revocations, entry);
    free(entry);
}

/* Drops the old revocations that every neighbour has, as far as there are too many. */
static void sweep_revocations(struct ud_member_state *state)
{
    struct ud_news *news = &state->news;
    uint64_t spread = state->entries_told;
    for (uint32_t i = 0; i < ud_neighbour_count(state); i++)
        if (ud_is_told_news(state, &state->neighbours[i]))
            spread = ud_min(spread, state->neighbours[i].noted);
    size_t kept = 0;
    for (size_t i = 0; i < news->journal.count; i++) {
        const struct ud_journal_entry *entry = &news->journal.items[i];
        if (entry->fact.kind == UD_REVOKED_ID && news->revocations.count > UD_REVOCATIONS_KEPT &&
            entry->number <= spread && state->now - entry->learnt > REVOCATION_AGE)
            forget_revocation(state, entry->fact.communicator);
        else
            news->journal.items[kept++] = *entry;
    }
    news->journal.count = kept;
    news->sweep_at = 2 * (size_t)news->revocations.count;
}

void ud_learn_revocation(struct ud_member_state *state, uint64_t communicator)
{
    struct ud_news *news = &state->news;
    if (ud_map_find(&news->revocations, communicator, 0))
        return;
    if (news->revocations.count >= news->sweep_at)
        sweep_revocations(state);
    struct ud_entry *entry = malloc(sizeof *entry);
    if (!entry) {
        ud_oust(state, UD_FORGETFUL);
        return;
    }
    ud_map_add(&news->revocations, entry, communicator, 0);
    ud_record_fact(state, (struct ud_fact){.kind = UD_REVOKED_ID, .communicator = communicator});
}

void ud_news_free(struct ud_news *news)
{
    for (struct ud_entry *entry = ud_map_next(&news->revocations, NULL), *next = NULL; entry;
         entry = next) {
        next = ud_map_next(&news->revocations, entry);
        free(entry);
    }
    ud_map_free(&news->revocations);
    free(news->journal.items);
}

static bool names_deaths(const struct ud_member_state *state, const struct ud_fact *fact)
{
    return (fact->kind == UD_ENDED || fact->kind == UD_EVICTED_RUN) &&
           fact->seats.end <= state->setup.seating.size;
}

void ud_take_revocations(struct ud_member_state *state, const struct ud_frame *news)
{
    const struct ud_fact *facts = news->payload.bytes;
    for (size_t i = 0; i < news->header.length / sizeof *facts && !state->member->exit; i++)
        if (facts[i].kind == UD_REVOKED_ID)
            ud_learn_revocation(state, facts[i].communicator);
}

/* UD_NEWS carries the sender's entries after `communicator` up to `position`. UD_NOTED returns the
 * two numbers, so a receiver keeps nothing about its senders. */
void ud_take_news(struct ud_member_state *state, uint32_t from, const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    const struct ud_fact *facts = frame->payload.bytes;
    size_t count = header->length / sizeof *facts;
    for (size_t i = 0; i < count; i++)
        if (names_deaths(state, &facts[i]) && ud_run_has(facts[i].seats, state->seat))
            ud_oust(state, UD_VOTED_OUT);
    ud_take_revocations(state, frame);
    for (size_t i = 0; i < count && !state->member->exit; i++)
        if (names_deaths(state, &facts[i]))
            ud_learn_deaths(state, facts[i].seats, facts[i].kind == UD_EVICTED_RUN);
    struct ud_header noted = {
        .kind = UD_NOTED, .communicator = header->communicator, .position = header->position};
    if (header->flags & UD_PLEASE_ACK && !state->member->exit)
        ud_member_send(state, from, noted, NULL, 0);
}

void ud_take_noted(struct ud_member_state *state, uint32_t from, const struct ud_header *header)
{
    struct ud_neighbour *neighbour = ud_find_neighbour(state, from);
    if (!neighbour || header->position <= neighbour->noted || header->position > state->news.latest)
        return;
    if (header->communicator > neighbour->noted)
        return; /* an earlier frame is lost or late */
    neighbour->noted = header->position;
    neighbour->sent = ud_max(neighbour->sent, neighbour->noted);
    neighbour->unanswered = neighbour->tries = 0;
    neighbour->retry = state->now + state->setup.patience;
}

/* When the next frame may leave, if at most `burst` are to be ahead of the pace. */
static ud_time next_allowed(const struct ud_member_state *state, ud_time paid, uint32_t burst)
{
    return paid - ud_min(paid, (burst - 1) * state->setup.pace);
}

static void pay(const struct ud_member_state *state, ud_time *paid)
{
    *paid = ud_max(*paid, state->now) + state->setup.pace;
}

void ud_share_deaths_with(struct ud_member_state *state, uint32_t seat)
{
    struct ud_news *news = &state->news;
    if (state->now < next_allowed(state, news->shares_paid, SHARES_BURST))
        return;
    pay(state, &news->shares_paid);
    struct ud_fact facts[FACTS_A_FRAME];
    for (size_t i = 0, count = 0; i < news->journal.count; i++) {
        if (news->journal.items[i].fact.kind != UD_REVOKED_ID)
            facts[count++] = news->journal.items[i].fact;
        if (count == FACTS_A_FRAME || (count && i + 1 == news->journal.count)) {
            ud_member_send(state, seat, (struct ud_header){.kind = UD_NEWS}, facts,
                           count * sizeof *facts);
            count = 0;
        }
    }
}

static void send_entries(struct ud_member_state *state, struct ud_neighbour *neighbour)
{
    struct ud_news *news = &state->news;
    struct ud_fact facts[FACTS_A_FRAME];
    struct ud_header header = {.kind = UD_NEWS, .flags = UD_PLEASE_ACK};
    header.communicator = neighbour->sent;
    size_t index = ud_journal_after(news, neighbour->sent);
    size_t count = ud_min(FACTS_A_FRAME, news->journal.count - index);
    for (size_t i = 0; i < count; i++)
        facts[i] = news->journal.items[index + i].fact;
    header.position = news->journal.items[index + count - 1].number;

    if (neighbour->sent == neighbour->noted)
        neighbour->retry = state->now + (state->setup.patience << neighbour->tries);
    neighbour->sent = header.position;
    neighbour->unanswered++;
    pay(state, &news->news_paid);
    ud_member_send(state, neighbour->seat, header, facts, count * sizeof *facts);
}

static bool wants_entries(const struct ud_member_state *state, const struct ud_neighbour *neighbour)
{
    return neighbour->sent < state->news.latest && neighbour->unanswered < MOST_UNANSWERED &&
           ud_is_told_news(state, neighbour);
}

/* A neighbour that does not answer may have died, while those who know of that are in turn sending
 * to a dead process. Telling strangers gets the news round both. */
static void rewind_if_overdue(struct ud_member_state *state, struct ud_neighbour *neighbour)
{
    if (neighbour->sent == neighbour->noted || state->now < neighbour->retry)
        return;
    neighbour->sent = neighbour->noted;
    neighbour->unanswered = 0;
    if (neighbour->tries < MOST_DOUBLINGS)
        neighbour->tries++;
    uint32_t stranger = neighbour->tries < TRIES_ALONE
                            ? UD_NOBODY
                            : ud_draw_stranger(state, ud_is_remote(state, neighbour));
    if (stranger != UD_NOBODY)
        ud_share_deaths_with(state, stranger);
}

ud_time ud_spread_news(struct ud_member_state *state)
{
    struct ud_news *news = &state->news;
    uint32_t count = news->latest ? ud_neighbour_count(state) : 0;
    for (uint32_t i = 0; i < count; i++)
        rewind_if_overdue(state, &state->neighbours[i]);

    ud_time deadline = UD_NEVER;
    for (uint32_t skipped = 0; skipped < count; news->turn = (news->turn + 1) % count) {
        struct ud_neighbour *neighbour = &state->neighbours[news->turn];
        if (!wants_entries(state, neighbour)) {
            skipped++;
            continue;
        }
        ud_time allowed = next_allowed(state, news->news_paid, NEWS_BURST);
        if (state->now < allowed) {
            deadline = allowed;
            break;
        }
        send_entries(state, neighbour);
        skipped = 0;
    }
    for (uint32_t i = 0; i < count; i++)
        if (state->neighbours[i].sent != state->neighbours[i].noted)
            deadline = ud_min(deadline, state->neighbours[i].retry);
    return deadline;
}
