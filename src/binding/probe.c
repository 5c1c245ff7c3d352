/* Proving that a new link works. An interface can open on every host and still lead nowhere, as a
 * container bridge does, and libfabric then reports no error: it tries to connect for ever. */
#include "src/binding/meeting.h"
#include "src/binding/wiring.h"

/* The deadline is counted in rounds that all processes take part in. So one that is descheduled
 * delays the verdict, and does not make the link look broken. */
#define ROUND (250 * UD_MILLISECOND)
enum { ROUNDS = 14 }; /* TCP repeats a lost request for a connection after 1 s and after 3 s */

struct probe {
    struct ud_link *link;
    uint32_t awaited; /* UD_NOBODY once it has answered, or if this process asks nobody */
};

/* The first process of the next node, if this process is the first on its node to use its
 * interface. The others ask nobody, so that they hold no connection. */
static uint32_t choose_target(const struct ud_runtime *runtime)
{
    const struct ud_ofi_address *addresses = runtime->directory.addresses;
    for (const uint32_t *mate = runtime->mates; *mate < runtime->self; mate++)
        if (addresses[*mate].interface == addresses[runtime->self].interface)
            return UD_NOBODY;
    uint32_t target = runtime->places[runtime->self].domain[UD_NODE];
    do
        target = (target + 1) % runtime->size;
    while (runtime->places[target].domain[UD_NODE] != target);
    return target;
}

static void send_to(struct ud_link *link, uint32_t to, enum ud_kind kind)
{
    struct ud_header header = {
        .version = UD_WIRE_VERSION, .kind = (uint8_t)kind, .sender = link->setup.self};
    ud_link_send(link, to, &(struct ud_frame){.header = header});
}

/* An address that is local to each host can lead to another process than was meant. */
static void receive(void *context, const struct ud_frame *frame)
{
    struct probe *probe = context;
    if (frame->header.kind == UD_PING)
        send_to(probe->link, frame->header.sender, UD_PONG);
    else if (frame->header.sender == probe->awaited)
        probe->awaited = UD_NOBODY;
}

static void poll_link(struct ud_link *link)
{
    if (!ud_link_poll(link))
        nanosleep(&(struct timespec){.tv_nsec = UD_MILLISECOND / 10}, NULL);
}

/* A process goes on answering until all have voted. */
static bool play_round(MPI_Comm comm, struct probe *probe, bool *voted_answered)
{
    for (ud_time end = ud_now() + ROUND; probe->awaited != UD_NOBODY && ud_now() < end;)
        poll_link(probe->link);
    int all_answered = *voted_answered = probe->awaited == UD_NOBODY;
    MPI_Request vote = MPI_REQUEST_NULL;
    PMPI_Iallreduce(MPI_IN_PLACE, &all_answered, 1, MPI_INT, MPI_MIN, comm, &vote);
    for (int done = 0; !PMPI_Test(&vote, &done, MPI_STATUS_IGNORE) && !done;)
        poll_link(probe->link);
    return all_answered;
}

uint32_t ud_probe_link(MPI_Comm comm, bool *all_answered)
{
    struct ud_link *link = ud_runtime()->link;
    uint32_t target = choose_target(ud_runtime());
    struct probe probe = {link, target};
    struct ud_link_setup usual = link->setup;
    link->setup.deliver = receive;
    link->setup.context = &probe;
    if (target != UD_NOBODY)
        send_to(link, target, UD_PING);
    bool answered = false;
    *all_answered = false;
    for (int round = 0; round < ROUNDS && !*all_answered; round++)
        *all_answered = play_round(comm, &probe, &answered);
    link->setup = usual;
    return answered ? UD_NOBODY : target;
}
