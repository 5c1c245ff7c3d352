/* From a call's arguments to a task for src/collective. None of this wants the lock. */
#ifndef UNDYING_BINDING_TASK_H
#define UNDYING_BINDING_TASK_H

#include "src/binding/arguments.h"
#include "src/collective/collective.h"
#include "src/runtime/group.h"

#pragma GCC visibility push(hidden)

/* Returned for a call that the caller is to hand to the MPI. */
enum { UD_PASS = -1 };

/* Checks the arguments and fills in the task, which then holds memory and layouts. Returns an error
 * class that has not been raised, UD_TYPE_REFUSED, or UD_PASS on all ranks alike. Only a caller
 * that blocks can run an operator of the user's. */
int ud_make_task(const struct ud_arguments *arguments, const struct ud_group *group, bool goes_on,
                 bool blocks, struct ud_task *task);
void ud_release_task(struct ud_task *task);

/* operands.c. Wants the lock, and lets go of it while the user's operator runs. `room` is NULL at
 * first, and is the caller's to free at the end. False if out of memory. */
bool ud_apply_user_operator(const struct ud_arguments *arguments, const struct ud_task *task,
                            struct ud_receipt *receipt, void **room);

#pragma GCC visibility pop

#endif
