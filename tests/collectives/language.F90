! Every operation in every form, through the binding that MPIF_H, USE_MPI or USE_MPI_F08 names.
#if defined USE_MPI_F08
#define BINDING use mpi_f08; implicit none
#define HANDLE(kind) type(kind)
#elif defined USE_MPI
#define BINDING use mpi; implicit none
#define HANDLE(kind) integer
#else
#define BINDING include 'mpif.h'
#define HANDLE(kind) integer
#endif

! The call NAME, its nonblocking form INAME, or its persistent form INIT, as `form` says.
#define ANY_FORM(NAME, INAME, INIT, ARGUMENTS) if (form == 1) call NAME(ARGUMENTS, MPI_COMM_WORLD, error); if (form == 2) call INAME(ARGUMENTS, MPI_COMM_WORLD, request, error); if (form == 3) call INIT(ARGUMENTS, MPI_COMM_WORLD, MPI_INFO_NULL, request, error); call complete()

! Not commutative: it keeps the operand of the lower rank.
#ifdef USE_MPI_F08
subroutine keep_left(left, right, count, type)
    use mpi_f08
    use iso_c_binding
    type(c_ptr), value :: left, right
    integer :: count
    type(MPI_Datatype) :: type
    integer, pointer :: from(:), to(:)
    call c_f_pointer(left, from, [count])
    call c_f_pointer(right, to, [count])
    to = merge(from, -1, type == MPI_INTEGER)
end subroutine
#else
subroutine keep_left(left, right, count, type)
    BINDING
    integer :: count, type, left(count), right(count)
    right = merge(left, -1, type == MPI_INTEGER)
end subroutine
#endif

program language
    BINDING
#ifdef USE_MPI_F08
    procedure(MPI_User_function) :: keep_left
#else
    external keep_left
#endif
    integer, parameter :: n = 3, root = 1
    integer :: rank, ranks, error, form, i, begun
    integer, volatile :: mine(2), all(2 * n), counts(n), places(n)
    logical, volatile :: truths(2), verdicts(2)
    double precision, volatile :: pair(2)
    complex, volatile :: z(1)
    real(16), volatile :: quad(1)
    HANDLE(MPI_Request) :: request
    HANDLE(MPI_Op) :: left

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    if (ranks /= n) error stop 'this needs 3 ranks'
    begun = 0
    counts = [1, 2, 0]
    places = [4, 0, 3]
    do form = 1, 3
        call reductions()
        call gathers()
        if (form == 1) call MPI_Barrier(MPI_COMM_WORLD, error)
        if (form == 2) call MPI_Ibarrier(MPI_COMM_WORLD, request, error)
        if (form == 3) call MPI_Barrier_init(MPI_COMM_WORLD, MPI_INFO_NULL, request, error)
        call complete()
    end do

    call MPI_Op_create(keep_left, .false., left, error)
    form = 1
    mine = rank + 5
    call MPI_Allreduce(mine, all, 2, MPI_INTEGER, left, MPI_COMM_WORLD, error)
    call complete()
    if (any(all(1:2) /= 5)) error stop 'wrong result of a Fortran operator'
    call MPI_Op_free(left, error)

    call MPI_Finalize(error)
    print '(a, i0, a, i0, a)', 'begun ', begun, ', passable 0; rank ', rank, ' has finished'

contains
    subroutine complete()
        if (error == MPI_SUCCESS .and. form == 3) call MPI_Start(request, error)
        if (error == MPI_SUCCESS .and. form > 1) call MPI_Wait(request, MPI_STATUS_IGNORE, error)
        if (error == MPI_SUCCESS .and. form == 3) call MPI_Request_free(request, error)
        if (error /= MPI_SUCCESS) error stop 'a call failed'
        begun = begun + 1
    end subroutine

    subroutine reductions()
        truths = [.true., rank == 1]
#define A truths, verdicts, 2, MPI_LOGICAL, MPI_LAND
        ANY_FORM(MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init, A)
        if (.not. verdicts(1) .or. verdicts(2)) error stop 'wrong and'

        pair = [dble(mod(rank + 1, n)), dble(rank)]
#define B MPI_IN_PLACE, pair, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC
        ANY_FORM(MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init, B)
        if (any(pair /= [2, 1])) error stop 'wrong location'

        z = (0, 2)
#define C MPI_IN_PLACE, z, 1, MPI_COMPLEX, MPI_PROD
        ANY_FORM(MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init, C)
        if (z(1) /= (0, -8)) error stop 'wrong product'

        quad = 1 + 2.0_16**(-100)
#define D MPI_IN_PLACE, quad, 1, MPI_REAL16, MPI_SUM
        ANY_FORM(MPI_Allreduce, MPI_Iallreduce, MPI_Allreduce_init, D)
        if (quad(1) /= n * (1 + 2.0_16**(-100))) error stop 'wrong sum in quadruple precision'

        mine = [rank, form]
#define E mine, all, 2, MPI_INTEGER, MPI_SUM, root
        ANY_FORM(MPI_Reduce, MPI_Ireduce, MPI_Reduce_init, E)
        if (rank == root .and. any(all(1:2) /= [3, n * form])) error stop 'wrong sum'
    end subroutine

    subroutine gathers()
        all = -1
        all(2 * rank + 1:2 * rank + 2) = [2 * rank + 1, 2 * rank + 2]
#define F MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, all, 2, MPI_INTEGER
        ANY_FORM(MPI_Allgather, MPI_Iallgather, MPI_Allgather_init, F)
        if (any(all /= [(i, i = 1, 2 * n)])) error stop 'wrong allgather'

#define G all, 2, MPI_INTEGER, mine, 2, MPI_INTEGER, root
        ANY_FORM(MPI_Scatter, MPI_Iscatter, MPI_Scatter_init, G)
        if (any(mine /= [2 * rank + 1, 2 * rank + 2])) error stop 'wrong scatter'

        all = -1
#define H mine, 2, MPI_INTEGER, all, 2, MPI_INTEGER, root
        ANY_FORM(MPI_Gather, MPI_Igather, MPI_Gather_init, H)
        if (rank == root .and. any(all /= [(i, i = 1, 2 * n)])) error stop 'wrong gather'

        all = -1
#define I mine, counts(rank + 1), MPI_INTEGER, all, counts, places, MPI_INTEGER, root
        ANY_FORM(MPI_Gatherv, MPI_Igatherv, MPI_Gatherv_init, I)
        if (rank == root .and. any(all /= [3, 4, -1, -1, 1, -1])) error stop 'wrong gatherv'

        all = -1
#define J mine, counts(rank + 1), MPI_INTEGER, all, counts, places, MPI_INTEGER
        ANY_FORM(MPI_Allgatherv, MPI_Iallgatherv, MPI_Allgatherv_init, J)
        if (any(all /= [3, 4, -1, -1, 1, -1])) error stop 'wrong allgatherv'

        mine = 0
#define K all, counts, places, MPI_INTEGER, mine, counts(rank + 1), MPI_INTEGER, root
        ANY_FORM(MPI_Scatterv, MPI_Iscatterv, MPI_Scatterv_init, K)
        if (any(mine /= merge([2 * rank + 1, 2 * rank + 2], 0, [1, 2] <= counts(rank + 1)))) &
            error stop 'wrong scatterv'
    end subroutine
end program
