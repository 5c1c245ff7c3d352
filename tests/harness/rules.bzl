"""Tests that launch MPI programs."""

load("//tools/bazel:rules.bzl", "c_binary", "c_test")

def rank_program(name, deps = [], **args):
    c_binary(name = name, testonly = True, deps = deps + ["//tests/harness:rank"], **args)

def job_test(name, deps = [], tags = [], **args):
    """One job at a time: MPIs spin, so jobs that share the cores slow each other by far more than half."""
    c_test(
        name = name,
        args = ["--jobs=1"],
        size = "large",
        tags = tags + ["exclusive"],
        deps = deps + ["//tests/harness:job"],
        **args
    )
