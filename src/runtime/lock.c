#include "src/runtime/lock.h"

#include <linux/membarrier.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

static long membarrier(int command)
{
    return syscall(SYS_membarrier, command, 0, 0);
}

void ud_lock_bias(struct ud_lock *lock, bool one_thread)
{
    long commands = membarrier(MEMBARRIER_CMD_QUERY);
    lock->biased = one_thread && commands > 0 && commands & MEMBARRIER_CMD_PRIVATE_EXPEDITED;
}

void ud_lock_seize(struct ud_lock *lock)
{
    /* Registering takes milliseconds the first time, which is why set-up does not do it. */
    while (lock->biased &&
           !lock->registered) /* it only fails while the kernel is short of memory */
        lock->registered = membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0;
    pthread_mutex_lock(&lock->mutex);
    if (!lock->biased)
        return;
    atomic_store_explicit(&lock->contested, true, memory_order_relaxed);
    while (membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED))
        sched_yield();
    while (atomic_load_explicit(&lock->inside, memory_order_acquire))
        sched_yield();
}

void ud_lock_cede(struct ud_lock *lock)
{
    atomic_store_explicit(&lock->contested, false, memory_order_release);
    pthread_mutex_unlock(&lock->mutex);
}
