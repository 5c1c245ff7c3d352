#include "tests/watch/scenarios.h"

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {{"healthy", healthy},       {"messages", messages},
                                                {"threads", threads},       {"stall", stall},
                                                {"bystanders", bystanders}, {"deadlock", deadlock},
                                                {"checkpoint", checkpoint}, {"led", led},
                                                {"modes", modes},           {NULL, NULL}};
    return run_scenario(argc, argv, scenarios);
}
