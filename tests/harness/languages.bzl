"""Test programs in Fortran and C++, which the MPI's own wrappers compile."""

load("@mpi//:paths.bzl", "MPICXX", "MPIFORT")

# The system's compilers stand in for those that the MPI was built with.
_COMPILERS = "export HOME=. MPICH_FC=$${FC:-gfortran} OMPI_FC=$${FC:-gfortran} MPICH_CXX=g++ OMPI_CXX=g++; "

# Modules of a later gfortran need --action_env=FC=<that one>. Without it the program stays empty,
# and its test is skipped.
_UNLESS_MODULES_DIFFER = " 2>$@.log || { grep -q 'different version' $@.log && touch $@; } || ! cat $@.log"

_BINDINGS = {
    "MPIF_H": "-fallow-argument-mismatch -w",
    "USE_MPI": "",
    "USE_MPI_F08": "",
}

# Defines what mpi3.h does, for a compiler that cannot include it and has no interfaces for those calls.
# Add that file to the rule's tools.
MPI_4_NAMES = ("$$(%s -E -dM -x c++ $(location //tests/harness:mpi3.h) | " % MPICXX +
               "sed -n 's/^#define \\(MPI_[A-Za-z]*_init\\) \\(MPIX_\\)/-fallow-argument-mismatch -D\\1=\\2/p') ")

def wrapper_command(wrapper):
    return _COMPILERS + "{0} -Wl,-rpath,$$(dirname {0})/../lib -o $@ ".format(wrapper)

def fortran_program(name, source, flags):
    native.genrule(
        name = "build_" + name,
        srcs = [source],
        outs = [name],
        cmd = wrapper_command(MPIFORT) + "-ffree-line-length-none " + MPI_4_NAMES + flags + " $<" + _UNLESS_MODULES_DIFFER,
        tools = ["//tests/harness:mpi3.h"],
    )
    return name

def fortran_programs(source):
    """Builds fortran_<binding> with that macro defined, for each binding, and returns the names."""
    return [fortran_program("fortran_" + name, source, "-D%s %s" % (name, flags)) for name, flags in _BINDINGS.items()]
