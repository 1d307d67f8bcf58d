"""Collecting safeinspect's reports that a request was left to the debugger's own code."""

import re

REPORT = re.compile(r"safeinspect: .*except from endless recursion.*")

_outputs = []


def watch(output):
    """`output` is a function that gives all that a session has printed so far."""
    _outputs.append(output)


def take_reports():
    reports = [report for output in _outputs for report in REPORT.findall(output())]
    _outputs.clear()
    return reports
