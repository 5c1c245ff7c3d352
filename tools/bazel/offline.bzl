"""Stand-ins for the repositories that Bazel would download though this project needs none."""

def _forward(names):
    return "".join(["def %s(**args):\n    native.%s(**args)\n" % (name, name) for name in names])

_FILES = {
    "bazel_skylib": {
        "BUILD": "",
        "bzl_library.bzl": "def bzl_library(**args):\n    pass\n",
    },
    "remote_coverage_tools": {
        "BUILD": "\n".join([
            'package(default_visibility = ["//visibility:public"])',
            'filegroup(name = "coverage_report_generator")',
            'filegroup(name = "lcov_merger")',
        ]),
    },
    "rules_cc": {
        "cc/BUILD": "",
        "cc/defs.bzl": _forward(["cc_binary", "cc_library", "cc_test", "cc_toolchain", "cc_toolchain_suite"]),
    },
    "rules_java": {
        "java/BUILD": "",
        "java/defs.bzl": _forward(["java_binary", "java_import", "java_library", "java_runtime", "java_toolchain"]),
    },
    "rules_python": {
        "python/BUILD": "",
        "python/defs.bzl": _forward(["py_binary", "py_library", "py_test"]),
    },
}

def _standin(ctx):
    for path, text in _FILES[ctx.name].items():
        ctx.file(path, text)

_standin_repository = repository_rule(implementation = _standin)

def offline_standins():
    """Declares a stand-in for each of them that the workspace has not declared itself."""
    for name in _FILES:
        if not native.existing_rule(name):
            _standin_repository(name = name)
