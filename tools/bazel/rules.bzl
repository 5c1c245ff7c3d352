"""C rules with the project's compiler flags, which hold in a workspace that depends on it too."""

def _here(name):
    return str(Label("//tools/bazel:" + name))

def _when(settings, values):
    choices = {_here(name): values for name in settings}
    choices["//conditions:default"] = []
    return select(choices)

def _unless_instrumented(flags):
    choices = {_here(name): [] for name in ["asan", "gcov", "tsan"]}
    choices["//conditions:default"] = flags
    return select(choices)

# Bazel's default mode does not optimise, and a dependent workspace does not read our .bazelrc.
_COPTS = [
    "-std=c11",
    "-D_GNU_SOURCE",
    "-Wall",
    "-Wextra",
    "-Wconversion",
    "-fPIC",
    "-fno-semantic-interposition",
    "-fno-plt",
] + _when(["fastbuild"], ["-O2"])

# A broadcast passes through interposer, runtime, engine and transport in some 30 ns, which takes
# inlining across files. The objects keep their plain code too, with which programs link at once.
_SPEED = ["-O3", "--param=max-inline-insns-auto=120", "--param=inline-unit-growth=60"]

# GCC would clear and copy small structures with `rep`, which takes a dozen nanoseconds to start.
_NO_REP = _when(["x86_64"], [
    "-mmemset-strategy=vector_loop:256:noalign,libcall:-1:noalign",
    "-mmemcpy-strategy=libcall:-1:noalign",
])
_LTO_COPTS = _unless_instrumented(["-flto", "-ffat-lto-objects"] + _SPEED) + _NO_REP
_TSAN = _when(["tsan"], ["-fsanitize=thread"])
_LTO_LINKOPTS = _unless_instrumented(["-flto=auto"] + _SPEED) + _NO_REP

def c_library(name, copts = [], **args):
    native.cc_library(name = name, copts = _COPTS + _LTO_COPTS + copts, linkstatic = True, **args)

def c_binary(name, copts = [], deps = [], linkopts = [], lto = False, **args):
    native.cc_binary(
        name = name,
        copts = _COPTS + _TSAN + copts,
        deps = deps + _when(["asan", "tsan"], [_here("suppressions")]),
        linkopts = (_LTO_LINKOPTS if lto else ["-fno-lto"]) + _TSAN + linkopts,
        **args
    )

def c_test(name, copts = [], deps = [], linkopts = [], size = "small", **args):
    native.cc_test(
        name = name,
        copts = _COPTS + ["-Wno-missing-field-initializers"] + copts,
        deps = deps + ["@criterion"],
        # Nothing refers to a Criterion test, so the linker would drop them all.
        linkopts = ["-fno-lto", "-Wl,--no-gc-sections"] + linkopts,
        linkstatic = True,
        size = size,
        **args
    )

def c_shared_library(name, deps):
    """A library that exports only the public names. `name` is its soname."""
    exports = "//src:exports.lds"
    c_binary(
        name = name,
        # Bazel prefers gold, which leaves thread-local variables in the dynamic symbol table.
        features = ["-supports_start_end_lib"],
        linkopts = ["-fuse-ld=bfd", "-Wl,-soname," + name, "-Wl,--version-script=$(location %s)" % exports],
        linkshared = True,
        lto = True,
        deps = deps + [exports],
    )

_ARCHIVE = """
set -e
compiler=$1 objcopy=$2 ar=$3 object=$4 archive=$5
shift 5
"$compiler" -r -nostdlib -flto=auto -flinker-output=nolto-rel -o "$object" "$@"
"$objcopy" --wildcard --keep-global-symbol='undying_*' --remove-section='.gnu.*lto_*' --strip-debug "$object"
"$ar" rcsD "$archive" "$object"
"""

def _c_static_library(ctx):
    toolchain = ctx.attr._toolchain[cc_common.CcToolchainInfo]
    objects = [
        file
        for linker_input in ctx.attr.library[CcInfo].linking_context.linker_inputs.to_list()
        for library in linker_input.libraries
        for file in library.pic_objects or library.objects
    ]
    merged = ctx.actions.declare_file(ctx.label.name + ".o")
    tools = [toolchain.compiler_executable, toolchain.objcopy_executable, toolchain.ar_executable]
    ctx.actions.run_shell(
        command = _ARCHIVE,
        arguments = tools + [file.path for file in [merged, ctx.outputs.out] + objects],
        inputs = depset(objects, transitive = [toolchain.all_files]),
        outputs = [merged, ctx.outputs.out],
        use_default_shell_env = True,
    )
    return DefaultInfo(files = depset([ctx.outputs.out]))

c_static_library = rule(
    doc = "An archive of one optimised object: plain code for any linker, with only the C API global.",
    implementation = _c_static_library,
    attrs = {
        "library": attr.label(providers = [CcInfo]),
        "out": attr.output(),
        "_toolchain": attr.label(default = "@bazel_tools//tools/cpp:current_cc_toolchain"),
    },
)
