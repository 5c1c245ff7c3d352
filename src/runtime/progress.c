/* Frames out and frames in, and the clock that drives the deadlines. */
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>

#include "src/runtime/membership.h"

/* Idle polls: between two looks at the clock and at the MPI, and before the core is offered up. On
 * a shared core that is at once, and a rank that is blocked goes on to sleep between polls. */
enum { POLLS_PER_CHORE = 256, POLLS_BEFORE_YIELD = 4096, POLLS_BEFORE_SLEEP = 768 };

enum { FRAMES_PER_CLOCK = 16 };

#define FLUSH_PATIENCE UD_MILLISECOND
#define LONGEST_DRAIN (2 * UD_MILLISECOND)

struct ud_job ud_job = {.lock.mutex = PTHREAD_MUTEX_INITIALIZER};

static uint32_t next_ring;

void ud_say(const char *format, ...)
{
    char line[2 * UD_MESSAGE_SIZE];
    va_list values;
    va_start(values, format);
    vsnprintf(line, sizeof line, format, values);
    va_end(values);
    fprintf(stderr, "undying: %s\n", line);
}

void ud_post(uint32_t to, const struct ud_frame *frame)
{
    uint16_t mate = ud_job.mate_of[to];
    if (mate != UD_NO_MATE)
        ud_shm_send(ud_job.shm, mate, frame);
    else if (ud_job.link)
        ud_link_send(ud_job.link, to, frame);
}

void ud_post_news(uint32_t to, struct ud_header header)
{
    header.version = UD_WIRE_VERSION;
    header.sender = ud_job.self;
    ud_post(to, &(struct ud_frame){.header = header});
}

static void take_stray(const struct ud_frame *frame)
{
    struct ud_frame reply = {0};
    if (ud_job.on_stray)
        ud_job.on_stray(frame);
    else if (ud_engine_stray(&ud_job.engine, &frame->header, &reply.header))
        ud_post(frame->header.sender, &reply);
    else if (frame->header.kind == UD_DATA)
        ud_set_aside(frame);
}

void ud_dispatch(const struct ud_frame *frame)
{
    const struct ud_header *header = &frame->header;
    if (header->kind >= UD_PING) {
        ud_membership_receive(header);
        return;
    }
    if (ud_deaths.gone[header->sender] || ud_job.plays_dead)
        return;
    if ((header->kind == UD_PULL || header->kind == UD_CONFLICT) && ud_check_sizes(frame))
        return;
    struct ud_channel *channel = ud_channel_for(header);
    if (!channel) {
        take_stray(frame);
        return;
    }
    ud_job.arrivals++;
    ud_stream_receive(&channel->stream, frame);
}

/* A writer can be as fast as this reader, which has pings to answer too. */
static void drain(uint16_t mate)
{
    struct ud_frame frame;
    if (ud_job.mates[mate] == ud_job.self)
        return;
    ud_time end = 0;
    for (uint32_t count = 1; ud_shm_read(ud_job.shm, mate, &frame); count++) {
        ud_dispatch(&frame);
        if (count == FRAMES_PER_CLOCK)
            end = ud_now() + LONGEST_DRAIN;
        else if (count % FRAMES_PER_CLOCK == 0 && ud_now() >= end)
            break;
    }
    while (ud_shm_read_final(ud_job.shm, mate, &frame))
        ud_dispatch(&frame);
}

void ud_progress(void)
{
    if (ud_job.shm)
        ud_shm_answer_bell(ud_job.shm, drain);
    if (ud_job.link && ud_link_poll(ud_job.link))
        ud_job.arrivals++;
}

bool ud_flush(void)
{
    static ud_time stalled_since;
    uint32_t before = ud_job.link->unsent;
    ud_progress();
    if (ud_job.link->unsent != before || !before)
        stalled_since = 0;
    if (!ud_job.link->unsent)
        return true;
    ud_time now = ud_now();
    stalled_since = stalled_since ? stalled_since : now;
    if (now - stalled_since < FLUSH_PATIENCE ||
        (ud_job.engine.unattended && ud_job.link->unposted_finals))
        return false;
    ud_thread_wake();
    return true;
}

void ud_do_chores(void)
{
    atomic_store_explicit(&ud_job.chores_due, false, memory_order_relaxed);
    ud_progress();
    ud_close_retired_comms();
    ud_time now = ud_now();
    ud_membership_tick(now);
    ud_engine_tick(&ud_job.engine, now);
}

void ud_poll_all(void)
{
    /* The rings that started broadcasts wait on, and one more in turn: ranks whose views differ may
     * expect different writers. Reading a ring can close any stream, so none is held across it. */
    enum { MAX_SOURCES = 16 };
    uint16_t sources[MAX_SOURCES];
    int count = 1;
    sources[0] = (uint16_t)(ud_job.shm ? next_ring++ % ud_job.mate_count : UD_NO_MATE);
    const struct ud_stream *stream = NULL;
    LIST_FOREACH (stream, &ud_job.engine.timers, timer) {
        uint16_t source = ((const struct ud_channel *)stream)->source;
        if (stream->current && source != UD_NO_MATE && count < MAX_SOURCES &&
            source != sources[count - 1])
            sources[count++] = source;
    }
    while (count && ud_job.shm)
        drain(sources[--count]);
    ud_do_chores();
}

void ud_give_way(uint32_t *idle)
{
    /* A poll of the link or a yield takes as long as hundreds of looks at a ring. */
    bool yields = ud_job.rivals || *idle >= POLLS_BEFORE_YIELD;
    uint32_t before = *idle;
    *idle += yields || ud_job.link ? POLLS_PER_CHORE / 16 : 1;
    if (*idle / POLLS_PER_CHORE != before / POLLS_PER_CHORE && ud_is_serving()) {
        ud_enter();
        ud_poll_all();
        ud_leave();
        int flag = 0; /* the MPI's own traffic must not starve while a rank waits here */
        PMPI_Iprobe((int)ud_job.self, INT16_MAX, MPI_COMM_WORLD, &flag, MPI_STATUS_IGNORE);
    }
    if (yields)
        sched_yield();
}

/* Linux gives each session its share of a core however often it yields, and Hydra makes each rank a
 * session. Only a sleep leaves the core to the rank that all are waiting for. */
void ud_relax(uint32_t *idle)
{
    if (ud_job.rivals && *idle >= POLLS_BEFORE_SLEEP)
        nanosleep(&(struct timespec){.tv_nsec = 1000}, NULL); /* and the timer's slack, 50 µs */
    ud_give_way(idle);
}

void ud_poll_until(bool (*done)(void *context), void *context)
{
    for (uint32_t idle = 0;; ud_relax(&idle)) {
        ud_enter();
        ud_poll_all();
        bool finished = done(context);
        ud_leave();
        if (finished)
            return;
    }
}
