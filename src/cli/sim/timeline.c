/* undying sim --format timeline: a gnuplot script that draws a run until the last rank is done. */
#include <sys/param.h>

#include "src/cli/sim/sim.h"

enum { MAX_MESSAGES = 20000 };

/* The rows of the script's data. The first ones are messages in flight. */
enum mark { TREE, CORRECTION, REPAIR, CONTROL, SENDING, RECEIVING, COLOURED, DEAD };

static const char plot[] =
    "EOD\n"
    "set xlabel 'time (µs)'\n"
    "set ylabel 'rank'\n"
    "set key above samplen 2\n"
    "set grid xtics lc '#dddddd' lt 1\n"
    "only(mark) = $1 == mark ? $2 : NaN\n"
    "bar = '4:($3-0.2):($3+0.2) with boxxyerror fs solid border lc \"white\"'\n"
    "arrow = '3:($4-$2):($5-$3) with vectors head size screen 0.008,15 fixed filled'\n"
    "plot $run using (only(7)):3:($4-$2):(0) with vectors nohead lw 8 lc '#e4e4e4' title 'dead', "
    "\\\n"
    "    $run using (only(4)):3:2:@bar lc '#555555' title 'send', \\\n"
    "    $run using (only(5)):3:2:@bar lc '#b0b0b0' title 'receive', \\\n"
    "    $run using (only(1)):@arrow lc '#e69f00' title 'correction', \\\n"
    "    $run using (only(3)):@arrow lc '#cc79a7' title 'pull or acknowledgement', \\\n"
    "    $run using (only(2)):@arrow lc '#d55e00' title 'repair', \\\n"
    "    $run using (only(0)):@arrow lw 1.5 lc '#0072b2' title 'dissemination', \\\n"
    "    $run using (only(6)):3 with points pt 7 lc '#009e73' title 'has the data'\n";

static enum mark mark_of(const struct ud_moment *moment)
{
    if (moment->what != UD_FLYING)
        return moment->what == UD_SENDING     ? SENDING
               : moment->what == UD_RECEIVING ? RECEIVING
                                              : COLOURED;
    if (moment->header->kind >= UD_PART)
        return moment->header->kind == UD_PART ? TREE : CONTROL;
    if (moment->header->flags & UD_CORRECTION)
        return CORRECTION;
    if (moment->header->kind != UD_DATA)
        return CONTROL;
    return moment->header->flags & UD_REPAIR ? REPAIR : TREE;
}

static void print_row(enum mark mark, ud_time from, uint32_t rank, ud_time until, uint32_t to)
{
    printf("%d %.3f %u %.3f %u\n", mark, (double)from / 1000, rank, (double)until / 1000, to);
}

static void print_moment(void *end, const struct ud_moment *moment)
{
    if (moment->from < *(ud_time *)end)
        print_row(mark_of(moment), moment->from, moment->rank, moment->until, moment->to);
}

void ud_draw_timeline(const struct ud_study *study)
{
    struct ud_outcome outcome = ud_simulate(study);
    if (outcome.messages > MAX_MESSAGES)
        ud_die(UD_EXIT_USAGE, "a timeline shows at most %d messages, and this run has more",
               MAX_MESSAGES);
    ud_time end = MAX(outcome.total_time + outcome.total_time / 16, 1000);
    printf("set terminal svg size 900,%u font 'sans,13' background 'white'\n"
           "set xrange [0:%.3f]\nset yrange [%u.5:-0.5]\nset ytics %u\n$run << EOD\n",
           160 + 18 * study->ranks, (double)end / 1000, study->ranks - 1, 1 + study->ranks / 33);
    for (uint32_t rank = 0; study->dead && rank < study->ranks; rank++)
        if (study->dead[rank])
            print_row(DEAD, study->death_time, rank, MAX(end, study->death_time), rank);
    struct ud_study observed = *study;
    observed.observe = print_moment;
    observed.context = &end;
    ud_simulate(&observed);
    fputs(plot, stdout);
}
