{
    global: undying_*; MPI*; PMPI*; mpix_*; ompi_attr_set_*;
    local: *;
};
