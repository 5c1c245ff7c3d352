#include "src/binding/wiring.h"

#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "src/runtime/dispatch.h"
#include "src/topology/topology.h"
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
    struct ud_runtime *runtime = ud_runtime();
    MPI_Comm node = MPI_COMM_NULL;
    int mate = 0;
    int mates = 0;
    PMPI_Comm_split_type(wiring->comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    PMPI_Comm_rank(node, &mate);
    PMPI_Comm_size(node, &mates);
    PMPI_Gather(&wiring->binding, sizeof(cpu_set_t), MPI_BYTE, bindings, sizeof(cpu_set_t),
                MPI_BYTE, 0, node);

    size_t window = ud_window_size((uint64_t)ud_library.settings.window);
    struct {
        int segment;
        uint32_t node;
        uint64_t proof; /* an id means another segment in another IPC namespace */
        struct ud_machine machine;
    } common = {-1, runtime->self, wiring->own.random, {0}};
    if (mate == 0 && mates <= UD_MAX_MATES) {
        common.segment = ud_shm_create((uint32_t)mates, window);
        runtime->shm = ud_shm_open(common.segment, (uint32_t)mates, window, 0, common.proof);
        if (mates > 1)
            ud_locate((size_t)mates, bindings, places, &common.machine);
    }
    PMPI_Bcast(&common, sizeof common, MPI_BYTE, 0, node);
    PMPI_Scatter(places, sizeof *places, MPI_BYTE, &wiring->own.place, sizeof *places, MPI_BYTE, 0,
                 node);
    PMPI_Comm_free(&node);
    if (mate != 0)
        runtime->shm =
            ud_shm_open(common.segment, (uint32_t)mates, window, (uint16_t)mate, common.proof);
    wiring->own.place.domain[UD_NODE] = common.node;
    wiring->own.has_shm = runtime->shm;
    if (common.machine.l1_cache) {
        runtime->broadcasts.l1_cache = common.machine.l1_cache;
        runtime->broadcasts.l2_cache = common.machine.l2_cache;
    }
}

/* Rank 0 reads the file. False after it has said what is wrong with it. */
static bool read_switches(MPI_Comm comm, uint32_t *switch_of)
{
    struct ud_runtime *runtime = ud_runtime();
    enum { NAME = HOST_NAME_MAX + 1 };
    bool reads = runtime->self == 0 && *ud_library.settings.switches;
    char(*names)[NAME] = reads ? calloc(runtime->size, NAME) : NULL;
    const char **hosts = reads ? calloc(runtime->size, sizeof *hosts) : NULL;
    char message[UD_MESSAGE_SIZE] = "out of memory";
    int status = !reads ? 0 : names && hosts ? 1 : -1;
    PMPI_Bcast(&status, 1, MPI_INT, 0, comm);
    if (status > 0) {
        char name[NAME] = "";
        gethostname(name, sizeof name);
        PMPI_Gather(name, NAME, MPI_CHAR, names, NAME, MPI_CHAR, 0, comm);
        for (uint32_t process = 0; hosts && process < runtime->size; process++)
            hosts[process] = names[process];
        if (hosts && !ud_read_switches(ud_library.settings.switches, runtime->size, hosts,
                                       switch_of, message))
            switch_of[0] = UD_NOBODY;
        PMPI_Bcast(switch_of, (int)runtime->size, MPI_UINT32_T, 0, comm);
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
    struct ud_runtime *runtime = ud_runtime();
    bool all_have_shm = true;
    uint32_t alike = 0;
    for (uint32_t process = 0; process < runtime->size; process++) {
        all_have_shm &= wiring->cards[process].has_shm;
        alike += wiring->cards[process].cores == wiring->own.cores;
    }
    int cores = CPU_COUNT(&wiring->binding);
    runtime->rivals = cores ? (alike - 1) / (uint32_t)cores : 0;
    for (uint32_t process = 0; process < runtime->size; process++) {
        struct ud_place place = wiring->cards[process].place;
        bool is_mate = all_have_shm && place.domain[UD_NODE] == wiring->own.place.domain[UD_NODE];
        if (!all_have_shm)
            place = (struct ud_place){.domain[UD_NODE] = process};
        place.domain[UD_SWITCH] = switch_of[place.domain[UD_NODE]];
        runtime->places[process] = place;
        runtime->mate_of[process] = is_mate ? (uint16_t)runtime->mate_count : UD_NO_MATE;
        if (is_mate)
            runtime->mates[runtime->mate_count++] = process;
    }
    if (!all_have_shm) {
        ud_shm_close(runtime->shm);
        runtime->shm = NULL;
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
    struct ud_runtime *runtime = ud_runtime();
    *will = (struct ud_will){.job_key = job_key, .wish = wish};
    for (uint32_t offset = 1; offset < runtime->size && will->count < UD_MAX_HEIRS; offset++) {
        uint32_t process = (runtime->self + offset) % runtime->size;
        if (runtime->mate_of[process] != UD_NO_MATE)
            continue;
        will->heirs[will->count++] = ud_library.addresses[process];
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
    rlim_t peers = ud_runtime()->size - ud_runtime()->mate_count;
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
    struct ud_runtime *runtime = ud_runtime();
    struct ud_ofi_wish wish = {.loopback = true,
                               .no_tcp = !ud_library.record &&
                                         ud_library.settings.transport == UD_VIA_AUTO};
    for (uint32_t process = 0; process < runtime->size; process++) {
        wish.loopback &= wiring->cards[process].network == wiring->own.network;
        wish.no_tcp &= wiring->cards[process].has_fast_fabric;
    }
    const char *why = NULL;
    struct ud_ofi_address own = {0};
    runtime->link = ud_ofi_open(setup, wish, &own, &why);
    if (!why && runtime->link->is_tcp && !allow_connections()) {
        why = "the limit on open files is too low for a TCP connection to every rank";
        own.provider[0] = '\0';
    }
    PMPI_Allgather(&own, sizeof own, MPI_BYTE, ud_library.addresses, sizeof own, MPI_BYTE,
                   wiring->comm);
    for (uint32_t process = 0; !why && process < runtime->size; process++)
        if (strcmp(ud_library.addresses[process].provider, own.provider) != 0)
            why = "the ranks have no libfabric provider in common";
    if (why && runtime->link) {
        runtime->link->carrier->close(runtime->link, false);
        runtime->link = NULL;
    }
    if (why)
        return why;
    ud_ofi_meet(runtime->link, ud_library.addresses);
    if (runtime->link->is_tcp)
        assume_tcp(&runtime->wishes.network);
    if (ud_library.record)
        write_will(&ud_library.record->will, setup->job_key, wish);
    return NULL;
}

void ud_release_transports(bool deaths)
{
    struct ud_runtime *runtime = ud_runtime();
    if (runtime->link)
        runtime->link->carrier->close(runtime->link, deaths);
    if (ud_library.hidden != MPI_COMM_NULL && !deaths)
        PMPI_Comm_free(&ud_library.hidden);
    ud_shm_close(runtime->shm);
    runtime->link = NULL;
    runtime->shm = NULL;
}

static const char *open_link(const struct wiring *wiring, int *error)
{
    struct ud_runtime *runtime = ud_runtime();
    struct ud_link_setup setup = {wiring->cards[0].random, runtime->self, runtime->size, ud_deliver,
                                  runtime};
    int64_t transport = ud_library.settings.transport;
    if (transport == UD_VIA_AUTO || transport == UD_VIA_OFI) {
        if (!(ud_library.remark = open_ofi(wiring, &setup)) ||
            (ud_library.record && transport == UD_VIA_AUTO))
            return ud_library.remark;
        if (transport == UD_VIA_OFI) {
            if (runtime->self == 0)
                ud_say("UNDYING_TRANSPORT=\"ofi\" cannot work: %s", ud_library.remark);
            *error = MPI_ERR_ARG;
            return ud_library.remark;
        }
    }
    if (PMPI_Comm_dup(wiring->comm, &ud_library.hidden) == MPI_SUCCESS) {
        PMPI_Comm_set_errhandler(ud_library.hidden, MPI_ERRORS_RETURN);
        runtime->link = ud_mpi_open(&setup, ud_library.hidden);
    }
    if (all(wiring->comm, runtime->link))
        return NULL;
    ud_release_transports(true); /* closing in order would need every rank's link */
    return "a rank is out of memory";
}

const char *ud_wire_up(MPI_Comm comm, bool gpu_buffers, int *error)
{
    struct ud_runtime *runtime = ud_runtime();
    size_t size = runtime->size;
    runtime->broadcasts.l1_cache = 32 << 10; /* unless hwloc knows better */
    runtime->broadcasts.l2_cache = 512 << 10;
    size_t most_mates = size < UD_MAX_MATES ? size : UD_MAX_MATES;
    struct wiring wiring = {.comm = comm, .cards = calloc(size, sizeof(struct card))};
    uint32_t *switch_of = calloc(size, sizeof *switch_of);
    cpu_set_t *bindings = calloc(most_mates, sizeof *bindings);
    runtime->places = calloc(size, sizeof *runtime->places);
    runtime->mate_of = calloc(size, sizeof *runtime->mate_of);
    runtime->mates = calloc(most_mates, sizeof *runtime->mates);
    ud_library.addresses = calloc(size, sizeof *ud_library.addresses);
    bool has_memory = wiring.cards && switch_of && bindings && runtime->places &&
                      runtime->mate_of && runtime->mates && ud_library.addresses;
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
        if (ud_library.settings.transport <= UD_VIA_SHM)
            share_node(&wiring, bindings, runtime->places);
        PMPI_Allgather(&wiring.own, sizeof wiring.own, MPI_BYTE, wiring.cards, sizeof wiring.own,
                       MPI_BYTE, comm);
        read_cards(&wiring, switch_of);
        if (runtime->mate_count < size && size > 1)
            obstacle = open_link(&wiring, error);
    }
    free(wiring.cards);
    free(switch_of);
    free(bindings);
    return obstacle;
}
