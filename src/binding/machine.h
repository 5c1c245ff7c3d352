/* What set-up reads from the machine and from the launcher's environment. */
#ifndef UNDYING_BINDING_MACHINE_H
#define UNDYING_BINDING_MACHINE_H

#include "src/base/base.h"

#pragma GCC visibility push(hidden)

/* The same for all processes under one running kernel. */
uint64_t ud_kernel_id(void);

/* The same for all processes that share a loopback interface. */
uint64_t ud_network_id(void);

/* Whether the launcher says that the whole job is on this node, and MPICH has not been told to
 * pretend otherwise. Works before MPI_Init. */
bool ud_launched_on_one_node(void);

/* Whether there is a GPU here whose memory the MPI, or a transport below it, accepts as a buffer.
 * The library copies with the processor, which cannot read such memory. Call after MPI_Init. */
bool ud_mpi_takes_gpu_buffers(void);

#pragma GCC visibility pop

#endif
