#include "src/options/options.h"

#define AT(field) .offset = offsetof(struct ud_settings, field)
#define WORDS(...)                                                                                 \
    .type = UD_CHOICE, .choices = (const char *const[])                                            \
    {                                                                                              \
        __VA_ARGS__, NULL                                                                          \
    }
#define MICROSECOND INT64_C(1000)
#define SECOND INT64_C(1000000000)
#define DURATION(bare, least, most)                                                                \
    .type = UD_DURATION, .unit = (bare), .min = (least), .max = (most)

const struct ud_option ud_options[] = {
    {"collectives", AT(collectives), .type = UD_CHOICES,
     .choices = (const char *const[]){UD_OPERATION_NAMES, NULL}, .fallback = "all",
     .help = "The operations that the interposer serves, each in all its forms. The MPI gets the "
             "others."},
    {"on_death", AT(on_death), .per_request = true, WORDS("error", "continue"), .fallback = "error",
     .help = "Whether a barrier, reduction or gather may succeed without a dead rank's part, and "
             "a job that has lost ranks may exit with 0."},
    {"buffers", AT(buffers), WORDS("auto", "host"), .fallback = "auto",
     .help = "With host, the program passes no buffer in a GPU's memory, and is served even "
             "where the MPI could take one."},
    {"dissemination",
     {"CORRT_DISS_TYPE", "TREE_TYPE"},
     AT(wishes.dissemination),
     .per_request = true,
     WORDS("auto", "gossip", "tree_binomial", "tree_binomial_in_order", "tree_lame", "tree_kary",
           "tree_optimal"),
     .fallback = "auto",
     .help = "How the payload spreads. Only auto uses the machine's hierarchy and plans around "
             "known deaths."},
    {"k",
     {"TREE_LAME_K"},
     AT(wishes.k),
     .per_request = true,
     .type = UD_NUMBER,
     .min = 1,
     .max = UD_MAX_K,
     .fallback = "2",
     .help = "The order of tree_lame, or the arity of tree_kary."},
    {"correction", AT(wishes.correction), .per_request = true,
     WORDS("opportunistic", "checked", "none"), .fallback = "opportunistic",
     .help = "How ring neighbours close the gaps that dead ranks leave."},
    {"distance",
     {"CORRT_DIST", "CORR_DIST"},
     AT(wishes.distance),
     .per_request = true,
     .type = UD_NUMBER,
     .max = UD_MAX_DISTANCE,
     .fallback = "auto",
     .help = "The ring neighbours, right and left by turns, that opportunistic correction sends "
             "to. A wider gap costs time, never data."},
    {"gossip_seed",
     {"CORRT_GOSSIP_SEED"},
     AT(wishes.gossip_seed),
     .per_request = true,
     .type = UD_NUMBER,
     .max = INT64_MAX,
     .fallback = "1",
     .help = "The seed from which gossip draws its partners."},
    {"gossip_rounds",
     {"CORRT_GOSSIP_ROUNDS"},
     AT(wishes.gossip_rounds),
     .per_request = true,
     .type = UD_NUMBER,
     .min = 1,
     .max = UD_MAX_ROUNDS,
     .fallback = "auto",
     .help = "The hops that a gossip message starts with."},
    {"chunk", AT(wishes.chunk), .per_request = true, .type = UD_BYTES, .min = 16,
     .max = UD_MAX_CHUNK, .fallback = "auto",
     .help = "The pieces in which a large payload is pipelined."},
    {"latency", AT(wishes.network.latency), DURATION(MICROSECOND, 0, SECOND), .fallback = "2us",
     .help = "LogP's L between nodes. `undying ping` measures this and the next three. Over TCP "
             "they are 10us, 5us, 5us and 4GiB if none is set."},
    {"overhead", AT(wishes.network.overhead), DURATION(MICROSECOND, 0, SECOND), .fallback = "1us",
     .help = "LogP's o: the processor's time for one send or receive."},
    {"gap", AT(wishes.network.gap), DURATION(MICROSECOND, 0, SECOND), .fallback = "1us",
     .help = "LogP's g: the least time between two sends."},
    {"bandwidth", AT(wishes.network.bytes_per_second), .type = UD_BYTES, .is_rate = true,
     .min = 1 << 10, .max = INT64_C(1) << 50, .fallback = "10GiB",
     .help = "What one link carries in a second. 100Gb/s counts bits, and 12.5GB/s bytes."},
    {"switches", AT(switches), .type = UD_PATH, .may_differ = true, .fallback = "",
     .help = "A file that says which hosts share a switch or rack. Rank 0 reads it."},
    {"transport", AT(transport), WORDS("auto", "shm", "mpi", "ofi"), .fallback = "auto",
     .help = "auto is shared memory inside a node and libfabric between nodes; shm uses the MPI "
             "between nodes; mpi and ofi carry everything."},
    {"thread", AT(thread), .type = UD_SWITCH_ON_OFF, .fallback = "on",
     .help = "The library's own thread. Without it, a broadcast completes only when all ranks have "
             "it. `undying run` needs it."},
    {"window", AT(window), .type = UD_BYTES, .min = 4 << 20, .max = 256 << 20, .fallback = "8MiB",
     .help = "A rank's memory for chunks that are in flight, on up to 4 nodes. It grows with the "
             "logarithm of their number, to 3 times at 16 and 8 times at 4,096, and to 256 MiB at "
             "most."},
    {"count_max",
     {"CORRT_COUNT_MAX", "CORR_COUNT_MAX"},
     AT(count_max),
     .type = UD_BYTES,
     .max = INT64_MAX,
     .fallback = "0",
     .help = "A hint at the largest payload, to which the window grows, up to 64 MiB. No size is "
             "refused."},
    {"dying_list",
     {"DYING_LIST"},
     AT(dying_list),
     .type = UD_RANKS,
     .fallback = "",
     .help = "World ranks that play dead: they take no part in any broadcast."},
    {"detection_delay", AT(detection_delay), DURATION(SECOND, 0, 3600 * SECOND), .fallback = "50ms",
     .help = "From a rank's first broadcast until it learns who plays dead."},
    {"silence_limit", AT(silence_limit), DURATION(SECOND, SECOND / 10, 1000000 * SECOND),
     .fallback = "30s",
     .help = "Under `undying run`: a process that is stopped or cut off for this long is evicted."},
    {"stall_limit", AT(stall_limit), DURATION(SECOND, SECOND / 10, 1000000 * SECOND),
     .fallback = "60s",
     .help =
         "Under `undying run`: the job ends when one of the MPI's own calls waits this long on a "
         "communicator with a dead rank, or when after a death all survivors wait this long."},
    {"stats", AT(stats), .type = UD_SWITCH_ON_OFF, .may_differ = true, .fallback = "off",
     .help = "Print at the end a line from each rank, and a table of the whole job's calls."},
};

const size_t ud_option_count = sizeof ud_options / sizeof *ud_options;
