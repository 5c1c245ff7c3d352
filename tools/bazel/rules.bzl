"""C rules with the project's compiler flags, which hold in a workspace that depends on it too."""

COPTS = [
    "-std=c11",
    "-D_GNU_SOURCE",
    "-Wall",
    "-Wextra",
    "-Wconversion",
    "-Werror",
    "-fPIC",
    "-fno-semantic-interposition",
    "-fno-plt",
]

# A broadcast passes through interposer, runtime, engine and transport in some 30 ns, which takes
# inlining across files. The objects keep their plain code too, for the static library.
_LTO = ["-flto", "-ffat-lto-objects"]

def c_library(name, copts = [], **args):
    native.cc_library(name = name, copts = COPTS + _LTO + copts, linkstatic = True, **args)

def c_binary(name, copts = [], **args):
    native.cc_binary(name = name, copts = COPTS + copts, **args)

def c_test(name, copts = [], deps = [], linkopts = [], size = "small", **args):
    native.cc_test(
        name = name,
        copts = COPTS + ["-Wno-missing-field-initializers"] + copts,
        deps = deps + ["@criterion"],
        # Nothing refers to a Criterion test, so the linker would drop them all.
        linkopts = ["-Wl,--no-gc-sections"] + linkopts,
        linkstatic = True,
        size = size,
        **args
    )

def c_shared_library(name, deps):
    exports = Label("//src:exports.lds")
    native.cc_binary(
        name = name,
        linkopts = ["-flto=auto", "-O2", "-Wl,-soname," + name, "-Wl,--version-script=$(location %s)" % exports],
        linkshared = True,
        deps = deps + [exports],
    )
