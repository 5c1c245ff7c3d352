"""Revoke, Agree and Shrink for an mpi4py that was built without ULFM.

mpi4py leaves ULFM out when it is built for MPICH, and then takes an allreduce for Agree and a
duplicate for Shrink. This communicator calls the interposer's MPIX_ functions instead.
"""

import ctypes
from typing import Any

from mpi4py import MPI

_process = ctypes.CDLL(None)


class Comm(MPI.Intracomm):  # type: ignore[misc]
    def _call(self, name: str, *arguments: Any) -> None:
        error = getattr(_process, "MPIX_Comm_" + name)(ctypes.c_void_p(self.handle), *arguments)
        if error:
            raise MPI.Exception(error)

    def Revoke(self) -> None:
        self._call("revoke")

    def Agree(self, flag: int) -> int:
        value = ctypes.c_int(flag)
        self._call("agree", ctypes.byref(value))
        return value.value

    def Shrink(self) -> "Comm":
        survivors = Comm()
        self._call("shrink", ctypes.c_void_p(MPI._addressof(survivors)))
        return survivors


def world() -> Any:
    """MPI.COMM_WORLD, with ULFM's methods in working order."""
    has_ulfm = MPI.ERR_PROC_FAILED != MPI.ERR_UNKNOWN
    return MPI.COMM_WORLD if has_ulfm else Comm(MPI.COMM_WORLD)
