/* Barriers, reductions, gathers and scatters give what a plain loop gives, and are served. */
#include "tests/harness/job.h"

#define HERE "tests/collectives/"
#define NO_LEAK_CHECK "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0 "
#define STATS "UNDYING_STATS=1 "

/* The ranks say how many calls they have begun, and how many of those may go to the MPI. */
static void expect_served(struct job job)
{
    job.environment = text(STATS "%s", job.environment ? job.environment : "");
    const struct result *result = expect_success(job, job.ranks);
    long begun = statistic(result, "begun"), passable = statistic(result, "passable");
    expect_that(result, begun > passable && statistic(result, "served") >= begun - passable);
    expect_that(result, statistic(result, "passed to the MPI") <= passable);
}

static void expect_parts(const char *arguments, int ranks, int nodes)
{
    expect_served(
        (struct job){text(HERE "ranks run parts=%s", arguments), ranks, nodes, .timeout = 300});
}

Test(node, every_form_interface_and_size)
{
    expect_parts("forms,sizes,barriers most=16777216", 2, 1);
    expect_parts("forms,sizes,roots,uneven,barriers", 5, 1);
}

Test(node, every_operator_and_type)
{
    expect_parts("operators,wild,users", 3, 1);
}

Test(node, many_requests_in_any_order_and_beside_messages)
{
    expect_parts("flight,starts,messages", 4, 1);
}

Test(nodes, every_form_interface_and_size)
{
    expect_parts("forms,sizes,roots,uneven,barriers", 5, 3);
}

/* From twelve ranks on, the small ones are relayed. */
Test(nodes, uneven_parts_of_many_ranks)
{
    expect_parts("uneven", 12, 4);
}

Test(nodes, every_operator_and_type)
{
    expect_parts("operators,wild,users", 3, 2);
}

Test(nodes, many_requests_in_any_order_and_beside_messages)
{
    expect_parts("flight,starts,messages", 4, 2);
}

Test(random, programs_agree_with_a_plain_loop)
{
    expect_parts("random seed=1", 7, 1);
    expect_parts("random seed=2", 3, 3);
    expect_served((struct job){HERE "ranks run parts=random seed=3", 6, 2, SUPERVISED,
                               "UNDYING_ON_DEATH=continue", .timeout = 300});
}

/* Each of the three ranks makes one reduction in each of the three forms. */
Test(settings, collectives_narrows_what_is_served)
{
    const struct result *result = expect_success(
        (struct job){
            HERE "fortran_MPIF_H", 3,
            .environment = STATS
            "UNDYING_COLLECTIVES=allreduce,barrier,scatter,allgather,gather " NO_LEAK_CHECK},
        3);
    expect_that(result, statistic(result, "served") == statistic(result, "begun") - 3 * 3);
}

static void expect_fortran(const char *file, int nodes)
{
    if (run_shell(20, "test -s " HERE "%s", file)->status != 0)
        cr_skip_test(
            "gfortran cannot read this MPI's modules: pass --action_env=FC=<its compiler>");
    expect_served((struct job){text(HERE "%s", file), 3, nodes, .environment = NO_LEAK_CHECK});
}

Test(languages, mpif_h_is_served)
{
    expect_fortran("fortran_MPIF_H", 1);
}

Test(languages, use_mpi_is_served)
{
    expect_fortran("fortran_USE_MPI", 2);
}

Test(languages, use_mpi_f08_is_served)
{
    expect_fortran("fortran_USE_MPI_F08", 1);
}

Test(languages, python_is_served)
{
    const char *python = python_or_skip();
    expect_served((struct job){text("%s " HERE "language.py", python), 3});
}
