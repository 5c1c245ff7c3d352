#include "src/plan/tree.h"

/* The binomial, Lamé and LogP-optimal trees are one family. Every reached position sends once
 * every `gap`, a message colours its receiver `hop` later, and positions are numbered in the order
 * in which they are reached. Lamé's order k is hop = k and gap = 1; binomial is order 1. */
enum { MAX_STEPS = 4096 }; /* hop 8 * UD_MAX_K with gap 8 reaches UD_MAX_RANKS in fewer */
struct wave {
    uint32_t hop, gap, steps;
    uint32_t before[MAX_STEPS];  /* positions reached before time t */
    uint32_t senders[MAX_STEPS]; /* positions that send at time t */
};

static uint32_t senders_at(const struct wave *wave, uint32_t time, uint32_t earlier)
{
    return earlier && time >= earlier ? wave->senders[time - earlier] : 0;
}

static void spread(struct wave *wave, const struct ud_span *span)
{
    enum ud_dissemination kind = span->tree->kind;
    wave->hop = kind == UD_LAME || kind == UD_OPTIMAL ? span->tree->k : 1;
    wave->gap = kind == UD_OPTIMAL ? span->tree->gap : 1;
    wave->before[0] = 0;
    wave->before[1] = wave->senders[0] = 1;
    uint32_t t = 1;
    for (; wave->before[t] < span->size; t++) {
        uint32_t fresh = senders_at(wave, t, wave->hop);
        wave->senders[t] = fresh + senders_at(wave, t, wave->gap);
        wave->before[t + 1] = wave->before[t] + fresh;
    }
    wave->steps = t;
}

static uint32_t reached_at(const struct wave *wave, uint32_t position)
{
    uint32_t t = 0;
    while (t + 1 < wave->steps && wave->before[t + 1] <= position)
        t++;
    return t;
}

static void wave_children(const struct ud_span *span, uint32_t position,
                          struct ud_numbers *children)
{
    struct wave wave;
    spread(&wave, span);
    uint32_t t = reached_at(&wave, position);
    uint32_t turn = senders_at(&wave, t, wave.gap) + position - wave.before[t];
    for (t += wave.hop; t < wave.steps && wave.before[t] + turn < span->size; t += wave.gap)
        ud_add_number(children, wave.before[t] + turn);
}

static uint32_t wave_parent(const struct ud_span *span, uint32_t position)
{
    struct wave wave;
    spread(&wave, span);
    uint32_t t = reached_at(&wave, position);
    uint32_t turn = position - wave.before[t];
    for (t -= wave.hop; senders_at(&wave, t, wave.gap) > turn;)
        t -= wave.gap;
    return wave.before[t] + turn - senders_at(&wave, t, wave.gap);
}

/* The first position and the width of the level that holds `position` in a k-ary tree. */
static uint64_t kary_level(uint32_t k, uint32_t position, uint64_t *width)
{
    uint64_t first = k == 1 ? position : 0;
    for (*width = 1; first + *width <= position; *width *= k)
        first += *width;
    return first;
}

/* Two binary trees over the positions from 1 on, in which no position has children in both (after
 * Sanders, Speck and Träff, "Two-tree algorithms for full bandwidth broadcast, reduction and
 * scan"). Numbered from left to right, a binary tree has its leaves at the odd numbers. The second
 * tree shifts the numbers by one, so its inner positions are the leaves of the first. */
static uint32_t number_in_twin(const struct ud_span *span, uint32_t position)
{
    return span->tree->k == 1 ? position : position % (span->size - 1) + 1;
}

static uint32_t position_in_twin(const struct ud_span *span, uint32_t number)
{
    return span->tree->k == 1 ? number : number > 1 ? number - 1 : span->size - 1;
}

static uint32_t top_of_twin(const struct ud_span *span)
{
    return UINT32_C(1) << (31 - __builtin_clz(span->size - 1));
}

static void twin_children(const struct ud_span *span, uint32_t position,
                          struct ud_numbers *children)
{
    if (position == 0) {
        if (span->size > 1)
            ud_add_number(children, position_in_twin(span, top_of_twin(span)));
        return;
    }
    uint32_t number = number_in_twin(span, position);
    uint32_t step = (number & -number) / 2;
    if (step)
        ud_add_number(children, position_in_twin(span, number - step));
    while (step && number + step >= span->size)
        step /= 2;
    if (step)
        ud_add_number(children, position_in_twin(span, number + step));
}

static uint32_t twin_parent(const struct ud_span *span, uint32_t position)
{
    uint32_t number = number_in_twin(span, position);
    if (number == top_of_twin(span))
        return 0;
    do {
        uint32_t step = number & -number;
        number = number & 2 * step ? number - step : number + step;
    } while (number >= span->size);
    return position_in_twin(span, number);
}

void ud_tree_children(const struct ud_span *span, uint32_t position, struct ud_numbers *children)
{
    const struct ud_tree *tree = span->tree;
    uint64_t width = 0;
    switch (tree->kind) {
    case UD_KARY:
        kary_level(tree->k, position, &width);
        for (uint64_t i = 1; i <= tree->k && position + i * width < span->size; i++)
            ud_add_number(children, (uint32_t)(position + i * width));
        break;
    case UD_BINOMIAL_IN_ORDER:
        for (uint32_t step = (position ? position & -position : UD_MAX_RANKS) / 2; step; step /= 2)
            if (position + step < span->size)
                ud_add_number(children, position + step);
        break;
    case UD_GIVEN:
        for (uint32_t child = 1; child < span->size; child++)
            if (ud_tree_parent(span, child) == position)
                ud_add_number(children, child);
        break;
    case UD_TWO_TREES:
        twin_children(span, position, children);
        break;
    default:
        wave_children(span, position, children);
    }
}

uint32_t ud_tree_parent(const struct ud_span *span, uint32_t position)
{
    const struct ud_tree *tree = span->tree;
    if (position == 0)
        return UD_NOBODY;
    switch (tree->kind) {
    case UD_KARY: {
        uint64_t width = 0;
        uint64_t first = kary_level(tree->k, position, &width);
        uint64_t above = width / tree->k;
        return (uint32_t)(first - above + (position - first) % above);
    }
    case UD_BINOMIAL_IN_ORDER:
        return position & (position - 1);
    case UD_GIVEN:
        return (tree->parents[(position + span->root) % span->size] + span->size - span->root) %
               span->size;
    case UD_TWO_TREES:
        return twin_parent(span, position);
    default:
        return wave_parent(span, position);
    }
}

/* On the way to the i-th position of a level, the waits are the digits of i. */
static struct ud_extent kary_extent(uint32_t k, uint32_t size)
{
    if (k == 1)
        return (struct ud_extent){.deep.hops = size - 1, .fan_out = 1};
    uint64_t width = 0;
    uint64_t on_last_level = size - kary_level(k, size - 1, &width);
    struct ud_path deep = {0};
    for (; width > 1; width /= k)
        deep.hops++;
    for (; on_last_level >= k; on_last_level /= k)
        deep.waits += k - 1;
    deep.waits += (uint32_t)on_last_level - 1;
    return (struct ud_extent){
        deep, {deep.hops - 1, (deep.hops - 1) * (k - 1)}, size - 1 < k ? size - 1 : k};
}

struct ud_extent ud_tree_extent(const struct ud_span *span)
{
    if (span->size < 2)
        return (struct ud_extent){0};
    if (span->tree->kind == UD_KARY)
        return kary_extent(span->tree->k, span->size);
    if (span->tree->kind == UD_TWO_TREES) {
        /* The top's left subtree is full, and is served first. A rank sends each byte once. */
        uint32_t levels = (uint32_t)__builtin_ctz(top_of_twin(span));
        bool is_full = span->size == 2 * top_of_twin(span);
        struct ud_path path = {levels + 1, levels - (levels && !is_full)};
        return (struct ud_extent){path, path, 1};
    }
    struct wave wave;
    spread(&wave, span);
    uint32_t last = wave.steps - 1;
    uint32_t waits = (last - wave.hop) / wave.gap;
    return (struct ud_extent){{last / wave.hop, last % wave.hop / wave.gap}, {1, waits}, waits + 1};
}
