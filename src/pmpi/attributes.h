/* MPI_Finalize begins by deleting MPI_COMM_SELF's attributes, the latest first. Libraries count on
 * that to clean up, so it must happen without the MPI's help too. */
#ifndef UNDYING_PMPI_ATTRIBUTES_H
#define UNDYING_PMPI_ATTRIBUTES_H

__attribute__((visibility("hidden"))) void ud_delete_self_attributes(void);

#endif
