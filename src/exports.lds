{
    global: undying_*; MPI_*; __gmon_start__;
    local: *;
};
