"""Loads the harness; docs/development.md describes it."""

pytest_plugins = ["harness.selection", "harness.isolation", "harness.fixtures", "harness.postgres"]
