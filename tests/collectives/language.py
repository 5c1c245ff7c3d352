"""Every operation through mpi4py: on buffers in every form, and on pickled objects."""
import sys
from array import array
from typing import Any

from mpi4py import MPI

world = MPI.COMM_WORLD
rank, ranks, root = world.rank, world.size, 1
begun = 0


def call(form: str, name: str, *arguments: Any) -> None:
    global begun
    begun += 1
    if form == "blocking":
        getattr(world, name)(*arguments)
    elif form == "nonblocking":
        getattr(world, "I" + name.lower())(*arguments).Wait()
    else:
        request = getattr(world, name + "_init")(*arguments)
        request.Start()
        request.Wait()
        request.Free()


def on_buffers(form: str) -> None:
    call(form, "Barrier")
    mine, total = array("d", [rank, 1]), array("d", [0, 0])
    call(form, "Reduce", mine, total, MPI.SUM, root)
    assert rank != root or list(total) == [sum(range(ranks)), ranks]
    call(form, "Allreduce", MPI.IN_PLACE, mine, MPI.MAX)
    assert list(mine) == [ranks - 1, 1]

    own, everyone = array("i", [rank]), list(range(ranks))
    for name in "Gather", "Allgather":
        last = [root] if name == "Gather" else []
        parts = array("i", [-1] * ranks)
        call(form, name, own, parts, *last)
        assert list(parts) == everyone or (last and rank != root)
        backward = [parts, ([1] * ranks, everyone[::-1])]
        call(form, name + "v", own, backward, *last)
        assert list(parts) == everyone[::-1] or (last and rank != root)
    call(form, "Scatter", parts, own, root)
    assert own[0] == ranks - 1 - rank
    call(form, "Scatterv", backward, own, root)
    assert own[0] == rank


def keep_left(left: memoryview, right: memoryview, datatype: Any) -> None:
    right[:] = left


def with_a_python_operator() -> None:
    operator = MPI.Op.Create(keep_left, commute=False)
    values = array("i", [rank + 5] * 50000)
    call("blocking", "Allreduce", MPI.IN_PLACE, values, operator)
    assert set(values) == {5}
    operator.Free()


def on_objects() -> None:
    words = ["word" * (1 + 9000 * i) for i in range(ranks)]
    assert world.scatter(words, root) == words[rank]
    assert world.gather(words[rank], root) == (words if rank == root else None)
    assert world.allgather(words[rank]) == words


for each_form in "blocking", "nonblocking", "persistent":
    on_buffers(each_form)
with_a_python_operator()
on_objects()
sys.stdout.write(f"begun {begun}, passable 0; rank {rank} has finished\n")
