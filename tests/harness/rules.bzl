"""Tests that launch MPI programs."""

load("//tools/bazel:rules.bzl", "c_binary", "c_test")

def rank_program(name, deps = [], **args):
    c_binary(name = name, testonly = True, deps = deps + ["//tests/harness:rank"], **args)

def job_test(name, deps = [], tags = [], jobs = 1, **args):
    """MPIs spin, so jobs that share the cores slow each other. Raise `jobs` only for cases that wait out a clock."""
    c_test(
        name = name,
        args = ["--jobs=%d" % jobs],
        size = "large",
        tags = tags + ["exclusive"],
        deps = deps + ["//tests/harness:job"],
        **args
    )
