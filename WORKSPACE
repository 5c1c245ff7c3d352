workspace(name = "undying")

load("//tools/bazel:deps.bzl", "undying_dependencies")
load("//tools/bazel:offline.bzl", "offline_standins")

offline_standins()

undying_dependencies()
