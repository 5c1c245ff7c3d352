#include "src/launch/record.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "src/launch/task.h"

/* Takes the place of UD_RECORD_VARIABLE in the process that has claimed the record. */
#define OWNER_VARIABLE "UNDYING_RUN_OWNER"

static struct ud_record *map(int file)
{
    void *page = mmap(NULL, sizeof(struct ud_record), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return page == MAP_FAILED ? NULL : page;
}

struct ud_record *ud_record_create(uint32_t expected_world)
{
    int file = memfd_create("undying-record", MFD_CLOEXEC);
    struct ud_record *record = file < 0 || ftruncate(file, sizeof *record) ? NULL : map(file);
    if (!record)
        return NULL;
    record->supervisor = getpid();
    record->expected_world = expected_world;
    record->identity = ud_task_identity();
    record->first_dead = UD_NOBODY;
    char path[64]; /* a path, since a script around the program may close descriptors */
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), file);
    return setenv(UD_RECORD_VARIABLE, path, true) ? NULL : record;
}

static struct ud_record *open_record(const char *path)
{
    int file = open(path, O_RDWR | O_CLOEXEC);
    struct ud_record *record = file < 0 ? NULL : map(file);
    if (!record) {
        fprintf(stderr, "undying: cannot reach this rank's supervisor through %s: %m\n", path);
        _exit(EXIT_FAILURE);
    }
    close(file);
    return record;
}

static bool take_ownership(struct ud_record *record)
{
    pid_t owner = 0;
    uint64_t identity = ud_task_identity();
    if (identity && identity != record->identity)
        return false;
    if (atomic_compare_exchange_strong(&record->owner, &owner, getpid()))
        return true;
    if (kill(owner, 0) != 0)
        fputs("undying: this is the rank's second MPI program, and it runs unprotected; give "
              "each an `undying run` of its own\n",
              stderr);
    return false;
}

struct ud_record *ud_record_claim(void)
{
    const char *path = getenv(UD_RECORD_VARIABLE);
    if (!path)
        return NULL;
    struct ud_record *record = open_record(path);
    unsetenv(UD_RECORD_VARIABLE);
    if (!take_ownership(record)) {
        munmap(record, sizeof *record);
        return NULL;
    }
    char own[16];
    snprintf(own, sizeof own, "%d", getpid());
    setenv(OWNER_VARIABLE, own, true);
    ud_record_advance(record, UD_STARTING);
    return record;
}

bool ud_record_is_claimed(void)
{
    return ud_variable_number(OWNER_VARIABLE, 0) == (uint32_t)getpid();
}

void ud_record_note_world(struct ud_record *record, uint32_t size)
{
    if (!record)
        return;
    record->world = size;
    if (record->expected_world && size != record->expected_world)
        ud_record_abort(record, EXIT_FAILURE); /* `undying run` explains it, once for all ranks */
}

void ud_record_advance(struct ud_record *record, enum ud_rank_stage stage)
{
    if (!record)
        return;
    int before = record->stage;
    while (before < (int)stage && !atomic_compare_exchange_weak(&record->stage, &before, stage))
        continue;
    kill(record->supervisor, UD_STAGE_SIGNAL);
}

void ud_record_note_death(struct ud_record *record, uint32_t process)
{
    if (record && record->first_dead == UD_NOBODY)
        record->first_dead = process;
}

void ud_record_note_recovery(struct ud_record *record, uint32_t deaths)
{
    if (record && deaths > atomic_load_explicit(&record->recovered, memory_order_relaxed))
        record->recovered = deaths;
}

/* A full queue drops the notice. Its rank is then stopped, or hears of the death from its peers. */
void ud_record_post_death(struct ud_record *record, uint32_t process)
{
    if (record->posted - record->taken == UD_NOTICES)
        return;
    record->notices[record->posted % UD_NOTICES] = process;
    record->posted++;
}

size_t ud_record_take_deaths(struct ud_record *record, uint32_t *processes, size_t capacity)
{
    size_t count = 0;
    for (; record && count < capacity && record->taken != record->posted; record->taken++)
        processes[count++] = record->notices[record->taken % UD_NOTICES];
    return count;
}

void ud_record_abort(struct ud_record *record, int status)
{
    if (record && record->stage < UD_FINALIZED) {
        record->abort_status = status;
        ud_record_advance(record, UD_ABORTING);
        /* Wait to be ended with the others, who would take an exit for a death and go on. */
        for (struct timespec rest = {.tv_sec = 5}; nanosleep(&rest, &rest) != 0;)
            continue;
    }
    _exit(status);
}
