"""Scatter the rows of an array, compute, gather the results: plain mpi4py.

If a worker is lost, its slots hold zeros, and the others' results arrive all the same.

    undying run -n 4 --on-death continue --kill 2@0.1s python3 rows.py
"""

import time

import numpy as np
from mpi4py import MPI

ROWS_EACH, COLUMNS, SECONDS_OF_WORK = 2, 1000, 1


def main() -> None:
    comm = MPI.COMM_WORLD
    table = np.ones((comm.size * ROWS_EACH, COLUMNS)) if comm.rank == 0 else None
    rows = np.empty((ROWS_EACH, COLUMNS))
    comm.Scatter(table, rows)

    time.sleep(SECONDS_OF_WORK)
    sums = rows.sum(axis=1)

    all_sums = np.full(comm.size * ROWS_EACH, np.nan) if comm.rank == 0 else None
    comm.Gather(sums, all_sums)
    if all_sums is not None:
        print("sums:", *all_sums.astype(int), flush=True)


if __name__ == "__main__":
    main()
