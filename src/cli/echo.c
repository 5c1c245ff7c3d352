#include "src/cli/echo.h"

#include <stdlib.h>
#include <string.h>

#include "src/cli/cli.h"
#include "src/runtime/post.h"

/* Data frames of a communicator that does not exist, told apart by their request. */
#define ECHO_ID UINT64_C(0x6563686f)
enum { QUIET, ASKING, ASKING_OVER_LINK, REPLY };
enum { REPLY_SIZE = 8 };

static struct ud_shelf shelf;
static struct {
    ud_position number;
    bool come;
    uint64_t word;
} awaited;

static void send_word(uint32_t to, bool over_link, uint32_t request, ud_position number,
                      uint64_t word, uint32_t size)
{
    struct ud_chunk *chunk =
        ud_store_take(&ud_runtime()->broadcasts.engine.store, &shelf, size, false);
    static char source[UD_MAX_CHUNK];
    memcpy(chunk->bytes, source, size); /* as a broadcast would */
    memcpy((char *)chunk->bytes + size - sizeof word, &word, sizeof word);
    struct ud_frame frame = {{.version = UD_WIRE_VERSION,
                              .kind = UD_DATA,
                              .sender = ud_runtime()->self,
                              .communicator = ECHO_ID,
                              .request = request,
                              .position = number,
                              .length = size},
                             ud_chunk_payload(chunk)};
    if (over_link)
        ud_link_send(ud_runtime()->link, to, &frame);
    else
        ud_post(ud_runtime(), to, &frame);
}

static void on_frame(const struct ud_frame *frame)
{
    static char copy[UD_MAX_CHUNK];
    const struct ud_header *header = &frame->header;
    uint64_t word = 0;
    if (header->communicator != ECHO_ID || header->length < sizeof word)
        return;
    memcpy(copy, frame->payload.bytes, header->length);
    memcpy(&word, copy + header->length - sizeof word, sizeof word);
    if (header->request == REPLY && header->position == awaited.number) {
        awaited.come = true;
        awaited.word = word;
    } else if (header->request == ASKING || header->request == ASKING_OVER_LINK) {
        send_word(header->sender, header->request == ASKING_OVER_LINK, REPLY, header->position,
                  ud_mix(word + ud_runtime()->self), REPLY_SIZE);
    }
}

void ud_echo_init_mpi(void)
{
    MPI_Init_thread(NULL, NULL,
                    ud_wants_thread_multiple() ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &(int){0});
    ud_write_whole_lines();
}

void ud_echo_start(void)
{
    TAILQ_INIT(&shelf.chunks);
    ud_runtime()->hooks.stray = on_frame;
    if (ud_start_job(MPI_COMM_WORLD) == MPI_SUCCESS && ud_is_serving())
        return;
    if (ud_runtime()->self == 0 && ud_library.started)
        ud_say("the library stands aside here: %s", ud_library.remark);
    MPI_Finalize();
    exit(EXIT_FAILURE);
}

enum ud_echo_result ud_echo(struct ud_echo *echo)
{
    ud_enter();
    uint64_t word = ud_mix(++awaited.number);
    awaited.come = false;
    ud_time start = ud_now();
    for (uint32_t left = echo->messages; left--;)
        send_word(echo->to, echo->over_link,
                  left              ? QUIET
                  : echo->over_link ? ASKING_OVER_LINK
                                    : ASKING,
                  awaited.number, word, echo->size);
    echo->sending = ud_now() - start;
    for (uint32_t idle = 0; ud_progress(ud_runtime()), !awaited.come; ud_enter()) {
        ud_leave();
        if (ud_now() - start > echo->patience)
            return UD_SILENT;
        ud_relax(ud_runtime(), &idle);
    }
    echo->total = ud_now() - start;
    bool right = awaited.word == ud_mix(word + echo->to);
    ud_leave();
    return right ? UD_ECHOED : UD_GARBLED;
}
