/* Each command takes its own name as argv[0] and returns the exit status. */
#ifndef UNDYING_CLI_COMMANDS_H
#define UNDYING_CLI_COMMANDS_H

int ud_bench_command(int argc, char **argv);
int ud_map_command(int argc, char **argv);
int ud_options_command(int argc, char **argv);
int ud_ping_command(int argc, char **argv);
int ud_plan_command(int argc, char **argv);
int ud_run_command(int argc, char **argv);
int ud_sim_command(int argc, char **argv);
int ud_wireup_command(int argc, char **argv);

/* What `run` and `wireup` have the launcher start. */
int ud_supervise_command(int argc, char **argv);
int ud_wireup_rank_command(int argc, char **argv);

#endif
