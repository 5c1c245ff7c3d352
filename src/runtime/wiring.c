#include "src/runtime/wiring.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/plan/tree.h"
#include "src/transport/mpi.h"

/* What every process learns of every other. */
struct card {
    uint64_t cores;   /* the same for processes that compete for the same cores */
    uint64_t network; /* the same for processes that share a loopback interface */
    uint64_t random;
    struct ud_place place;
    bool has_shm, has_fast_fabric;
};

struct wiring {
    MPI_Comm comm;
    struct card own, *cards;
    cpu_set_t binding;
};

static uint64_t digest(uint64_t seed, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        seed = ud_mix(seed + ((const unsigned char *)bytes)[i]);
    return seed;
}

static void fill_card(struct wiring *wiring)
{
    char boot[HOST_NAME_MAX + 1] = "";
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    if (file < 0 || read(file, boot, sizeof boot) <= 0)
        gethostname(boot, sizeof boot);
    if (file >= 0)
        close(file);
    struct stat network = {0};
    stat("/proc/self/ns/net", &network);
    sched_getaffinity(0, sizeof wiring->binding, &wiring->binding);

    uint64_t kernel = digest(0, boot, sizeof boot);
    wiring->own.cores = digest(kernel, &wiring->binding, sizeof wiring->binding);
    wiring->own.network = ud_mix(kernel + network.st_ino);
    wiring->own.has_fast_fabric = ud_has_fast_fabric();
    if (getrandom(&wiring->own.random, sizeof wiring->own.random, 0) < 0)
        wiring->own.random = ud_mix(ud_now());
}

/* The first mate makes the segment and reads the machine's hierarchy for all. */
static void share_node(struct wiring *wiring, cpu_set_t *bindings, struct ud_place *places)
{
    MPI_Comm node = MPI_COMM_NULL;
    int mate = 0;
    int mates = 0;
    PMPI_Comm_split_type(wiring->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    PMPI_Comm_rank(node, &mate);
    PMPI_Comm_size(node, &mates);
    PMPI_Gather(&wiring->binding, sizeof(cpu_set_t), MPI_BYTE, bindings, sizeof(cpu_set_t),
                MPI_BYTE, 0, node);

    size_t window = ud_window_size((uint64_t)ud_job.settings.window);
    struct {
        int segment;
        uint32_t node;
        uint64_t proof; /* an id means another segment in another IPC namespace */
        struct ud_machine machine;
    } common = {-1, ud_job.self, wiring->own.random, {0}};
    if (mate == 0 && mates <= UD_MAX_MATES) {
        common.segment = ud_shm_create((uint32_t)mates, window);
        ud_job.shm = ud_shm_open(common.segment, (uint32_t)mates, window, 0, common.proof);
        if (mates > 1)
            ud_locate((size_t)mates, bindings, places, &common.machine);
    }
    PMPI_Bcast(&common, sizeof common, MPI_BYTE, 0, node);
    PMPI_Scatter(places, sizeof *places, MPI_BYTE, &wiring->own.place, sizeof *places, MPI_BYTE, 0,
                 node);
    PMPI_Comm_free(&node);
    if (mate != 0)
        ud_job.shm =
            ud_shm_open(common.segment, (uint32_t)mates, window, (uint16_t)mate, common.proof);
    wiring->own.place.domain[UD_NODE] = common.node;
    wiring->own.has_shm = ud_job.shm;
    if (common.machine.l1_cache)
        ud_job.machine = common.machine;
}

/* Rank 0 reads the file. False after it has said what is wrong with it. */
static bool read_switches(MPI_Comm comm, uint32_t *switch_of)
{
    enum { NAME = HOST_NAME_MAX + 1 };
    bool reads = ud_job.self == 0 && *ud_job.settings.switches;
    char(*names)[NAME] = reads ? calloc(ud_job.size, NAME) : NULL;
    const char **hosts = reads ? calloc(ud_job.size, sizeof *hosts) : NULL;
    char message[UD_MESSAGE_SIZE] = "out of memory";
    int status = !reads ? 0 : names && hosts ? 1 : -1;
    PMPI_Bcast(&status, 1, MPI_INT, 0, comm);
    if (status > 0) {
        char name[NAME] = "";
        gethostname(name, sizeof name);
        PMPI_Gather(name, NAME, MPI_CHAR, names, NAME, MPI_CHAR, 0, comm);
        for (uint32_t process = 0; hosts && process < ud_job.size; process++)
            hosts[process] = names[process];
        if (hosts &&
            !ud_read_switches(ud_job.settings.switches, ud_job.size, hosts, switch_of, message))
            switch_of[0] = UD_NOBODY;
        PMPI_Bcast(switch_of, (int)ud_job.size, MPI_UINT32_T, 0, comm);
    }
    bool valid = status >= 0 && switch_of[0] != UD_NOBODY;
    if (!valid && reads)
        ud_say("UNDYING_SWITCHES: %s", message);
    free(names);
    free((void *)hosts);
    return valid;
}

static void read_cards(const struct wiring *wiring, const uint32_t *switch_of)
{
    bool all_have_shm = true;
    uint32_t alike = 0;
    for (uint32_t process = 0; process < ud_job.size; process++) {
        all_have_shm &= wiring->cards[process].has_shm;
        alike += wiring->cards[process].cores == wiring->own.cores;
    }
    int cores = CPU_COUNT(&wiring->binding);
    ud_job.rivals = cores ? (alike - 1) / (uint32_t)cores : 0;
    for (uint32_t process = 0; process < ud_job.size; process++) {
        struct ud_place place = wiring->cards[process].place;
        bool is_mate = all_have_shm && place.domain[UD_NODE] == wiring->own.place.domain[UD_NODE];
        if (!all_have_shm)
            place = (struct ud_place){.domain[UD_NODE] = process};
        place.domain[UD_SWITCH] = switch_of[place.domain[UD_NODE]];
        ud_job.places[process] = place;
        ud_job.mate_of[process] = is_mate ? (uint16_t)ud_job.mate_count : UD_NO_MATE;
        if (is_mate)
            ud_job.mates[ud_job.mate_count++] = process;
    }
    if (!all_have_shm) {
        ud_shm_close(ud_job.shm);
        ud_job.shm = NULL;
    }
}

static bool all(MPI_Comm comm, bool own)
{
    int vote = own;
    PMPI_Allreduce(MPI_IN_PLACE, &vote, 1, MPI_INT, MPI_MIN, comm);
    return vote;
}

/* The heirs lie on other nodes, at doubling distances, so that a run of deaths misses some. */
static void write_will(struct ud_will *will, uint64_t job_key, struct ud_ofi_wish wish)
{
    *will = (struct ud_will){.job_key = job_key, .wish = wish};
    for (uint32_t offset = 1; offset < ud_job.size && will->count < UD_MAX_HEIRS; offset++) {
        uint32_t process = (ud_job.self + offset) % ud_job.size;
        if (ud_job.mate_of[process] != UD_NO_MATE)
            continue;
        will->heirs[will->count++] = ud_job.addresses[process];
        if (will->count > UD_MAX_HEIRS / 4)
            offset *= 2;
    }
}

/* The default figures are an RDMA fabric's. Over TCP they would cut payloads too finely. */
static void assume_tcp(struct ud_network *network)
{
    struct ud_network usual = ud_default_settings().wishes.network;
    if (memcmp(network, &usual, sizeof usual) == 0)
        *network = (struct ud_network){
            .latency = 10000, .overhead = 5000, .gap = 5000, .bytes_per_second = UINT64_C(4) << 30};
}

/* An agreement or a roll call connects one rank to all, on top of what the application opens. */
static bool allow_connections(void)
{
    struct rlimit files;
    rlim_t peers = ud_job.size - ud_job.mate_count;
    if (getrlimit(RLIMIT_NOFILE, &files) || files.rlim_cur == RLIM_INFINITY)
        return true;
    rlim_t wanted = 2 * peers; /* two ranks that connect at once have two sockets for a while */
    files.rlim_cur =
        files.rlim_max - files.rlim_cur > wanted ? files.rlim_cur + wanted : files.rlim_max;
    return files.rlim_cur > wanted + peers && setrlimit(RLIMIT_NOFILE, &files) == 0;
}

/* NULL, or why not. */
static const char *open_ofi(const struct wiring *wiring, const struct ud_link_setup *setup)
{
    struct ud_ofi_wish wish = {
        .loopback = true, .no_tcp = !ud_job.record && ud_job.settings.transport == UD_VIA_AUTO};
    for (uint32_t process = 0; process < ud_job.size; process++) {
        wish.loopback &= wiring->cards[process].network == wiring->own.network;
        wish.no_tcp &= wiring->cards[process].has_fast_fabric;
    }
    const char *why = NULL;
    struct ud_ofi_address own = {0};
    ud_job.link = ud_ofi_open(setup, wish, &own, &why);
    if (!why && ud_job.link->is_tcp && !allow_connections()) {
        why = "the limit on open files is too low for a TCP connection to every rank";
        own.provider[0] = '\0';
    }
    PMPI_Allgather(&own, sizeof own, MPI_BYTE, ud_job.addresses, sizeof own, MPI_BYTE,
                   wiring->comm);
    for (uint32_t process = 0; !why && process < ud_job.size; process++)
        if (strcmp(ud_job.addresses[process].provider, own.provider) != 0)
            why = "the ranks have no libfabric provider in common";
    if (why && ud_job.link) {
        ud_job.link->carrier->close(ud_job.link, false);
        ud_job.link = NULL;
    }
    if (why)
        return why;
    ud_ofi_meet(ud_job.link, ud_job.addresses);
    if (ud_job.link->is_tcp)
        assume_tcp(&ud_job.settings.wishes.network);
    if (ud_job.record)
        write_will(&ud_job.record->will, setup->job_key, wish);
    return NULL;
}

static const char *open_link(const struct wiring *wiring, int *error)
{
    struct ud_link_setup setup = {wiring->cards[0].random, ud_job.self, ud_job.size, ud_dispatch};
    int64_t transport = ud_job.settings.transport;
    if (transport == UD_VIA_AUTO || transport == UD_VIA_OFI) {
        if (!(ud_job.remark = open_ofi(wiring, &setup)) ||
            (ud_job.record && transport == UD_VIA_AUTO))
            return ud_job.remark;
        if (transport == UD_VIA_OFI) {
            if (ud_job.self == 0)
                ud_say("UNDYING_TRANSPORT=\"ofi\" cannot work: %s", ud_job.remark);
            *error = MPI_ERR_ARG;
            return ud_job.remark;
        }
    }
    if (PMPI_Comm_dup(wiring->comm, &ud_job.hidden) == MPI_SUCCESS) {
        PMPI_Comm_set_errhandler(ud_job.hidden, MPI_ERRORS_RETURN);
        ud_job.link = ud_mpi_open(&setup, ud_job.hidden);
    }
    if (all(wiring->comm, ud_job.link))
        return NULL;
    ud_release_transports(true); /* closing in order would need every rank's link */
    return "a rank is out of memory";
}

const char *ud_wire_up(MPI_Comm comm, bool gpu_buffers, int *error)
{
    size_t size = ud_job.size;
    ud_job.machine = (struct ud_machine){32 << 10, 512 << 10}; /* unless hwloc knows better */
    size_t most_mates = size < UD_MAX_MATES ? size : UD_MAX_MATES;
    struct wiring wiring = {.comm = comm, .cards = calloc(size, sizeof(struct card))};
    uint32_t *switch_of = calloc(size, sizeof *switch_of);
    cpu_set_t *bindings = calloc(most_mates, sizeof *bindings);
    ud_job.places = calloc(size, sizeof *ud_job.places);
    ud_job.mate_of = calloc(size, sizeof *ud_job.mate_of);
    ud_job.mates = calloc(most_mates, sizeof *ud_job.mates);
    ud_job.addresses = calloc(size, sizeof *ud_job.addresses);
    bool has_memory = wiring.cards && switch_of && bindings && ud_job.places && ud_job.mate_of &&
                      ud_job.mates && ud_job.addresses;
    int votes[] = {has_memory, !gpu_buffers};
    PMPI_Allreduce(MPI_IN_PLACE, votes, 2, MPI_INT, MPI_MIN, comm);

    const char *obstacle = NULL;
    if (!has_memory || !votes[0]) {
        obstacle = "a rank is out of memory";
    } else if (!votes[1]) {
        obstacle = "the MPI takes GPU buffers";
    } else if (!read_switches(comm, switch_of)) {
        obstacle = "the file of switches is not valid";
        *error = MPI_ERR_ARG;
    } else {
        fill_card(&wiring);
        if (ud_job.settings.transport <= UD_VIA_SHM)
            share_node(&wiring, bindings, ud_job.places);
        PMPI_Allgather(&wiring.own, sizeof wiring.own, MPI_BYTE, wiring.cards, sizeof wiring.own,
                       MPI_BYTE, comm);
        read_cards(&wiring, switch_of);
        if (ud_job.mate_count < size && size > 1)
            obstacle = open_link(&wiring, error);
    }
    free(wiring.cards);
    free(switch_of);
    free(bindings);
    return obstacle;
}
