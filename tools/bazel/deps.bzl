"""The system libraries that Undying builds on, as Bazel repositories."""

_LIBRARY = """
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

def _words(ctx, command, hint):
    result = ctx.execute(command)
    if result.return_code:
        fail("`%s` failed: %s\n%s" % (" ".join(command), result.stderr, hint))
    return [word for word in result.stdout.strip().split(" ") if word]

def _write_library(ctx, flags, header_patterns):
    includes, linkopts = [], []
    for flag in flags:
        if flag.startswith("-I"):
            # Only the library's own headers: a conda prefix also holds those of other packages.
            includes.append("include/%d" % len(includes))
            for entry in ctx.path(flag[2:]).readdir():
                if any([pattern in entry.basename for pattern in header_patterns]):
                    ctx.symlink(entry, includes[-1] + "/" + entry.basename)
        elif flag.startswith("-l"):
            linkopts.append(flag)
        elif flag.startswith("-L") and not flag.startswith("-L/usr/lib/") or "/mpi" in flag and flag.startswith("-L"):
            linkopts += [flag, "-Wl,-rpath," + flag[2:]]
    ctx.file("BUILD", _LIBRARY.format(name = ctx.attr.target, includes = includes, linkopts = linkopts))

def _mpi(ctx):
    mpicc = ctx.which(ctx.os.environ.get("MPICC") or "mpicc.mpich") or ctx.os.environ.get("MPICC") or ctx.which("mpicc")
    if not mpicc:
        fail("no mpicc on PATH: install libmpich-dev, or pass --repo_env=MPICC=/path/to/mpicc")
    mpicc = str(mpicc)
    _write_library(ctx, _words(ctx, [mpicc, "-show"], "MPICC must name an MPI's C wrapper."), ["mpi"])

    # The launcher and the other wrappers stand beside mpicc, with the same suffix.
    prefix, _, suffix = mpicc.rpartition("mpicc")
    ctx.file("paths.bzl", "".join([
        '%s = "%s%s%s"\n' % (tool.upper(), prefix, tool, suffix)
        for tool in ["mpicc", "mpicxx", "mpifort", "mpiexec"]
    ]))

_mpi_repository = repository_rule(
    implementation = _mpi,
    attrs = {"target": attr.string(default = "mpi")},
    environ = ["MPICC"],
    local = True,
)

def _pkg_config(ctx):
    command = ["pkg-config", "--cflags"] + (["--libs"] if ctx.attr.link else []) + [ctx.attr.target]
    _write_library(ctx, _words(ctx, command, "Install %s." % ctx.attr.package), ctx.attr.headers)

_pkg_config_repository = repository_rule(
    implementation = _pkg_config,
    attrs = {
        "headers": attr.string_list(),
        "link": attr.bool(default = True),
        "package": attr.string(),
        "target": attr.string(),
    },
    environ = ["PKG_CONFIG_PATH"],
    local = True,
)

def undying_dependencies():
    """Declares @mpi, @hwloc, @libfabric and, for the tests, @criterion."""
    _mpi_repository(name = "mpi")
    _pkg_config_repository(name = "hwloc", target = "hwloc", headers = ["hwloc"], package = "libhwloc-dev")
    _pkg_config_repository(name = "criterion", target = "criterion", headers = ["criterion"], package = "libcriterion-dev")

    # Headers only: the library loads libfabric when a job spans nodes.
    _pkg_config_repository(name = "libfabric", target = "libfabric", headers = ["rdma"], package = "libfabric-dev", link = False)
