// Three broadcasts a rank, from a C++ program that is linked to the interposer.
#include <mpi.h>

#include <complex>
#include <iostream>
#include <vector>

#include "../harness/mpi3.h"

int main(int argc, char **argv)
{
    using numbers = std::vector<std::complex<double>>;
    const numbers sent(1000, {1, 2});
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    std::vector<numbers> got(3, rank ? numbers(sent.size()) : sent);
    MPI_Request requests[2];
    MPI_Bcast(got[0].data(), 1000, MPI_C_DOUBLE_COMPLEX, 0, MPI_COMM_WORLD);
    MPI_Ibcast(got[1].data(), 1000, MPI_C_DOUBLE_COMPLEX, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Bcast_init(got[2].data(), 1000, MPI_C_DOUBLE_COMPLEX, 0, MPI_COMM_WORLD, MPI_INFO_NULL,
                   &requests[1]);
    MPI_Start(&requests[1]);
    MPI_Status statuses[2];
    MPI_Waitall(2, requests, statuses);
    MPI_Request_free(&requests[1]);
    MPI_Finalize();
    if (got == std::vector<numbers>(3, sent))
        std::cout << "rank " << rank << " has finished\n";
}
