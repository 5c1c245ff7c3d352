"""The system libraries that Undying builds on, as Bazel repositories."""

_BUILD = """
package(default_visibility = ["//visibility:public"])

cc_library(
    name = "headers",
    hdrs = glob(["include/**/*.h"], allow_empty = True),
    includes = {includes},
)

cc_library(
    name = "{name}",
    linkopts = {linkopts},
    deps = [":headers"],
)
"""

def _ask(ctx, command, hint):
    result = ctx.execute(command)
    if result.return_code:
        fail("`%s` failed: %s\n%s" % (" ".join(command), result.stderr, hint))
    return [word for word in result.stdout.strip().split(" ") if word]

def _values(flags, option):
    return [flag[len(option):] for flag in flags if flag.startswith(option)]

def _is_searched_by_default(directory):
    parts = directory.strip("/").split("/")
    return parts[:2] in [["usr", "lib"], ["usr", "lib64"]] and (len(parts) == 2 or "-linux-" in parts[-1])

def _link_flags(flags):
    """The libraries, with a run path to each directory that the loader would not look in."""
    result = []
    for directory in _values(flags, "-L"):
        if not _is_searched_by_default(directory):
            result += ["-L" + directory, "-Wl,-rpath," + directory]
    return result + ["-l" + library for library in _values(flags, "-l")]

def _write_library(ctx, flags, header_word):
    """Takes only headers with `header_word` in their names: other packages may share the directory."""
    includes = []
    for directory in _values(flags, "-I"):
        includes.append("include/%d" % len(includes))
        for entry in ctx.path(directory).readdir():
            if header_word in entry.basename:
                ctx.symlink(entry, includes[-1] + "/" + entry.basename)
    ctx.file("BUILD", _BUILD.format(name = ctx.name, includes = includes, linkopts = _link_flags(flags)))

def _find_mpicc(ctx):
    wish = ctx.os.environ.get("MPICC")
    if not wish:
        return ctx.which("mpicc.mpich") or ctx.which("mpicc")
    return wish if wish.startswith("/") else None if "/" in wish else ctx.which(wish)

def _mpi(ctx):
    hint = "Install libmpich-dev, or name an MPI's C wrapper with --repo_env=MPICC=/absolute/path/to/mpicc."
    mpicc = str(_find_mpicc(ctx) or fail("Found no %s. %s" % (ctx.os.environ.get("MPICC") or "mpicc", hint)))
    flags = _ask(ctx, [mpicc, "-show"], hint)
    _write_library(ctx, flags, "mpi")

    # The launcher and the other wrappers stand beside mpicc, with the same suffix.
    prefix, _, suffix = mpicc.rpartition("mpicc")
    facts = {tool.upper(): prefix + tool + suffix for tool in ["mpicc", "mpicxx", "mpifort", "mpiexec"]}
    facts.update(MPI_INCLUDES = _values(flags, "-I"), MPI_LIBS = _link_flags(flags))

    # Hydra tells how MPICH was configured.
    facts["MPICH_WITH_PMIX"] = "--with-pmix" in ctx.execute([facts["MPIEXEC"], "-info"]).stdout
    ctx.file("paths.bzl", "".join(["%s = %r\n" % fact for fact in facts.items()]))

_mpi_repository = repository_rule(implementation = _mpi, environ = ["MPICC"], local = True)

def _pkg_config(ctx):
    command = ["pkg-config", "--cflags"] + (["--libs"] if ctx.attr.link else []) + [ctx.name]
    _write_library(ctx, _ask(ctx, command, "Install pkgconf and %s." % ctx.attr.package), ctx.attr.header_word)

_pkg_config_repository = repository_rule(
    implementation = _pkg_config,
    attrs = {
        "header_word": attr.string(),
        "link": attr.bool(default = True),
        "package": attr.string(),
    },
    environ = ["PKG_CONFIG_PATH"],
    local = True,
)

def undying_dependencies():
    """Declares @mpi, @hwloc, @libfabric and, for the tests, @criterion."""
    _mpi_repository(name = "mpi")
    _pkg_config_repository(name = "hwloc", header_word = "hwloc", package = "libhwloc-dev")
    _pkg_config_repository(name = "criterion", header_word = "criterion", package = "libcriterion-dev")

    # Headers only: the library loads libfabric when a job spans nodes.
    _pkg_config_repository(name = "libfabric", header_word = "rdma", package = "libfabric-dev", link = False)
