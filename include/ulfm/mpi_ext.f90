! The modules in which Open MPI has ULFM's interface, for MPICH. A compiled module suits only one
! compiler, so compile this file with the program.

module mpi_ext
    implicit none
    include 'mpif-ext.h'
end module

! The calls that MPICH's mpi_f08 lacks. A handle's type holds just its integer.
module mpi_f08_ext
    use mpi_ext
    use mpi_f08, only: MPI_Comm, MPI_Group, MPI_Request
    implicit none
    private :: MPI_Comm, MPI_Group, MPI_Request

    interface MPIX_Comm_is_revoked
        subroutine MPIX_Comm_is_revoked_f08(comm, flag, ierror)
            import
            type(MPI_Comm), intent(in) :: comm
            logical, intent(out) :: flag
            integer, optional, intent(out) :: ierror
        end subroutine
    end interface

    ! MPICH's own takes the flag for a logical.
    interface MPIX_Comm_agree
        subroutine MPIX_Comm_agree_bits_f08(comm, flag, ierror)
            import
            type(MPI_Comm), intent(in) :: comm
            integer, intent(inout) :: flag
            integer, optional, intent(out) :: ierror
        end subroutine
    end interface

    interface MPIX_Comm_iagree
        subroutine MPIX_Comm_iagree_f08(comm, flag, request, ierror)
            import
            type(MPI_Comm), intent(in) :: comm
            integer, intent(inout), asynchronous :: flag
            type(MPI_Request), intent(out) :: request
            integer, optional, intent(out) :: ierror
        end subroutine
    end interface

    interface MPIX_Comm_ack_failed
        subroutine MPIX_Comm_ack_failed_f08(comm, num_to_ack, num_acked, ierror)
            import
            type(MPI_Comm), intent(in) :: comm
            integer, intent(in) :: num_to_ack
            integer, intent(out) :: num_acked
            integer, optional, intent(out) :: ierror
        end subroutine
    end interface

    interface MPIX_Comm_get_failed
        subroutine MPIX_Comm_get_failed_f08(comm, failedgrp, ierror)
            import
            type(MPI_Comm), intent(in) :: comm
            type(MPI_Group), intent(out) :: failedgrp
            integer, optional, intent(out) :: ierror
        end subroutine
    end interface
end module
