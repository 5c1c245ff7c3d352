#include "src/member/standstill.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { LIMIT = 1600, TICK = 50 };

static struct process {
    struct ud_standstill standstill;
    enum ud_posture posture;
    bool dead;
    uint32_t received;
} * processes;
static uint32_t size, deaths, loss; /* percent */
static uint64_t draws;

static uint32_t draw(uint32_t bound)
{
    return (uint32_t)(ud_mix(draws++) % bound);
}

static bool is_dead(struct ud_standstill *standstill, uint32_t process)
{
    (void)standstill;
    return processes[process].dead;
}

static void send(struct ud_standstill *standstill, uint32_t to, struct ud_header header)
{
    cr_assert(to < size && to != standstill->self && !processes[to].dead);
    processes[to].received++;
    if (draw(100) >= loss)
        ud_standstill_receive(&processes[to].standstill, &header);
}

static struct process *any_survivor(void)
{
    struct process *process = NULL;
    while ((process = &processes[draw(size)])->dead)
        continue;
    return process;
}

static void set_up(uint64_t seed, uint32_t count)
{
    draws = seed << 32;
    size = count;
    processes = realloc(processes, size * sizeof *processes);
    for (uint32_t p = 0; p < size; p++)
        processes[p] = (struct process){{p, size, LIMIT, is_dead, send}, UD_SITTING};
    deaths = 1 + draw(size - 2);
    deaths = size > 1000 ? deaths % 8 + 1 : deaths;
    for (uint32_t i = 0; i < deaths; i++)
        any_survivor()->dead = true;
    loss = draw(20);
}

/* The process that finds the standstill within so many limits, or NULL. */
static const struct process *run(uint32_t limits)
{
    for (uint32_t tick = 0; tick < limits * LIMIT / TICK; tick++) {
        for (struct process *process = processes; process < processes + size; process++) {
            if (!process->dead)
                ud_standstill_tick(&process->standstill, process->posture, deaths, TICK);
            if (process->standstill.found)
                return process;
        }
    }
    return NULL;
}

Test(standstill, is_found_by_a_stuck_process_only_once_all_survivors_sit)
{
    for (uint64_t seed = 0; seed < 100; seed++) {
        set_up(seed, 3 + (uint32_t)(seed * seed % 200));
        cr_assert_null(run(1), "nobody is stuck in the MPI");
        struct process *stuck = any_survivor();
        struct process *mover = any_survivor();
        while (mover == stuck)
            mover = any_survivor();
        mover->posture = UD_MOVING;
        cr_assert_null(run(1));
        stuck->posture = UD_STUCK;
        cr_assert_null(run(2), "seed %lu: the mover's reports have expired", seed);
        mover->posture = UD_SITTING;
        cr_assert_eq(run(4), stuck, "seed %lu", seed);
    }
    free(processes);
}

Test(standstill, costs_no_process_more_than_its_children_at_three_levels)
{
    set_up(1, 4300);
    loss = 0;
    processes[size - 1].posture = UD_STUCK;
    cr_assert_eq(run(1), &processes[size - 1]);
    for (uint32_t p = 0; p < size; p++)
        cr_assert_leq(processes[p].received, 5 * UD_STANDSTILL_RADIX);
    free(processes);
}
