"""C rules with the project's compiler flags, which hold in a workspace that depends on it too."""

COPTS = [
    "-std=c11",
    "-D_GNU_SOURCE",
    "-Wall",
    "-Wextra",
    "-Wconversion",
    "-Werror",
    "-fPIC",
]

def c_library(name, copts = [], **args):
    native.cc_library(name = name, copts = COPTS + copts, linkstatic = True, **args)

def c_binary(name, copts = [], **args):
    native.cc_binary(name = name, copts = COPTS + copts, **args)

def c_test(name, copts = [], deps = [], size = "small", **args):
    native.cc_test(
        name = name,
        copts = COPTS + copts,
        deps = deps + ["@criterion"],
        linkstatic = True,
        size = size,
        **args
    )
