! ULFM's error classes, for Fortran on MPICH. Valid in fixed and free form.
      integer MPIX_ERR_PROC_FAILED, MPI_ERR_PROC_FAILED
      integer MPIX_ERR_PROC_FAILED_PENDING, MPI_ERR_PROC_FAILED_PENDING
      integer MPIX_ERR_REVOKED, MPI_ERR_REVOKED
      parameter (MPIX_ERR_PROC_FAILED=101)
      parameter (MPIX_ERR_PROC_FAILED_PENDING=102)
      parameter (MPIX_ERR_REVOKED=103)
      parameter (MPI_ERR_PROC_FAILED=101)
      parameter (MPI_ERR_PROC_FAILED_PENDING=102)
      parameter (MPI_ERR_REVOKED=103)
