/* For the programs that tests launch: scenarios, checks, payloads, and every form of broadcast. */
#ifndef UNDYING_TESTS_RANK_H
#define UNDYING_TESTS_RANK_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "tests/harness/mpi3.h"
#include "undying.h"

extern int rank, ranks; /* in the world */

_Noreturn void fail_check(const char *file, int line, const char *condition);
#define CHECK(condition) ((condition) ? (void)0 : fail_check(__FILE__, __LINE__, #condition))

/* Call right after MPI_Init, and right after MPI_Finalize. */
void rank_start(void);
void rank_finish(void);

/* A whole main(): runs the scenario that argv[1] names. The table ends with an empty entry. */
struct scenario {
    const char *name;
    void (*run)(void);
};
int run_scenario(int argc, char **argv, const struct scenario *scenarios);

/* The value of the argument NAME=value. */
const char *word_argument(const char *name, const char *otherwise);
long argument(const char *name, long otherwise);

/* No two seeds give the same bytes, and no shift of them is the same. */
void fill(void *buffer, size_t size, uint64_t seed);
bool holds(const void *buffer, size_t size, uint64_t seed);

int class_of(int error);
double seconds(void);
void pause_for(double duration);

/* Without shared memory, whose size is fixed and whose pages count once they are touched. */
long resident_kib(void);

enum form { BCAST, IBCAST, PERSISTENT, API_BCAST, API_IBCAST, API_PERSISTENT, FORMS };

/* One whole broadcast of bytes. With the argument poll=1, requests are tested and never waited on.
 */
int broadcast(enum form form, void *buffer, size_t size, int root, MPI_Comm comm);

#endif
