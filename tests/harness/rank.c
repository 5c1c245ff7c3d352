#include "tests/harness/rank.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

int rank, ranks;
static char **arguments;

void fail_check(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: rank %d: check failed: %s\n", file, line, rank, condition);
    pause_for(0.2); /* an abort may overtake the message */
    MPI_Abort(MPI_COMM_WORLD, 99);
    abort();
}

void rank_start(void)
{
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    /* Under another MPI's launcher, each rank would be a world of its own. */
    const char *expected = getenv("EXPECTED_RANKS");
    CHECK(!expected || strtol(expected, NULL, 10) == ranks);
}

void rank_finish(void)
{
    printf("rank %d has finished\n", rank);
    fflush(stdout);
}

int run_scenario(int argc, char **argv, const struct scenario *scenarios)
{
    arguments = argv;
    int provided = 0;
    MPI_Init_thread(&argc, &argv, argument("threads", 0) ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &provided);
    rank_start();
    while (scenarios->name && argc > 1 && strcmp(scenarios->name, argv[1]) != 0)
        scenarios++;
    CHECK(scenarios->name);
    scenarios->run();
    int finalized = 1;
    CHECK(MPI_Finalized(&finalized) == MPI_SUCCESS && !finalized);
    CHECK(MPI_Finalize() == MPI_SUCCESS);
    CHECK(MPI_Finalized(&finalized) == MPI_SUCCESS && finalized);
    rank_finish();
    return EXIT_SUCCESS;
}

const char *word_argument(const char *name, const char *otherwise)
{
    size_t length = strlen(name);
    for (char **word = arguments; word && *word; word++)
        if (strncmp(*word, name, length) == 0 && (*word)[length] == '=')
            return *word + length + 1;
    return otherwise;
}

long argument(const char *name, long otherwise)
{
    const char *word = word_argument(name, NULL);
    return word ? strtol(word, NULL, 0) : otherwise;
}

static uint64_t word_at(size_t offset, uint64_t seed)
{
    return (offset + 1) * 0x9e3779b97f4a7c15U + (seed + 1) * 0xd1342543de82ef95U;
}

/* Uninstrumented, so that large payloads stay quick under the sanitizers. */
__attribute__((no_sanitize("address", "undefined"))) void fill(void *buffer, size_t size,
                                                               uint64_t seed)
{
    size_t at = 0;
    for (; at + 8 <= size; at += 8)
        memcpy((char *)buffer + at, &(uint64_t){word_at(at, seed)}, 8);
    memcpy((char *)buffer + at, &(uint64_t){word_at(at, seed)}, size - at);
}

__attribute__((no_sanitize("address", "undefined"))) bool holds(const void *buffer, size_t size,
                                                                uint64_t seed)
{
    uint64_t difference = 0;
    size_t at = 0;
    for (uint64_t word = 0; at + 8 <= size; at += 8) {
        memcpy(&word, (const char *)buffer + at, 8);
        difference |= word ^ word_at(at, seed);
    }
    return !difference &&
           memcmp((const char *)buffer + at, &(uint64_t){word_at(at, seed)}, size - at) == 0;
}

int class_of(int error)
{
    int class = MPI_SUCCESS;
    MPI_Error_class(error, &class);
    return class;
}

double seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

void pause_for(double duration)
{
    struct timespec left = {(time_t)duration, (long)((duration - (double)(time_t)duration) * 1e9)};
    while (nanosleep(&left, &left))
        continue;
}

long resident_kib(void)
{
    char line[256] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fgets(line, sizeof line, file));
    fclose(file);
    char *rest = NULL;
    long resident = strtol(strchr(line, ' '), &rest, 10);
    return (resident - strtol(rest, NULL, 10)) * sysconf(_SC_PAGESIZE) / 1024;
}

static int through_mpi(enum form form, void *buffer, int count, int root, MPI_Comm comm, bool poll)
{
    MPI_Request request = MPI_REQUEST_NULL;
    int error = form == IBCAST
                    ? MPI_Ibcast(buffer, count, MPI_BYTE, root, comm, &request)
                    : MPI_Bcast_init(buffer, count, MPI_BYTE, root, comm, MPI_INFO_NULL, &request);
    if (!error && form == PERSISTENT)
        error = MPI_Start(&request);
    for (int done = 0; !error && !done; done |= !poll)
        error = poll ? MPI_Test(&request, &done, MPI_STATUS_IGNORE)
                     : MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(form == PERSISTENT ? MPI_Request_free(&request) == MPI_SUCCESS
                             : request == MPI_REQUEST_NULL);
    return error;
}

static int through_api(enum form form, void *buffer, int count, int root, MPI_Comm comm, bool poll)
{
    undying_request request = UNDYING_REQUEST_NULL;
    int error = form == API_IBCAST ? undying_ibcast(buffer, count, MPI_BYTE, root, comm, &request)
                                   : undying_bcast_init(buffer, count, MPI_BYTE, root, comm,
                                                        MPI_INFO_NULL, &request);
    if (!error && form == API_PERSISTENT)
        error = undying_start(&request);
    for (int done = 0; !error && !done; done |= !poll)
        error = poll ? undying_test(&request, &done, MPI_STATUS_IGNORE)
                     : undying_wait(&request, MPI_STATUS_IGNORE);
    CHECK(form == API_PERSISTENT ? undying_request_free(&request) == MPI_SUCCESS
                                 : request == UNDYING_REQUEST_NULL);
    return error;
}

int broadcast(enum form form, void *buffer, size_t size, int root, MPI_Comm comm)
{
    if (form == BCAST)
        return MPI_Bcast(buffer, (int)size, MPI_BYTE, root, comm);
    if (form == API_BCAST)
        return undying_bcast(buffer, (MPI_Count)size, MPI_BYTE, root, comm);
    return (form < API_BCAST ? through_mpi : through_api)(form, buffer, (int)size, root, comm,
                                                          argument("poll", 0));
}
