#include <criterion/criterion.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/wait.h>
#include <unistd.h>

#include "src/transport/shm.h"

enum { MATES = 128, WINDOW = 1 << 16, PROOF = 7, LINE = 64 };

static const struct ud_shm_shape shape = {MATES, WINDOW, 0};
static struct ud_shm *mates[MATES];
static int id;

static void open_node(void)
{
    id = ud_shm_create(shape);
    for (int mate = 0; mate < MATES; mate++)
        cr_assert((mates[mate] = ud_shm_open(id, shape, (uint16_t)mate, PROOF)));
}

static void close_node(void)
{
    for (int mate = 0; mate < MATES; mate++)
        ud_shm_close(mates[mate]);
}

TestSuite(shm, .init = open_node, .fini = close_node);

static uint32_t length_for(ud_position position)
{
    return position < 100 ? 16 : (uint32_t)(position * 7919 % (UD_SHM_INLINE + 1));
}

static const uint32_t *payload_for(ud_position position)
{
    static uint32_t words[UD_SHM_INLINE / 4];
    for (size_t i = 0; i < UD_SHM_INLINE / 4; i++)
        words[i] = (uint32_t)(position + i);
    return words;
}

static void send(uint16_t from, uint16_t to, ud_position position, uint8_t flags)
{
    struct ud_header header = {
        .flags = flags, .position = position, .length = flags ? 0 : length_for(position)};
    ud_shm_send(mates[from], to, &(struct ud_frame){header, {payload_for(position)}});
}

static bool receive(uint16_t reader, uint16_t from, ud_position *position)
{
    struct ud_frame frame;
    if (!ud_shm_read(mates[reader], from, &frame))
        return false;
    *position = frame.header.position;
    bool same = memcmp(frame.payload.bytes, payload_for(*position), frame.header.length) == 0;
    if (frame.header.length != length_for(*position) || (ud_intact(&frame.payload) && !same))
        cr_assert_fail("a torn frame");
    return true;
}

static int drained;
static void count_drain(void *context, uint16_t mate)
{
    (void)context, (void)mate;
    drained++;
}

static size_t lines_changed_by(void (*action)(void))
{
    size_t size = ud_shm_size(shape);
    const char *segment = shmat(id, NULL, SHM_RDONLY);
    char *before = malloc(size);
    cr_assert(before);
    memcpy(before, segment, size);
    action();
    size_t lines = 0;
    for (size_t at = 0; at < size; at += LINE)
        lines += memcmp(before + at, segment + at, LINE) != 0;
    free(before);
    shmdt(segment);
    return lines;
}

static void broadcast(void)
{
    send(0, UD_ALL_MATES, 5, 0);
    for (int mate = 1; mate < MATES; mate++) {
        ud_position position = 0;
        cr_assert(receive((uint16_t)mate, 0, &position) && position == 5);
        ud_shm_answer_bell(mates[mate], count_drain, NULL);
        cr_assert_not(ud_shm_is_dead(mates[mate], 0));
    }
}

Test(shm, a_broadcast_to_128_ranks_writes_one_line_and_scans_no_peers)
{
    broadcast(); /* the first one also opens a section of the ring */
    cr_assert_eq(lines_changed_by(broadcast), 1);
    cr_assert_eq(drained, 0);
    send(9, 0, 1, 0);
    ud_shm_answer_bell(mates[0], count_drain, NULL);
    cr_assert(drained >= 1 && drained <= 3);
}

Test(shm, memory_grows_with_the_ranks_and_not_their_square)
{
    cr_assert_eq(ud_shm_size((struct ud_shm_shape){1024, WINDOW}),
                 1024 * ud_shm_size((struct ud_shm_shape){1, WINDOW}));
}

Test(shm, the_segment_is_left_out_of_core_dumps)
{
    FILE *maps = fopen("/proc/self/smaps", "r");
    cr_assert(maps);
    int left_out = 0;
    bool in_segment = false;
    for (char line[512]; fgets(line, sizeof line, maps);) {
        in_segment |= strstr(line, "/SYSV") != NULL;
        if (strncmp(line, "VmFlags:", 8) == 0) {
            left_out += in_segment && strstr(line, " dd");
            in_segment = false;
        }
    }
    fclose(maps);
    cr_assert_eq(left_out, MATES);
}

Test(shm, another_segment_is_refused)
{
    cr_assert_null(ud_shm_open(id, shape, 1, PROOF + 1));
}

Test(shm, a_lapped_reader_gets_the_latest_frames_and_every_final_one)
{
    enum { SENT = 5001 };
    send(0, 1, 0, UD_FINAL);
    for (ud_position position = 1; position <= SENT; position++)
        send(0, position % 2 ? 1 : 2, position, 0);
    ud_position last = 0;
    for (ud_position position = 0; receive(1, 0, &position); last = position)
        cr_assert(last ? position == last + 2 : position > 100 && position % 2);
    cr_assert_eq(last, SENT);
    struct ud_frame frame;
    cr_assert_not(ud_shm_read_final(mates[2], 0, &frame));
    cr_assert(ud_shm_read_final(mates[1], 0, &frame) && !ud_shm_read_final(mates[1], 0, &frame));
}

Test(shm, a_final_frame_keeps_its_payload_while_the_ring_laps)
{
    struct ud_frame frame = {{.flags = UD_FINAL, .length = UD_SHM_LETTER}, {payload_for(7)}};
    ud_shm_send(mates[0], 1, &frame);
    for (ud_position position = 1; position <= 5000; position++)
        send(0, 2, position, 0);
    cr_assert(ud_shm_read_final(mates[1], 0, &frame) && frame.header.length == UD_SHM_LETTER);
    cr_assert_arr_eq(frame.payload.bytes, payload_for(7), UD_SHM_LETTER);
}

Test(shm, an_old_payload_is_never_taken_for_a_frame)
{
    enum { LINES = UD_SHM_RING / LINE };
    static uint32_t words[UD_SHM_INLINE / 4];
    for (uint32_t i = 4; i < UD_SHM_INLINE / 4; i += 16)
        words[i] = 2 * LINES + 1 + i / 16; /* the stamp that this line will have a lap later */
    struct ud_frame frame = {{.length = sizeof words}, {words}};
    ud_shm_send(mates[0], 2, &frame);
    for (int i = 0; i < 2 * LINES; i++) {
        ud_position position = 0;
        send(0, 1, 1, 0);
        if (!receive(1, 0, &position) || receive(1, 0, &position))
            cr_assert_fail("frame %d did not come exactly once", i);
    }
}

Test(shm, a_writer_that_is_killed_at_any_moment_tears_no_frame_and_is_seen_dead)
{
    for (uint16_t writer = 1; writer <= 20; writer++) {
        pid_t child = fork();
        if (child == 0) {
            ud_shm_join(mates[writer]);
            for (ud_position position = 1;; position++)
                send(writer, UD_ALL_MATES, position, 0);
        }
        ud_position position = 0;
        for (int frames = 0; frames < 100 * writer;)
            frames += receive(0, writer, &position);
        cr_assert_not(ud_shm_is_dead(mates[0], writer));
        kill(child, SIGKILL);
        waitpid(child, NULL, 0);
        while (receive(0, writer, &position))
            continue;
        cr_assert(ud_shm_is_dead(mates[0], writer));
    }
}
