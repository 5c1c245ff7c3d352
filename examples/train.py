"""Data-parallel training with mpi4py, written to ULFM.

Each rank computes the gradient of its share of the samples. After a death the survivors shrink,
share the samples out anew and repeat the step, so they end with the model of an undisturbed run.

    undying run -n 4 --kill random@0.1s --kill random@0.2s python3 train.py
"""

import numpy as np
from mpi4py import MPI

import ulfm

SAMPLES, FEATURES, STEPS, RATE = 20000, 32, 2000, 0.02


def main() -> None:
    random = np.random.default_rng(seed=1)
    inputs = random.standard_normal((SAMPLES, FEATURES))
    truth = random.standard_normal(FEATURES)
    targets = inputs @ truth

    comm = ulfm.world()
    weights = np.zeros(FEATURES)
    step = 0
    while step < STEPS:
        share = slice(SAMPLES * comm.rank // comm.size, SAMPLES * (comm.rank + 1) // comm.size)
        gradient = inputs[share].T @ (inputs[share] @ weights - targets[share]) / SAMPLES
        try:
            comm.Allreduce(MPI.IN_PLACE, gradient)
            summed = True
        except MPI.Exception:
            comm.Revoke()  # others may still be waiting for the sum
            summed = False
        try:
            summed = bool(comm.Agree(summed))
        except MPI.Exception:  # on all survivors alike
            summed = False
        if summed:
            weights -= RATE * gradient
            step += 1
        else:
            comm = comm.Shrink()

    error = np.abs(weights - truth).max()
    print(f"{comm.size} ranks have trained the model to within {error:.0e}\n", end="", flush=True)
    if error > 1e-9:
        raise SystemExit("the model is wrong")


if __name__ == "__main__":
    main()
