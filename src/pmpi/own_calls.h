/* The calls of the MPI's that the library itself makes for a program: a shrink's last step, and
 * what the C API passes on. They get past the wrappers, so under `undying run` they are watched
 * here. */
#ifndef UNDYING_PMPI_OWN_CALLS_H
#define UNDYING_PMPI_OWN_CALLS_H

/* Call after set-up. Collective over the world. */
__attribute__((visibility("hidden"))) void ud_watch_own_calls(void);

/* Waits for all ranks inside the MPI. So call it before set-up, while a death still ends the job.
 */
void ud_prepare_shrinking(void);

#endif
