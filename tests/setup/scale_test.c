/* What a process keeps for a large job: counted on one process, without the others. */
#include <criterion/criterion.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "src/plan/roster.h"
#include "src/runtime/dispatch.h"

enum { MATES = 128, WINDOW = 4 << 20 };

static size_t allocated(void)
{
    struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

static void discard(void *context, const struct ud_frame *frame)
{
    (void)context, (void)frame;
}

/* Everything that set-up makes for a process of the first node. The others have no address. */
static struct ud_runtime *set_up(uint32_t size, const struct ud_offers *offers,
                                 const struct ud_ofi_choice *choice)
{
    struct ud_runtime *runtime = calloc(1, sizeof *runtime);
    cr_assert(runtime);
    *runtime = (struct ud_runtime){.size = size, .supervised = true, .silence_limit = 1000000000};
    struct ud_shm_shape shape = {MATES, ud_window_size(WINDOW), ud_directory_size(size)};
    cr_assert((runtime->shm = ud_shm_open(ud_shm_create(shape), shape, 0, 1)));
    cr_assert(ud_directory_open(runtime, ud_shm_common(runtime->shm)));
    for (uint32_t process = 0; process < size; process++)
        runtime->directory.places[process].domain[UD_NODE] = process / MATES * MATES;
    ud_directory_derive(runtime);
    ud_directory_read(runtime, 1);
    cr_assert(runtime->mate_count == MATES && runtime->mate_of[MATES] == UD_NO_MATE);

    const char *why = NULL;
    runtime->link = ud_ofi_open(&(struct ud_link_setup){1, 0, size, discard}, offers, choice, 0,
                                runtime->directory.addresses, &why);
    cr_assert(runtime->link, "%s", why);
    cr_assert(ud_protocols_open(runtime, WINDOW, NULL));
    return runtime;
}

static void tear_down(struct ud_runtime *runtime)
{
    runtime->link->carrier->close(runtime->link, false);
    runtime->link = NULL;
    ud_protocols_close(runtime);
    ud_directory_close(&runtime->directory);
    ud_shm_close(runtime->shm);
    free(runtime);
}

static size_t private_bytes(uint32_t size, const struct ud_offers *offers,
                            const struct ud_ofi_choice *choice)
{
    size_t before = allocated();
    struct ud_runtime *runtime = set_up(size, offers, choice);
    struct ud_group world = {.size = size};
    cr_assert(ud_group_roster(runtime, &world) && world.nodes == size / MATES);
    size_t bytes = allocated() - before;
    ud_roster_free(world.roster);
    tear_down(runtime);
    return bytes;
}

Test(memory, of_a_process_does_not_grow_with_the_job)
{
    const char *why = NULL;
    struct ud_offers *offers = ud_offers_new((struct ud_ofi_wish){.loopback = true}, &why);
    struct ud_ofi_choice choice;
    cr_assert(offers && ud_offers_propose(offers, &choice), "%s", why);
    private_bytes(MATES * 2, offers, &choice); /* libfabric keeps some of what it first allocates */
    size_t small = private_bytes(4096, offers, &choice);
    size_t large = private_bytes(65536, offers, &choice);
    ud_offers_free(offers);
    cr_log_info("%zu bytes at 4,096 processes, %zu at 65,536; a node's tables %zu and %zu", small,
                large, ud_directory_size(4096), ud_directory_size(65536));
    cr_assert_lt(large, small + (65536 - 4096) / 2, "half a byte for each further process");
    cr_assert_lt(ud_directory_size(65536), 170 * 65536);
}

static bool is_listed(const void *list, uint32_t process)
{
    return ((const bool *)list)[process];
}

static void expect_same(const struct ud_roster *a, const struct ud_roster *b)
{
    bool same = a->live == b->live && a->view == b->view &&
                memcmp(a->rank_at, b->rank_at, a->size * sizeof(uint32_t)) == 0 &&
                memcmp(a->seat_of, b->seat_of, a->size * sizeof(uint32_t)) == 0;
    for (int l = 0; same && l < UD_LEVELS; l++)
        same = a->level[l].count == b->level[l].count &&
               memcmp(a->level[l].first, b->level[l].first,
                      (a->level[l].count + 1) * sizeof(uint32_t)) == 0;
    cr_assert(same);
}

Test(rosters, after_batches_of_deaths_are_those_that_sorting_gives)
{
    enum { PROCESSES = 60 };
    for (uint64_t seed = 0, random = 0; seed < 300; random = ud_mix(++seed)) {
        struct ud_place places[PROCESSES];
        uint32_t processes[PROCESSES];
        bool dead[PROCESSES] = {0};
        for (uint32_t i = 0; i < PROCESSES; i++) {
            processes[i] = (uint32_t)((7UL * i + seed) % PROCESSES);
            for (int l = 0; l < UD_LEVELS; l++)
                places[i].domain[l] = (uint32_t)((random = ud_mix(random)) % (1 + seed % 3));
        }
        struct ud_members members = {1 + (uint32_t)seed % PROCESSES, processes, places, dead};
        struct ud_roster *roster = ud_roster_new(&members);
        for (int batch = 0; batch < 8; batch++) {
            for (int i = 0; i <= batch * 3; i++)
                dead[(random = ud_mix(random)) % PROCESSES] = true;
            struct ud_roster *sorted = ud_roster_new(&members);
            struct ud_roster *filtered = ud_roster_without(roster, is_listed, dead);
            expect_same(filtered, sorted);
            /* A group that the deaths do not touch keeps its roster, and with that its plans. */
            cr_assert_eq(filtered == roster, sorted->live == roster->live);
            if (filtered != roster)
                ud_roster_free(roster);
            roster = filtered;
            ud_roster_free(sorted);
        }
        ud_roster_free(roster);
    }
}
