/* Counts of streams, messages and bytes, on a network that loses nothing. Each rank is a node, and
 * its frames leave one after the other at its link's rate, of which the engines know nothing. */
#include <criterion/criterion.h>

#include "src/base/array.h"
#include "src/engine/engine.h"
#include "src/options/options.h"
#include "src/sim/queue.h"
#include "src/sim/support.h"

enum { MOST_RANKS = 65536, MOST_ROOTS = 128, LATENCY = 20000, WINDOW = 8 << 20, ALARM = 0 };

struct channel {
    struct ud_stream stream;
    struct ud_schedule *schedules[UD_SIZE_CLASSES];
};

static struct rank {
    struct ud_engine engine;
    struct ud_transfer transfer;
    struct ud_bookmark bookmarks[MOST_ROOTS]; /* by root */
    ud_time link_free, alarm;
    uint64_t nanoseconds_a_byte, bytes_sent;
} ranks[MOST_RANKS];

static struct {
    uint32_t size, most_streams;
    struct ud_wishes wishes;
    struct ud_roster *roster;
    struct ud_queue queue;
    UD_ARRAY(struct ud_header) letters; /* an event is 1 + an index here */
    UD_ARRAY(void *) chunks;
    char bytes[UD_MAX_CHUNK]; /* stands for all payloads */
    _Atomic uint64_t seal;
} cluster;

static void send(struct ud_engine *engine, uint32_t to, const struct ud_frame *frame)
{
    struct rank *rank = &ranks[engine->self];
    rank->bytes_sent += frame->header.length;
    rank->link_free = ud_max(rank->link_free, cluster.queue.now) +
                      frame->header.length * rank->nanoseconds_a_byte;
    ud_must_have(UD_APPEND(&cluster.letters, frame->header));
    ud_queue_push(&cluster.queue, (struct ud_event){rank->link_free + LATENCY, to,
                                                    (uint32_t)cluster.letters.count});
}

static void gather(const struct ud_transfer *transfer, uint64_t offset, void *to, size_t length)
{
    (void)transfer, (void)offset, (void)to, (void)length;
}

static void scatter(const struct ud_transfer *transfer, uint64_t offset, const void *from,
                    size_t length)
{
    (void)transfer, (void)offset, (void)from, (void)length;
}

static const struct ud_schedule *plan(struct ud_stream *stream, uint32_t size_class)
{
    struct ud_schedule **schedule =
        &UD_OWNER(stream, struct channel, stream)->schedules[size_class];
    if (!*schedule) {
        struct ud_shape shape =
            ud_choose_shape(&cluster.wishes, cluster.size, cluster.size, size_class);
        *schedule = ud_plan(&shape, cluster.roster, ud_root_of(stream->key), stream->engine->self);
    }
    return *schedule;
}

static void closed(struct ud_stream *stream)
{
    struct channel *channel = UD_OWNER(stream, struct channel, stream);
    for (int i = 0; i < UD_SIZE_CLASSES; i++)
        free(channel->schedules[i]);
    free(channel);
}

static struct ud_stream *open_stream(struct ud_engine *engine, struct ud_key key)
{
    struct channel *channel = ud_must(calloc(1, sizeof *channel));
    channel->stream = (struct ud_stream){.engine = engine, .key = key};
    ud_stream_open(&channel->stream, engine, key, plan(&channel->stream, 0),
                   ranks[engine->self].bookmarks[ud_root_of(key)]);
    cluster.most_streams = (uint32_t)ud_max(cluster.most_streams, engine->streams.count);
    return &channel->stream;
}

static bool retire(struct ud_stream *stream, struct ud_bookmark bookmark)
{
    ranks[stream->engine->self].bookmarks[ud_root_of(stream->key)] = bookmark;
    return true;
}

static struct ud_chunk *grow(struct ud_store *store, uint32_t size)
{
    (void)store, (void)size;
    struct ud_chunk *chunk = ud_must(malloc(sizeof *chunk));
    *chunk = (struct ud_chunk){.bytes = cluster.bytes, .seal = &cluster.seal};
    ud_must_have(UD_APPEND(&cluster.chunks, chunk));
    return chunk;
}

static void set_up(uint32_t size, uint64_t nanoseconds_a_byte)
{
    static const struct ud_host host = {send,   gather,      scatter,         plan,
                                        closed, open_stream, .retire = retire};
    cluster.size = size;
    cluster.wishes = ud_default_settings().wishes;
    cluster.roster = ud_roster_new(&(struct ud_members){.size = size});
    for (uint32_t self = 0; self < size; self++) {
        ranks[self] = (struct rank){.engine = {&host, self, UD_MILLISECOND, 100 * UD_MILLISECOND},
                                    .alarm = UD_NEVER,
                                    .nanoseconds_a_byte = nanoseconds_a_byte};
        ud_engine_init(&ranks[self].engine, ud_window_for(WINDOW, size), grow);
    }
}

static void tick(struct rank *rank)
{
    ud_time due = ud_engine_tick(&rank->engine, cluster.queue.now);
    if (due < rank->alarm) {
        rank->alarm = due;
        ud_queue_push(&cluster.queue, (struct ud_event){due, rank->engine.self, ALARM});
    }
}

/* False once nothing is left to happen. */
static bool step(void)
{
    struct ud_event event;
    if (!ud_queue_pop(&cluster.queue, &event))
        return false;
    struct rank *rank = &ranks[event.rank];
    if (event.what != ALARM)
        ud_engine_receive(&rank->engine, &(struct ud_frame){cluster.letters.items[event.what - 1],
                                                            {.bytes = cluster.bytes}});
    else if (event.time == rank->alarm)
        rank->alarm = UD_NEVER;
    tick(rank);
    return true;
}

/* Lets the cluster go idle, after which no stream may be left. */
static void tear_down(void)
{
    while (step())
        continue;
    for (uint32_t self = 0; self < cluster.size; self++) {
        cr_expect_eq(ranks[self].engine.streams.count, 0);
        ud_engine_finish(&ranks[self].engine);
    }
    while (cluster.chunks.count)
        free(cluster.chunks.items[--cluster.chunks.count]);
    free((void *)cluster.chunks.items);
    free(cluster.letters.items);
    ud_queue_free(&cluster.queue);
    ud_roster_free(cluster.roster);
}

static void broadcast(uint32_t root, uint64_t bytes)
{
    struct ud_key key = {0, UD_ONE_SHOT | root};
    uint32_t chunk = ud_choose_chunk(&cluster.wishes, cluster.size, bytes, 0, 0);
    uint32_t size_class = ud_size_class(&cluster.wishes, cluster.size, bytes);
    for (struct rank *rank = ranks; rank < ranks + cluster.size; rank++) {
        struct ud_stream *stream = ud_stream_with(&rank->engine, key);
        rank->transfer = (struct ud_transfer){
            .layout = rank, .size = bytes, .chunk = chunk, .size_class = (uint8_t)size_class};
        ud_stream_start(stream ? stream : open_stream(&rank->engine, key), &rank->transfer);
        tick(rank);
    }
    bool all_have_it = true;
    for (const struct rank *rank = ranks; rank < ranks + cluster.size; rank++) {
        while (!rank->transfer.done && step())
            continue;
        all_have_it &= rank->transfer.done && !rank->transfer.fault;
    }
    cr_assert(all_have_it);
}

static void rotate_roots(uint32_t size, uint32_t roots, uint32_t broadcasts, uint32_t limit)
{
    set_up(size, 0);
    for (uint32_t self = 0; self < size; self++)
        ranks[self].engine.most_one_shots = limit;
    for (uint32_t i = 0; i < broadcasts; i++)
        broadcast(i % roots, 8);
    size_t before_the_end = cluster.letters.count;
    tear_down();
    size_t at_the_end = cluster.letters.count - before_the_end;
    cr_log_info("%u streams at most; for each rank, %.1f frames a broadcast and %.1f at the end",
                cluster.most_streams, (double)before_the_end / size / broadcasts,
                (double)at_the_end / size);
    cr_assert_leq(cluster.most_streams, 2 * limit + 2);
    cr_assert_leq(before_the_end, 8UL * size * broadcasts);
    cr_assert_leq(at_the_end, 8UL * size * limit);
}

Test(cluster, rotating_roots_leave_few_streams_and_none_to_close)
{
    rotate_roots(MOST_ROOTS, MOST_ROOTS, 2 * MOST_ROOTS, 8);
}

Test(cluster, rotating_roots_leave_as_few_among_4096_ranks)
{
    rotate_roots(4096, 32, 32, 4);
}

Test(cluster, rotating_roots_leave_as_few_among_65536_ranks)
{
    rotate_roots(MOST_RANKS, 8, 8, 2);
}

/* The links have 100 Mbit/s, a thousandth of what the planner assumes, and one has half that. */
Test(cluster, slow_links_carry_each_byte_once)
{
    enum { RANKS = 12, BYTES = 16 << 20, NANOSECONDS_A_BYTE = 80 };
    set_up(RANKS, NANOSECONDS_A_BYTE);
    for (int round = 1; round <= 2; round++) {
        ud_time start = cluster.queue.now;
        ranks[RANKS / 2].nanoseconds_a_byte *= (uint64_t)round;
        broadcast(0, BYTES);
        cr_expect_leq((double)(cluster.queue.now - start),
                      1.3 * round * NANOSECONDS_A_BYTE * BYTES);
    }
    for (uint32_t self = 0; self < RANKS; self++)
        cr_expect_leq((double)ranks[self].bytes_sent, 1.05 * 2 * BYTES, "rank %u", self);
    tear_down();
}
