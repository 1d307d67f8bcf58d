"""Put safeinspect on the PYTHONPATH of PyCharm's shared run configurations, and of the templates for new ones."""

from __future__ import annotations

import html
import re
from collections.abc import Iterable
from pathlib import Path

from safeinspect.cli.setup import python_path
from safeinspect.cli.setup.draft import MARK, Draft, mark_for
from safeinspect.cli.setup.plan import Plan
from safeinspect.cli.setup.run_xml import Element, python_configurations

SHARED_FILES = ("*.run.xml", ".run/*.run.xml", ".idea/runConfigurations/*.xml")
PRIVATE_FILE = ".idea/workspace.xml"
_TEMPLATES_FILE = Path(".run", "safeinspect.run.xml")
# The type and factory of scripts, of tests under a detected runner, and of pytest.
TEMPLATE_KINDS = (("PythonConfigurationType", "Python"), ("tests", "Autodetect"), ("tests", "py.test"))
_TEMPLATE = """\
  <configuration default="true" type="{type}" factoryName="{factory}">
    <module name="{module}" />
    <option name="PARENT_ENVS" value="true" />
    <envs>
      <env name="PYTHONUNBUFFERED" value="1" />
      <env name="PYTHONPATH" value="{folder}" />
    </envs>
    <option name="IS_MODULE_SDK" value="true" />
    <option name="ADD_CONTENT_ROOTS" value="true" />
    <option name="ADD_SOURCE_ROOTS" value="true" />
    <method v="2" />
  </configuration>
"""
_FILE_MARK = re.compile(rf"\A<!-- ({MARK}) -->\s*")
_ADDED = "<!-- added by safeinspect -->"
_OPENED = "<!-- opened by safeinspect -->"
_XML = python_path.Spelling("&[^;]*;", html.unescape)
_LEAD = r"(?:(?:\r\n|\n|\r)[ \t]*)?"


def plan(project: Path, folder: str) -> Plan:
    result = Plan()
    others: list[Element] = []
    for path in _shared_files(project):
        if path != project / _TEMPLATES_FILE:
            others += python_configurations(result.edit(path, lambda text: add(text or "", folder)) or "")

    def read_workspace(text: str | None) -> str | None:
        # A running PyCharm writes over this file, so it is only read.
        for configuration in python_configurations(text) if text else ():
            others.append(configuration)
            if not _is_protected(configuration):
                name = configuration.attributes.get("name") or f"{_kind(configuration)[1]} template"
                result.notes.append(
                    f'"{name}" is kept in {PRIVATE_FILE} and stays unprotected. Tick "Store as project file" '
                    f"for it and run this again, or give it PYTHONPATH={folder}"
                )
        return text

    def write_templates(text: str | None) -> str | None:
        if text is not None and remove(text) is not None:
            return add(text, folder)
        taken = {_kind(other) for other in others if other.attributes.get("default") == "true"}
        kinds = [kind for kind in TEMPLATE_KINDS if kind not in taken]
        return templates(kinds, _module_name(project), folder) if kinds else None

    result.edit(project / PRIVATE_FILE, read_workspace)
    result.edit(project / _TEMPLATES_FILE, write_templates)
    return result


def plan_removal(project: Path) -> Plan:
    result = Plan()
    for path in _shared_files(project):
        result.edit(path, lambda text: remove(text or ""))
    return result


def templates(kinds: Iterable[tuple[str, str]], module: str, folder: str) -> str:
    body = "".join(
        _TEMPLATE.format(type=type_, factory=factory, module=html.escape(module), folder=html.escape(folder))
        for type_, factory in kinds
    )
    document = f'<component name="ProjectRunConfigurationManager">\n{body}</component>\n'
    return f"<!-- {mark_for(document)} -->\n{document}"


def add(text: str, folder: str) -> str:
    entry = html.escape(folder)
    if re.match(r"""<\?xml[^>]*encoding\s*=\s*["'](?!utf-?8)""", text, re.IGNORECASE):
        entry = entry.encode("ascii", "xmlcharrefreplace").decode()
    draft = Draft(text)
    for configuration in python_configurations(text):
        _protect(draft, configuration, entry)
    return draft.result()


def remove(text: str) -> str | None:
    mark = _FILE_MARK.match(text)
    if mark and mark[1] == mark_for(text[mark.end() :]):
        return None
    draft = Draft(text)
    for configuration in python_configurations(text):
        if (path := _path_in(configuration)) and _is_protected(configuration):
            start, end = path.span(text, "value")
            rest = python_path.without_entry(text[start:end], _XML)
            if rest or not text.endswith("/>", 0, path.end):
                draft.replace(start, end, rest)
            else:
                draft.cut(draft.lead_start(path.start), path.end)
    text = re.sub(rf"<envs(\s*)>{_OPENED}\s*</envs>", r"<envs\1/>", draft.result())
    text = re.sub(rf"{_LEAD}<envs>{_ADDED}\s*</envs>", "", text)
    return _FILE_MARK.sub("", text).replace(_OPENED, "").replace(_ADDED, "")


def _protect(draft: Draft, configuration: Element, entry: str) -> None:
    if path := _path_in(configuration):
        start, end = path.span(draft.text, "value")
        draft.replace(start, end, python_path.with_entry(draft.text[start:end], entry, _XML))
        return
    envs = configuration.child("envs")
    if envs is None and not configuration.children:
        return  # Only a reference to a configuration that is defined elsewhere.
    line = draft.line_end + draft.indentation((envs or configuration.children[0]).start)
    variable = f'{line}  <env name="PYTHONPATH" value="{entry}" />'
    if envs is None:
        draft.insert(configuration.end, f"{line}<envs>{_ADDED}{variable}{line}</envs>")
    elif draft.text.endswith("/>", 0, envs.end):
        draft.replace(envs.end - 2, envs.end, f">{_OPENED}{variable}{line}</envs>")
    else:
        draft.insert(envs.end, variable)


def _path_in(configuration: Element) -> Element | None:
    envs = configuration.child("envs")
    return next((env for env in (envs.children if envs else ()) if env.attributes.get("name") == "PYTHONPATH"), None)


def _is_protected(configuration: Element) -> bool:
    path = _path_in(configuration)
    return bool(path and python_path.our_entries(path.attributes.get("value", "")))


def _kind(configuration: Element) -> tuple[str, str]:
    return configuration.attributes["type"], configuration.attributes.get("factoryName", "")


def _shared_files(project: Path) -> list[Path]:
    return [path for pattern in SHARED_FILES for path in sorted(project.glob(pattern))]


def _module_name(project: Path) -> str:
    modules = sorted(path.stem for path in project.glob(".idea/*.iml"))
    own_name = project.resolve().name
    return modules[0] if modules and own_name not in modules else own_name
