/* What the adversary's short runs cannot show, on a chain of three ranks with a perfect network. */
#include "src/engine/engine.h"

#include <criterion/criterion.h>

#include "src/options/options.h"
#include "src/sim/support.h"

enum { RANKS = 3, CHUNKS = 4096, QUEUE = 4096 };

static struct {
    struct ud_roster *roster;
    struct ud_schedule *schedules[RANKS];
    struct ud_engine engines[RANKS];
    struct ud_stream streams[RANKS];
    struct letter {
        uint32_t to;
        struct ud_frame frame;
    } queue[QUEUE];
    uint32_t sent, taken, grown;
    struct {
        struct ud_chunk chunk;
        _Atomic uint64_t seal;
        char bytes[UD_SMALL_PAYLOAD];
    } chunks[CHUNKS];
} chain;

static void send(struct ud_engine *engine, uint32_t to, const struct ud_frame *frame)
{
    (void)engine;
    chain.queue[chain.sent++ % QUEUE] = (struct letter){to, *frame};
}

static void closed(struct ud_stream *stream)
{
    free(chain.schedules[stream->engine->self]);
}

static struct ud_chunk *grow(struct ud_store *store, uint32_t size)
{
    (void)store;
    cr_assert(size == UD_SMALL_PAYLOAD && chain.grown < CHUNKS);
    uint32_t i = chain.grown++;
    chain.chunks[i].chunk =
        (struct ud_chunk){.bytes = chain.chunks[i].bytes, .seal = &chain.chunks[i].seal};
    return &chain.chunks[i].chunk;
}

static void set_up(void)
{
    static const struct ud_host host = {.send = send, .closed = closed};
    struct ud_wishes wishes = ud_default_settings().wishes;
    wishes.dissemination = UD_KARY;
    wishes.k = 1;
    wishes.correction = UD_UNCORRECTED;
    struct ud_shape shape = ud_choose_shape(&wishes, RANKS, RANKS, 0);
    chain.roster = ud_roster_new(&(struct ud_members){.size = RANKS});
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        chain.engines[rank] = (struct ud_engine){.host = &host, .self = rank};
        ud_engine_init(&chain.engines[rank], UD_MIN_WINDOW, grow);
        chain.schedules[rank] = ud_plan(&shape, chain.roster, 0, rank);
        ud_stream_open(&chain.streams[rank], &chain.engines[rank], (struct ud_key){0},
                       chain.schedules[rank], (struct ud_bookmark){0});
    }
}

static void tear_down(void)
{
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        ud_stream_fail(&chain.streams[rank], UD_EVICTED);
        ud_stream_close(&chain.streams[rank]);
    }
    ud_roster_free(chain.roster);
}

TestSuite(engine, .init = set_up, .fini = tear_down);

static void deliver_all(void)
{
    while (chain.taken < chain.sent) {
        struct letter letter = chain.queue[chain.taken++ % QUEUE];
        ud_engine_receive(&chain.engines[letter.to], &letter.frame);
    }
}

/* True if the broadcast of `value` is done and right on this rank without any further event. */
static bool broadcast(uint32_t rank, uint64_t value)
{
    static uint64_t buffers[RANKS];
    static struct ud_transfer transfers[RANKS];
    buffers[rank] = rank ? ~value : value;
    transfers[rank] = (struct ud_transfer){&buffers[rank], .size = sizeof value, .chunk = 16};
    ud_stream_start(&chain.streams[rank], &transfers[rank]);
    deliver_all();
    return transfers[rank].done && buffers[rank] == value;
}

/* A position that stood still would seem to lie ahead after 2^31 epochs. */
Test(engine, memory_and_positions_keep_up_with_a_long_stream)
{
    bool right = true;
    for (uint64_t epoch = 0; epoch < 100000; epoch++)
        for (uint32_t rank = 0; rank < RANKS; rank++)
            right &= broadcast(rank, epoch);
    cr_assert(right);
    cr_assert_lt(chain.grown, 200);
    for (const struct ud_stream *stream = chain.streams; stream < chain.streams + RANKS; stream++) {
        ud_position held[] = {stream->stable, stream->acknowledged, stream->offered,
                              stream->requested};
        for (size_t i = 0; i < sizeof held / sizeof *held; i++)
            cr_assert_lt((stream->received - held[i]) >> 32, 100);
    }
}

Test(engine, a_lagging_rank_stops_the_root_at_the_window_and_loses_nothing)
{
    uint64_t ahead = 0;
    while (broadcast(0, ahead) && broadcast(1, ahead))
        ahead++;
    cr_assert(ahead > 100 && ahead < ud_class_capacity(UD_MIN_WINDOW, 0));
    for (uint64_t epoch = 0; epoch <= ahead; epoch++)
        cr_assert(broadcast(2, epoch), "epoch %lu", epoch);
}

/* Each needless answer would delay the stream further, and cause more. */
Test(engine, a_pull_out_of_mere_impatience_fetches_one_chunk)
{
    for (uint64_t epoch = 0; epoch < 20; epoch++)
        broadcast(0, epoch);
    struct ud_frame pull = {
        .header = {.kind = UD_PULL, .sender = 2, .signature = chain.schedules[0]->signature}};
    uint32_t before = chain.sent;
    ud_engine_receive(&chain.engines[0], &pull);
    cr_assert_eq(chain.sent - before, 1);
    cr_assert(chain.queue[before].frame.header.flags & UD_MORE);
    pull.header.flags = UD_MORE;
    pull.header.in_flight = 16;
    ud_engine_receive(&chain.engines[0], &pull);
    cr_assert_gt(chain.sent - before, 10);
}

Test(engine, after_a_revocation_a_call_fails_although_its_chunk_has_come)
{
    cr_assert(broadcast(0, 1));
    ud_stream_fail(&chain.streams[1], UD_REVOKED);
    for (uint64_t value = 0, size = 0; size <= sizeof value; size += sizeof value) {
        struct ud_transfer transfer = {&value, .size = size};
        ud_stream_start(&chain.streams[1], &transfer);
        cr_assert(transfer.done && transfer.fault == UD_REVOKED);
    }
}
