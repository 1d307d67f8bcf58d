"""Loads the harness; docs/internals/development.md describes it."""

pytest_plugins = ["harness.selection", "harness.isolation", "harness.fixtures", "harness.postgres"]
