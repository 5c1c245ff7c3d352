! Five broadcasts a rank, through the binding that MPIF_H, USE_MPI or USE_MPI_F08 names, and two
! attributes for MPI_Finalize to delete. If DESERT is set, one rank ends without that call.
#ifdef USE_MPI_F08
#define HANDLE(kind) type(kind)
#else
#define HANDLE(kind) integer
#endif

#if defined USE_MPI_F08
#define BINDING use mpi_f08; implicit none
#elif defined USE_MPI
#define BINDING use mpi; implicit none
#else
#define BINDING include 'mpif.h'
#endif

subroutine deleted(comm, key, value, extra, error)
    BINDING
    HANDLE(MPI_Comm) :: comm
    integer :: key, error
    integer(MPI_ADDRESS_KIND) :: value, extra
    print '(a, i0)', 'deleted ', value
    error = MPI_SUCCESS
end subroutine

subroutine deleted_of_mpi_1(comm, key, value, extra, error)
    integer :: comm, key, value, extra, error
    print '(a, i0)', 'deleted ', value
    error = 0
end subroutine

subroutine run() bind(C, name="run")
    BINDING
#ifdef USE_MPI_F08
    procedure(MPI_Comm_delete_attr_function) :: deleted
#else
    external deleted, deleted_of_mpi_1
#endif
    integer, parameter :: n = 100000
    integer, save, volatile :: values(n)
    integer :: rank, error, round, key, stays
    integer(MPI_ADDRESS_KIND) :: address(1)
    logical :: done
    HANDLE(MPI_Comm) :: reversed
    HANDLE(MPI_Datatype) :: absolute
    HANDLE(MPI_Request) :: requests(1)

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_split(MPI_COMM_WORLD, 0, -rank, reversed, error)
    call MPI_Comm_rank(reversed, rank, error)

    call prepare(1)
    call MPI_Bcast(values, n, MPI_INTEGER, 0, reversed, error)
    call check(1)

    call prepare(2)
    call MPI_Ibcast(values, n, MPI_INTEGER, 0, reversed, requests(1), error)
    call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
    if (requests(1) /= MPI_REQUEST_NULL) error stop 'the request is not null'
    call check(2)

    call MPI_Bcast_init(values, n, MPI_INTEGER, 0, reversed, MPI_INFO_NULL, requests(1), error)
    do round = 3, 4
        call prepare(round)
        call MPI_Start(requests(1), error)
        done = round == 3
        if (done) call MPI_Waitall(1, requests, MPI_STATUSES_IGNORE, error)
        do while (.not. done)
            call MPI_Test(requests(1), done, MPI_STATUS_IGNORE, error)
        end do
        call check(round)
    end do
    call MPI_Request_free(requests(1), error)

    call prepare(5)
    call MPI_Get_address(values, address(1), error)
    call MPI_Type_create_hindexed(1, [n], address, MPI_INTEGER, absolute, error)
    call MPI_Type_commit(absolute, error)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 0, reversed, error)
    call check(5)

    call MPI_Type_free(absolute, error)
    call MPI_Comm_free(reversed, error)

    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, deleted, key, 0_MPI_ADDRESS_KIND, error)
    call MPI_Comm_set_attr(MPI_COMM_SELF, key, 1_MPI_ADDRESS_KIND, error)
#ifdef USE_MPI_F08
    call MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, deleted, key, 0_MPI_ADDRESS_KIND, error)
    call MPI_Comm_set_attr(MPI_COMM_SELF, key, 2_MPI_ADDRESS_KIND, error)
#else
    call MPI_Keyval_create(MPI_NULL_COPY_FN, deleted_of_mpi_1, key, 0, error)
    call MPI_Attr_put(MPI_COMM_SELF, key, 2, error)
#endif
    call get_environment_variable('DESERT', status=stays)
    if (stays == 0 .and. rank == 1) stop
    call MPI_Finalize(error)
    print '(a, i0, a)', 'rank ', rank, ' has finished'

contains
    ! The root is late, so that a wait which returns too soon finds no data.
    subroutine prepare(value)
        integer, intent(in) :: value
        double precision :: start
        values = merge(value, -1, rank == 0)
        start = MPI_Wtime()
        do while (rank == 0 .and. MPI_Wtime() < start + 0.005d0)
        end do
    end subroutine

    subroutine check(value)
        integer, intent(in) :: value
        if (error /= MPI_SUCCESS .or. any(values /= value)) error stop 'wrong data'
    end subroutine
end subroutine

program language
    interface
        subroutine run() bind(C, name="run")
        end subroutine
    end interface
    call run()
end program
