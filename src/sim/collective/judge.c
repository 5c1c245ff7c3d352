/* Each call's input, and what its outcome must be by a plain loop. Parts are made of 64-bit words.
 * A buffer with gaps has a word that nobody may touch after each of them. */
#include <string.h>

#include "src/sim/collective/stage.h"

#define BLANK UINT64_C(0xa5a5a5a5a5a5a5a5)

static uint64_t sum(uint64_t left, uint64_t right)
{
    return left + right;
}

/* Each word is the function x -> high * x + low, and these are composed. */
static uint64_t chain(uint64_t left, uint64_t right)
{
    uint32_t factor = (uint32_t)(right >> 32) | 1;
    return (uint64_t)(((uint32_t)(left >> 32) | 1) * factor) << 32 |
           (uint32_t)(factor * (uint32_t)left + (uint32_t)right);
}

static uint64_t rounding(uint64_t left, uint64_t right)
{
    return ud_mix(left + right);
}

#define KERNEL(name)                                                                               \
    static void name##_kernel(void *result, const void *left, const void *right, size_t bytes)     \
    {                                                                                              \
        for (size_t at = 0; at < bytes; at += sizeof(uint64_t)) {                                  \
            uint64_t words[2];                                                                     \
            memcpy(&words[0], (const char *)left + at, sizeof *words);                             \
            memcpy(&words[1], (const char *)right + at, sizeof *words);                            \
            memcpy((char *)result + at, &(uint64_t){name(words[0], words[1])}, sizeof *words);     \
        }                                                                                          \
    }
KERNEL(sum)
KERNEL(chain)
KERNEL(rounding)

ud_kernel *ud_trial_kernel(const struct ud_trial_call *call)
{
    return (ud_kernel *[]){sum_kernel, chain_kernel, rounding_kernel}[call->combiner];
}

static bool is_rooted(const struct ud_trial_call *call)
{
    return ud_has_root(call->operation);
}

static bool is_root(const struct ud_player *player, const struct ud_trial_call *call)
{
    return is_rooted(call) && call->root == player->rank;
}

static bool blunders(const struct ud_player *player, const struct ud_trial_call *call,
                     enum ud_blunder blunder)
{
    return call->blunder == blunder && call->blunderer == player->rank;
}

/* The size of a rank's part, as `player` sees it. */
static uint32_t words_of(const struct ud_player *player, uint32_t index, uint32_t rank)
{
    const struct ud_trial_call *call = ud_call_at(player, index);
    uint64_t dice = (uint64_t)index << 32 | rank;
    uint32_t bound = call->uneven && ud_chance(&dice, 40) ? 3 : call->words;
    uint32_t words =
        call->uneven ? ud_roll(&dice, (uint32_t)ud_min(bound, call->words) + 1) : bound;
    return words + blunders(player, call, UD_WRONG_SIZE);
}

static uint64_t word_of(uint32_t index, uint32_t rank, uint32_t word)
{
    return ud_mix((uint64_t)index << 48 | (uint64_t)rank << 32 | word) | UINT64_C(1) << 32;
}

/* Where the buffers have their words. Slots lie in reverse order if they are uneven. */
struct shape {
    uint32_t step;   /* from word to word */
    uint32_t stride; /* from slot to slot */
    uint32_t ranks;
    bool reversed;
};

static struct shape shape_of(const struct ud_trial *trial, const struct ud_trial_call *call)
{
    uint32_t step = 1 + call->has_gaps;
    return (struct shape){step, step * (call->words + 2), trial->ranks, call->uneven};
}

static uint32_t slot_at(struct shape shape, uint32_t rank)
{
    return (shape.reversed ? shape.ranks - 1 - rank : rank) * shape.stride;
}

static uint64_t *blank_buffer(size_t words)
{
    return memset(ud_must(malloc(words * sizeof(uint64_t))), (unsigned char)BLANK,
                  words * sizeof(uint64_t));
}

static void fill_part(const struct ud_player *player, uint32_t index, uint32_t rank, uint64_t *to)
{
    uint32_t step = 1 + ud_call_at(player, index)->has_gaps;
    for (uint32_t word = 0; word < words_of(player, index, rank); word++)
        to[word * step] = word_of(index, rank, word);
}

static bool gathers_here(const struct ud_player *player, const struct ud_trial_call *call)
{
    return call->operation == UD_ALLGATHER ||
           (call->operation == UD_GATHER && is_root(player, call));
}

static bool has_output(const struct ud_player *player, const struct ud_trial_call *call)
{
    return !is_rooted(call) || is_root(player, call) != (call->operation == UD_SCATTER) ||
           (call->operation == UD_SCATTER && !call->in_place);
}

static size_t output_words(const struct ud_player *player, const struct ud_trial_call *call)
{
    struct shape shape = shape_of(player->stage->trial, call);
    return (size_t)shape.stride * (gathers_here(player, call) ? shape.ranks : 1);
}

struct ud_task ud_prepare_attempt(struct ud_player *player, uint32_t index)
{
    const struct ud_trial_call *call = ud_call_at(player, index);
    struct ud_trial_attempt *attempt = &player->attempts[index];
    struct shape shape = shape_of(player->stage->trial, call);
    bool scatters_here = call->operation == UD_SCATTER && is_root(player, call);
    uint32_t own = slot_at(shape, player->rank);

    uint64_t *input = NULL;
    uint64_t *output = NULL;
    if (has_output(player, call))
        output = attempt->output = blank_buffer(output_words(player, call));
    if (scatters_here) {
        input = attempt->input = blank_buffer((size_t)shape.stride * shape.ranks);
        for (uint32_t rank = 0; rank < shape.ranks; rank++)
            fill_part(player, index, rank, input + slot_at(shape, rank));
        output = output ? output : input + own;
    } else if (call->operation != UD_SCATTER) {
        input = call->in_place && output ? output + (gathers_here(player, call) ? own : 0)
                                         : (attempt->input = blank_buffer(shape.stride));
        fill_part(player, index, player->rank, input);
    }
    if (call->uneven && (scatters_here || gathers_here(player, call))) {
        attempt->slots = ud_must(calloc(shape.ranks, sizeof *attempt->slots));
        for (uint32_t rank = 0; rank < shape.ranks; rank++)
            attempt->slots[rank] =
                (struct ud_slot){(int64_t)(slot_at(shape, rank) * sizeof(uint64_t)),
                                 words_of(player, index, rank) * sizeof(uint64_t)};
    }
    bool reduces = call->operation == UD_REDUCE || call->operation == UD_ALLREDUCE;
    const void *layout = call->has_gaps ? call : NULL;
    return (struct ud_task){.operation = call->operation,
                            .goes_on = call->goes_on != blunders(player, call, UD_WRONG_MODE),
                            .uneven = call->uneven,
                            .ordered = reduces && call->combiner == UD_TRIAL_CHAIN,
                            .root = is_rooted(call) ? call->root : UD_NOBODY,
                            .element = sizeof(uint64_t),
                            .size = words_of(player, index, player->rank) * sizeof(uint64_t),
                            .combine = call->by_caller ? NULL : ud_trial_kernel(call),
                            .input = {(char *)input, layout},
                            .output = {(char *)output, layout},
                            .slots = attempt->slots,
                            .stride = (int64_t)(shape.stride * sizeof(uint64_t))};
}

static void expect_reduction(const struct ud_player *player, uint32_t index, uint64_t *expected)
{
    const struct ud_trial *trial = player->stage->trial;
    const struct ud_trial_call *call = ud_call_at(player, index);
    const struct ud_trial_attempt *attempt = &player->attempts[index];
    for (uint32_t word = 0; word < call->words; word++) {
        uint32_t at = word * (1 + call->has_gaps);
        for (uint32_t rank = 0, parts = 0; rank < trial->ranks; rank++) {
            if (attempt->missing >> trial->processes[rank] & 1)
                continue;
            uint64_t part = word_of(index, rank, word);
            expected[at] = !parts++                           ? part
                           : call->combiner == UD_TRIAL_CHAIN ? chain(expected[at], part)
                                                              : sum(expected[at], part);
        }
        if (call->combiner == UD_TRIAL_ROUNDING)
            expected[at] = attempt->output[at];
    }
}

static void expect_parts(const struct ud_player *player, uint32_t index, uint64_t *expected)
{
    const struct ud_trial *trial = player->stage->trial;
    struct shape shape = shape_of(trial, ud_call_at(player, index));
    for (uint32_t rank = 0; rank < trial->ranks; rank++) {
        fill_part(player, index, rank, expected + slot_at(shape, rank));
        bool is_missing = player->attempts[index].missing >> trial->processes[rank] & 1;
        for (uint32_t word = 0; is_missing && word < words_of(player, index, rank); word++)
            expected[slot_at(shape, rank) + word * shape.step] = 0;
    }
}

static void judge_output(struct ud_player *player, uint32_t index)
{
    const struct ud_trial_call *call = ud_call_at(player, index);
    struct ud_trial_attempt *attempt = &player->attempts[index];
    size_t words = output_words(player, call);
    uint64_t *expected = blank_buffer(words);
    if (call->operation == UD_SCATTER)
        fill_part(player, index, player->rank, expected);
    else if (gathers_here(player, call))
        expect_parts(player, index, expected);
    else
        expect_reduction(player, index, expected);
    if (memcmp(expected, attempt->output, words * sizeof *expected) != 0)
        ud_accuse(player, "has the wrong result of call %u", index);
    for (size_t word = 0; word < words; word++)
        attempt->digest = attempt->digest * 31 + attempt->output[word];
    free(expected);
}

static bool is_due(const struct ud_player *player, uint32_t index, uint8_t fault)
{
    const struct ud_stage *stage = player->stage;
    const struct ud_trial_call *call = ud_call_at(player, index);
    bool is_owed_result = !is_rooted(call) || is_root(player, call);
    switch (fault) {
    case UD_ROOT_DEAD:
        return is_rooted(call) && stage->dead >> stage->trial->processes[call->root] & 1;
    case UD_PART_DEAD:
        return stage->dead && is_owed_result &&
               (call->blunder || (!call->goes_on && call->operation != UD_SCATTER));
    case UD_TRUNCATED:
    case UD_DISAGREED:
        return call->blunder;
    case UD_DESERTED: /* the others have given an evicted rank up */
    case UD_EVICTED:
        return ud_is_among(stage->dead, player);
    default:
        return false;
    }
}

void ud_discard_attempt(struct ud_trial_attempt *attempt)
{
    free(attempt->input);
    free(attempt->output);
    free(attempt->slots);
    attempt->input = attempt->output = NULL;
    attempt->slots = NULL;
}

/* A result that depends on the blunderer's call must not come about. */
static bool needs_blunderer(const struct ud_player *player, uint32_t index)
{
    const struct ud_trial_call *call = ud_call_at(player, index);
    return call->blunder && !player->stage->dead && has_output(player, call) &&
           (call->operation != UD_SCATTER ||
            (!is_root(player, call) &&
             (call->blunderer == call->root || call->blunderer == player->rank)));
}

void ud_judge_attempt(struct ud_player *player, uint32_t index)
{
    struct ud_findings *findings = player->stage->findings;
    const struct ud_trial_call *call = ud_call_at(player, index);
    struct ud_trial_attempt *attempt = &player->attempts[index];
    const struct ud_receipt *receipt = &attempt->receipt;
    ud_narrate(player, "is done with call %u, fault %u, missing %u", index, receipt->fault,
               receipt->missing);
    for (uint32_t i = 0;
         !receipt->fault && i < receipt->missing && i < player->member.dead.log.count; i++)
        attempt->missing |= 1U << player->member.dead.log.items[i];

    if (receipt->fault && !is_due(player, index, receipt->fault))
        ud_accuse(player, "ended call %u with the undue fault %u", index, receipt->fault);
    else if (!receipt->fault && needs_blunderer(player, index))
        ud_accuse(player, "has succeeded in call %u, which does not match", index);
    else if (!receipt->fault && !call->blunder &&
             receipt->missing > (call->goes_on ? player->member.dead.log.count : 0))
        ud_accuse(player, "lacks %u parts of call %u", receipt->missing, index);
    else if (!receipt->fault && attempt->output && !blunders(player, call, UD_WRONG_SIZE))
        judge_output(player, index);
    ++*(receipt->fault ? &findings->errors : &findings->results);
    findings->partial += attempt->missing != 0;
    attempt->judged = true;
    ud_discard_attempt(attempt);
}

void ud_judge_survivors(struct ud_stage *stage)
{
    for (uint32_t index = 0; index < stage->trial->calls; index++) {
        const struct ud_trial_call *call = &stage->trial->call[index];
        const struct ud_trial_attempt *first = NULL;
        for (uint32_t process = 0; process < stage->trial->ranks; process++) {
            const struct ud_player *player = &stage->players[process];
            const struct ud_trial_attempt *attempt = &player->attempts[index];
            if (is_rooted(call) || call->blunder || ud_is_among(stage->dead, player))
                continue;
            first = first ? first : attempt;
            if (attempt->receipt.fault != first->receipt.fault ||
                attempt->missing != first->missing || attempt->digest != first->digest)
                ud_accuse(player, "has ended call %u unlike another survivor", index);
        }
    }
}
