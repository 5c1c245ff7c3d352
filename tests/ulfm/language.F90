! All of ULFM's calls on three ranks, of which the last ends early.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

program language
#ifdef USE_MPI_F08
    use mpi_f08
    use mpi_f08_ext
#else
    use mpi
    use mpi_ext
#endif
    implicit none
    integer :: rank, error, class, count, ignored
    integer, volatile :: flag
#if defined OPEN_MPI && defined USE_MPI_F08
    integer :: revoked ! as its module has it
#else
    logical :: revoked
#endif
    HANDLE(MPI_Comm) :: survivors
    HANDLE(MPI_Group) :: dead
    HANDLE(MPI_Request) :: request

    call MPI_Init(error)
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN, error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    if (rank == 2) stop

    flag = 12 + rank + 1
    call MPIX_Comm_agree(MPI_COMM_WORLD, flag, error)
    call MPI_Error_class(error, class, ignored)
    if (class /= MPIX_ERR_PROC_FAILED .or. flag /= 12) error stop 'agree'

    call MPIX_Comm_get_failed(MPI_COMM_WORLD, dead, error)
    call MPI_Group_size(dead, count, error)
    if (count /= 1) error stop 'get_failed'
    call MPIX_Comm_ack_failed(MPI_COMM_WORLD, 0, count, error)
    if (count /= 0) error stop 'ack_failed'
    call MPIX_Comm_failure_ack(MPI_COMM_WORLD, error)
    call MPIX_Comm_failure_get_acked(MPI_COMM_WORLD, dead, error)
    call MPI_Group_size(dead, count, error)
    if (count /= 1) error stop 'failure_get_acked'

    call MPIX_Comm_is_revoked(MPI_COMM_WORLD, revoked, error)
    if (transfer(revoked, 0) /= 0) error stop 'is_revoked, before'
    flag = 4 + rank + 1
    call MPIX_Comm_iagree(MPI_COMM_WORLD, flag, request, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    if (error /= MPI_SUCCESS .or. flag /= 4) error stop 'iagree'

    if (rank == 0) call MPIX_Comm_revoke(MPI_COMM_WORLD, error)
    call MPI_Recv(count, 1, MPI_INTEGER, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    call MPI_Error_class(error, class, ignored)
    call MPIX_Comm_is_revoked(MPI_COMM_WORLD, revoked, error)
    if (class /= MPIX_ERR_REVOKED .or. transfer(revoked, 0) == 0) error stop 'revoke'

    call MPIX_Comm_shrink(MPI_COMM_WORLD, survivors, error)
    call MPI_Comm_size(survivors, count, error)
    if (count /= 2) error stop 'shrink'
    call MPI_Finalize(error)
    print '(a, i0, a)', 'rank ', rank, ' has finished'
end program
