/* The inside of a member. Here, and in the payloads, processes go by their seats. */
#ifndef UNDYING_MEMBER_STATE_H
#define UNDYING_MEMBER_STATE_H

#include "src/base/map.h"
#include "src/member/member.h"

/* One piece of news, as it travels. */
struct ud_fact {
    enum { UD_ENDED, UD_EVICTED_RUN, UD_REVOKED_ID } kind;
    uint32_t unused;
    union {
        struct ud_run seats;
        uint64_t communicator;
    };
};

struct ud_journal_entry {
    struct ud_fact fact;
    uint64_t number; /* from 1, in the order learnt */
    ud_time learnt;
};

struct ud_neighbour {
    uint32_t seat; /* UD_NOBODY if all that could fill this place are dead */

    /* News. It has the journal up to `noted`, and has been sent it up to `sent`. */
    uint8_t unanswered, tries;
    uint64_t noted, sent;
    ud_time retry;

    /* Silence. */
    bool agrees;   /* its last answer showed the same roll as this process has */
    ud_time asked; /* the oldest ping without an answer, or UD_NEVER */
};

/* The neighbours on other nodes, or on this one, nearest first. */
struct ud_member_ring {
    struct ud_neighbour *neighbours;
    uint32_t count;
};

struct ud_news {
    UD_ARRAY(struct ud_journal_entry) journal;
    uint64_t latest;           /* the number of the last entry */
    struct ud_map revocations; /* by communicator */
    size_t sweep_at;           /* that many revocations make it worth looking for old ones */
    uint32_t turn;             /* the neighbour that is sent to next */
    /* When the frames sent so far would have left at an even pace. */
    ud_time news_paid, shares_paid;
};

struct ud_roll_call {
    uint32_t number;
    bool open;
    struct ud_set present, signers;
    bool has_quorum; /* `present` is a majority */
    ud_time since;   /* the start of the present wait: for a quorum, the absent, or signers */
};

/* Silence counts only while this process runs, so that a suspended job evicts nobody. All times of
 * silence.c and roll.c are on that clock. */
struct ud_silence {
    ud_time awake;
    ud_time next_beat, next_step;
    uint32_t turn;
    bool retired;
};

enum { UD_BEATS_A_LIMIT = 8 };

struct ud_path_check {
    uint32_t seat, next; /* the peer that was pinged last; the one whose turn comes, or UD_NOBODY */
    uint32_t silent_beats;
    bool is_unanswered;
    bool is_still_needed; /* the peer was asked for something after a whole limit of silence */
};

struct ud_member_state {
    struct ud_member *member;
    struct ud_member_setup setup;
    uint32_t seat, node;
    ud_time now, deadline;
    uint64_t dice;

    /* The dead that still count among the voters, and whether any of them may be running. */
    struct ud_set unconfirmed;
    bool unconfirmed_eviction;
    struct ud_dead absent; /* in use once somebody plays dead */

    struct ud_news news;
    struct ud_silence silence;
    struct ud_roll_call roll;
    struct ud_path_check path_check;

    /* What the host has been told. */
    size_t deaths_told;
    uint64_t entries_told;
    bool by_verdict, exit_told;

    bool leads; /* no earlier seat of this node is alive */
    struct ud_member_ring nodes, mates;
    struct ud_neighbour neighbours[]; /* those of `nodes`, then those of `mates` */
};

static inline uint32_t ud_seat_of(const struct ud_seating *seating, uint32_t process)
{
    return seating->seat_of ? seating->seat_of[process] : process;
}

static inline uint32_t ud_process_in_seat(const struct ud_member_state *state, uint32_t seat)
{
    return state->setup.seating.process_at ? state->setup.seating.process_at[seat] : seat;
}

static inline uint32_t ud_neighbour_count(const struct ud_member_state *state)
{
    return state->nodes.count + state->mates.count;
}

static inline bool ud_is_remote(const struct ud_member_state *state,
                                const struct ud_neighbour *neighbour)
{
    return neighbour < state->mates.neighbours;
}

static inline bool ud_is_told_news(const struct ud_member_state *state,
                                   const struct ud_neighbour *neighbour)
{
    return neighbour->seat != UD_NOBODY && (state->leads || !ud_is_remote(state, neighbour));
}

/* member.c */
void ud_member_send(struct ud_member_state *state, uint32_t seat, struct ud_header header,
                    const void *payload, size_t length);
/* Adds those of the seats that are new to the dead and to the journal. */
void ud_learn_deaths(struct ud_member_state *state, struct ud_run seats, bool evicted);
void ud_oust(struct ud_member_state *state, enum ud_exit why);

/* neighbours.c */
uint32_t ud_node_of_seat(const struct ud_seating *seating, uint32_t seat);
struct ud_run ud_seats_of_node(const struct ud_seating *seating, uint32_t node);
uint32_t ud_neighbours_on_ring(uint32_t ring_size);
void ud_choose_neighbours(struct ud_member_state *state);
struct ud_neighbour *ud_find_neighbour(struct ud_member_state *state, uint32_t seat);
/* A live seat drawn from this node or from the others; UD_NOBODY if there is none. */
uint32_t ud_draw_stranger(struct ud_member_state *state, bool remote);

/* news.c */
void ud_record_fact(struct ud_member_state *state, struct ud_fact fact);
void ud_learn_revocation(struct ud_member_state *state, uint64_t communicator);
/* The index of the first entry of the journal whose number is above `number`. */
size_t ud_journal_after(const struct ud_news *news, uint64_t number);
void ud_take_revocations(struct ud_member_state *state, const struct ud_frame *news);
void ud_take_news(struct ud_member_state *state, uint32_t from, const struct ud_frame *frame);
void ud_take_noted(struct ud_member_state *state, uint32_t from, const struct ud_header *header);
void ud_share_deaths_with(struct ud_member_state *state, uint32_t seat);
/* Sends what is due, and returns the next deadline. */
ud_time ud_spread_news(struct ud_member_state *state);
void ud_news_free(struct ud_news *news);

/* silence.c */
void ud_count_time_awake(struct ud_member_state *state, ud_time elapsed);
/* Keeps the roll call that follows a death out of the way of the recovery. */
void ud_delay_roll(struct ud_member_state *state);
void ud_take_ping(struct ud_member_state *state, uint32_t from, const struct ud_frame *frame);
/* Sends what is due, and returns the next deadline on the host's clock. */
ud_time ud_watch_for_silence(struct ud_member_state *state);

/* path.c */
void ud_note_answer(struct ud_member_state *state, uint32_t from);
/* Call at each beat. */
void ud_check_path(struct ud_member_state *state);

/* roll.c */
void ud_open_roll(struct ud_member_state *state);
/* Call when the view has changed. */
void ud_restart_roll(struct ud_member_state *state);
void ud_send_roll(struct ud_member_state *state, uint32_t seat, enum ud_kind kind);
/* True if the sender's roll is now the same as this one. */
bool ud_merge_roll(struct ud_member_state *state, const struct ud_frame *frame);
/* Closes the roll, signs it, evicts or gives up, if it is time to. */
void ud_judge_roll(struct ud_member_state *state);

#endif
