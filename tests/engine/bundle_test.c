#include "src/engine/bundle.h"

#include <criterion/criterion.h>
#include <string.h>

#include "src/sim/support.h"

enum { MOST_CHUNKS = UD_BUNDLE_BYTES / sizeof(struct ud_header) + 1 };

static unsigned char source[2 * UD_SMALL_PAYLOAD];

/* Returns how many of the chunks that it has drawn fit. */
static uint32_t fill(struct ud_bundle *bundle, struct ud_frame chunks[], uint64_t *dice)
{
    for (size_t i = 0; i < sizeof source; i++)
        source[i] = (unsigned char)ud_roll(dice, 256);
    uint32_t longest = ud_roll(dice, UD_SMALL_PAYLOAD + 1);
    for (uint32_t count = 0;; count++) {
        chunks[count] = (struct ud_frame){
            {.kind = UD_DATA, .length = ud_roll(dice, longest + 1), .position = *dice},
            {.bytes = source + ud_roll(dice, UD_SMALL_PAYLOAD)}};
        if (!ud_bundle_add(bundle, &chunks[count]))
            return count;
    }
}

Test(bundle, gives_back_the_chunks_that_went_in)
{
    bool same = true;
    for (uint64_t seed = 0, dice = 0; seed < 500; seed++) {
        struct ud_bundle bundle = {0};
        struct ud_frame chunks[MOST_CHUNKS];
        uint32_t count = fill(&bundle, chunks, &dice);
        struct ud_frame whole = {{.length = bundle.length}, {.bytes = bundle.bytes}};
        struct ud_frame chunk;
        uint32_t offset = 0;
        for (uint32_t i = 0; i < count && same; i++)
            same = ud_unbundle(&whole, &offset, &chunk) &&
                   chunk.header.position == chunks[i].header.position &&
                   chunk.header.length == chunks[i].header.length &&
                   !memcmp(chunk.payload.bytes, chunks[i].payload.bytes, chunk.header.length);
        same &= count > 10 && !ud_unbundle(&whole, &offset, &chunk);
    }
    cr_assert(same);
}

Test(bundle, that_is_cut_or_garbled_gives_nothing_beyond_its_end)
{
    bool within = true;
    for (uint64_t seed = 0, dice = 0; seed < 2000; seed++) {
        struct ud_bundle bundle = {0};
        struct ud_frame chunks[MOST_CHUNKS];
        fill(&bundle, chunks, &dice);
        for (uint32_t left = ud_roll(&dice, 20); left; left--)
            bundle.bytes[ud_roll(&dice, bundle.length)] = (char)ud_roll(&dice, 256);
        uint32_t length = 1 + ud_roll(&dice, bundle.length);
        char *bytes = memcpy(ud_must(malloc(length)), bundle.bytes, length);
        struct ud_frame whole = {{.length = length}, {.bytes = bytes}};
        struct ud_frame chunk;
        for (uint32_t offset = 0; ud_unbundle(&whole, &offset, &chunk);)
            within &= chunk.header.kind == UD_DATA && chunk.header.sender == 0 &&
                      (const char *)chunk.payload.bytes + chunk.header.length <= bytes + length;
        free(bytes);
    }
    cr_assert(within);
}
