{
    global: undying_*; MPI_*; mpi_*;
    local: *;
};
