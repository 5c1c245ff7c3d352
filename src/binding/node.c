/* Set-up within a node: its shared memory, and the directory of the job that lies in it. */
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "src/binding/machine.h"
#include "src/binding/meeting.h"
#include "src/binding/wiring.h"
#include "src/topology/topology.h"
#include "src/transport/resources.h"

/* Where a process runs, as the first mate finds it out. */
struct seat {
    struct ud_place place;
    struct ud_machine machine;
};

/* What the first mate tells the others. */
struct invitation {
    int segment;    /* -1 if there is none */
    uint32_t node;  /* the first mate's process */
    uint64_t proof; /* an id means another segment in another IPC namespace */
};

/* The first mate reads the machine's hierarchy for all. These are its tables, by mate. */
struct survey_of_node {
    cpu_set_t *bindings;
    struct ud_place *places;
    struct seat *seats;
};

static void locate(MPI_Comm node, uint32_t mates, const struct survey_of_node *all,
                   const cpu_set_t *binding, struct seat *own)
{
    ud_gather_bytes(node, binding, all->bindings, sizeof *binding);
    if (all->seats) {
        struct ud_machine machine;
        ud_locate(mates, all->bindings, all->places, &machine);
        for (uint32_t mate = 0; mate < mates; mate++)
            all->seats[mate] = (struct seat){all->places[mate], machine};
    }
    MPI_Request request = MPI_REQUEST_NULL;
    PMPI_Iscatter(all->seats, sizeof *own, MPI_BYTE, own, sizeof *own, MPI_BYTE, 0, node, &request);
    ud_await(&request);
}

/* Leaves the runtime without shared memory if anything fails. */
static void open_segment(MPI_Comm node, uint64_t job_key, const cpu_set_t *binding,
                         struct seat *seat)
{
    struct ud_runtime *runtime = ud_runtime();
    int mate = 0;
    int mates = 0;
    PMPI_Comm_rank(node, &mate);
    PMPI_Comm_size(node, &mates);
    runtime->window.nominal = ud_window_for((uint64_t)ud_library.settings.window,
                                            (runtime->size - 1) / (uint32_t)mates + 1);
    struct ud_shm_shape shape = {(uint32_t)mates, ud_window_size(runtime->window.nominal),
                                 ud_directory_size(runtime->size)};
    struct invitation invitation = {-1, runtime->self, ud_mix(job_key + runtime->self)};
    struct survey_of_node all = {0};
    if (mate == 0 && mates <= UD_MAX_MATES) {
        all = (struct survey_of_node){calloc(shape.mates, sizeof *all.bindings),
                                      calloc(shape.mates, sizeof *all.places),
                                      calloc(shape.mates, sizeof *all.seats)};
        int segment = all.bindings && all.places && all.seats ? ud_shm_create(shape) : -1;
        if ((runtime->shm = ud_shm_open(segment, shape, 0, invitation.proof)))
            invitation.segment = segment;
    }
    ud_spread_bytes(node, &invitation, sizeof invitation);
    if (mate != 0)
        runtime->shm = ud_shm_open(invitation.segment, shape, (uint16_t)mate, invitation.proof);
    if (invitation.segment >= 0 && mates > 1)
        locate(node, shape.mates, &all, binding, seat);
    seat->place.domain[UD_NODE] = invitation.node;
    free(all.bindings);
    free(all.places);
    free(all.seats);
}

/* Either all processes get shared memory or none does. */
static void join_node(MPI_Comm comm, const struct ud_survey *survey, const cpu_set_t *binding,
                      struct seat *seat)
{
    struct ud_runtime *runtime = ud_runtime();
    MPI_Comm node = comm;
    if (!survey->one_node)
        PMPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    open_segment(node, survey->job_key, binding, seat);
    if (node != comm)
        PMPI_Comm_free(&node);
    /* A large node's segment must not take the last of a limited address space. */
    if (!ud_holds_for_all(comm, runtime->shm && ud_has_free_memory(UD_HEADROOM))) {
        ud_shm_close(runtime->shm);
        runtime->shm = NULL;
    }
}

/* Rank 0 looks the hosts up and enters their switches in its places. It returns false after it has
 * said what is wrong; the others return true. */
static bool read_switches(MPI_Comm comm)
{
    enum { NAME = HOST_NAME_MAX + 1 };
    const struct ud_runtime *runtime = ud_runtime();
    bool reads = runtime->self == 0;
    char(*names)[NAME] = reads ? calloc(runtime->size, NAME) : NULL;
    const char **hosts = reads ? calloc(runtime->size, sizeof *hosts) : NULL;
    uint32_t *switch_of = reads ? calloc(runtime->size, sizeof *switch_of) : NULL;
    char message[UD_MESSAGE_SIZE] = "out of memory";
    bool valid = ud_holds_for_all(comm, !reads || (names && hosts && switch_of));
    if (valid) {
        char name[NAME] = "";
        gethostname(name, sizeof name);
        ud_gather_bytes(comm, name, names, NAME);
    }
    if (valid && names && hosts && switch_of) {
        for (uint32_t process = 0; process < runtime->size; process++)
            hosts[process] = names[process];
        valid = ud_read_switches(ud_library.settings.switches, runtime->size, hosts, switch_of,
                                 message);
        struct ud_place *places = runtime->directory.places;
        for (uint32_t process = 0; valid && process < runtime->size; process++)
            places[process].domain[UD_SWITCH] = switch_of[places[process].domain[UD_NODE]];
    }
    if (reads && *message)
        ud_say("UNDYING_SWITCHES: %s", message);
    free(names);
    free((void *)hosts);
    free(switch_of);
    return valid || !reads;
}

/* False if the file of switches is not valid. */
static bool fill_directory(MPI_Comm comm, const struct ud_survey *survey, struct ud_place place,
                           uint32_t cores)
{
    struct ud_runtime *runtime = ud_runtime();
    const struct ud_directory *directory = &runtime->directory;
    ud_gather_bytes(comm, &place, directory->places, sizeof place);
    ud_gather_bytes(comm, &cores, directory->cores, sizeof cores);
    bool valid = !survey->has_switches || read_switches(comm);
    bool keeps = ud_keeps_directory(runtime);
    if (!survey->one_node || !runtime->shm) {
        ud_spread_bytes(comm, keeps ? directory->places : NULL, runtime->size * sizeof place);
        ud_spread_bytes(comm, keeps ? directory->cores : NULL, runtime->size * sizeof cores);
    }
    if (keeps)
        ud_directory_derive(runtime);
    return ud_holds_for_all(comm, valid);
}

const char *ud_share_node(MPI_Comm comm, const struct ud_survey *survey, int *error)
{
    struct ud_runtime *runtime = ud_runtime();
    cpu_set_t binding = {0};
    sched_getaffinity(0, sizeof binding, &binding);
    struct seat seat = {0};
    if (ud_library.settings.transport <= UD_VIA_SHM)
        join_node(comm, survey, &binding, &seat);
    if (runtime->shm) {
        ud_directory_open(runtime, ud_shm_common(runtime->shm));
    } else {
        seat.place = (struct ud_place){.domain[UD_NODE] = runtime->self};
        runtime->window.nominal =
            ud_window_for((uint64_t)ud_library.settings.window, runtime->size);
        if (!ud_holds_for_all(comm, ud_directory_open(runtime, NULL)))
            return "a rank is out of memory";
    }
    /* hwloc gives 0 where it does not know. */
    runtime->broadcasts.l1_cache = seat.machine.l1_cache ? seat.machine.l1_cache : 32 << 10;
    runtime->broadcasts.l2_cache = seat.machine.l1_cache ? seat.machine.l2_cache : 512 << 10;

    uint32_t cores = (uint32_t)ud_hash_bytes(ud_kernel_id(), &binding, sizeof binding);
    if (!fill_directory(comm, survey, seat.place, cores)) {
        *error = MPI_ERR_ARG;
        return "the file of switches is not valid";
    }
    ud_directory_read(runtime, (uint32_t)CPU_COUNT(&binding));
    return NULL;
}

void ud_leave_node(void)
{
    struct ud_runtime *runtime = ud_runtime();
    ud_directory_close(&runtime->directory);
    ud_shm_close(runtime->shm);
    runtime->shm = NULL;
}
