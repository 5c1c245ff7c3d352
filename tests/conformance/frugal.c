/* Counts the library's allocations. */
#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#include "tests/harness/rank.h"

static _Atomic long allocations;

#if !defined __SANITIZE_ADDRESS__ && !defined __SANITIZE_THREAD__
// NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);

static void count_for(const void *caller)
{
    Dl_info library;
    allocations += dladdr(caller, &library) && strstr(library.dli_fname, "libundying.so");
}

void *malloc(size_t size)
{
    count_for(__builtin_return_address(0));
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    count_for(__builtin_return_address(0));
    return __libc_calloc(count, size);
}
// NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name)
enum { COUNTING = 1 };
#else
enum { COUNTING = 0 };
#endif

static void starts(void)
{
    static char buffer[10 << 20];
    for (size_t size = 10; size <= sizeof buffer; size *= 32) {
        undying_request request = UNDYING_REQUEST_NULL;
        long before = allocations;
        undying_bcast_init(buffer, (MPI_Count)size, MPI_BYTE, 1, MPI_COMM_WORLD, MPI_INFO_NULL,
                           &request);
        CHECK(!COUNTING || allocations > before);
        before = allocations;
        for (uint64_t round = 1; round <= (size < 100000 ? 2000 : 5); round++) {
            fill(buffer, size, rank == 1 ? round : 0);
            CHECK(!undying_start(&request) && !undying_wait(&request, MPI_STATUS_IGNORE));
            CHECK(holds(buffer, size, round));
        }
        CHECK(allocations == before);
        undying_request_free(&request);
    }
}

int main(int argc, char **argv)
{
    return run_scenario(argc, argv,
                        (const struct scenario[]){{"allocations", starts}, {NULL, NULL}});
}
