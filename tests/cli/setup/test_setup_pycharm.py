import os
from xml.etree import ElementTree

import pytest

from safeinspect.cli.setup import pycharm, python_path

FOLDER = python_path.bootstrap_folder()


def run_file(envs, attributes='name="café" type="PythonConfigurationType" factoryName="Python"'):
    return (
        f'<component name="ProjectRunConfigurationManager">\r\n  <configuration {attributes}>\r\n'
        f'    <module name="a>b" /> <!-- mine -->{envs}\r\n  </configuration>\r\n</component>'
    )


def python_paths(text):
    return [env.get("value") for env in ElementTree.fromstring(text).iterfind(".//envs/env[@name='PYTHONPATH']")]


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def test_new_project(run_setup, tmp_path):
    """A project gets templates under its own module's name, and --remove leaves nothing behind."""
    write(tmp_path / ".idea" / "R&D.iml", "<module />")
    run_setup("pycharm", tmp_path)
    text = (tmp_path / ".run" / "safeinspect.run.xml").read_text()
    assert python_paths(text) == [FOLDER] * 3
    assert ElementTree.fromstring(text).find(".//module").get("name") == "R&D"
    assert run_setup("pycharm", tmp_path).out == "Nothing to change.\n"
    run_setup("pycharm", tmp_path, "--remove")
    assert [path.name for path in tmp_path.iterdir()] == [".idea"]


@pytest.mark.parametrize("prolog", ["", "\ufeff", '<?xml version="1.0" encoding="ISO-8859-1"?>'])
@pytest.mark.parametrize(
    ("envs", "kept"),
    [
        ("", ""),
        ("<envs />", ""),
        ("<envs></envs>", ""),
        ('\r\n    <envs>\r\n      <env name="A" value="1" />\r\n    </envs>', ""),
        ("<envs><env value = '$PROJECT_DIR$/a&amp;b' name='PYTHONPATH'/></envs>", os.pathsep + "$PROJECT_DIR$/a&b"),
    ],
)
def test_round_trip(prolog, envs, kept):
    """An existing configuration is extended once, with the path as text, and restored byte for byte."""
    folder = '/Zoë\'s "R&D" <disk>/safeinspect/bootstrap'
    before = prolog + run_file(envs)
    after = pycharm.add(before, folder)
    assert python_paths(after.encode()) == [folder + kept]
    assert after.count("\n") == after.count("\r\n")
    assert pycharm.add(after, folder) == after
    assert pycharm.add(pycharm.add(before, "$USER_HOME$/old/safeinspect/bootstrap"), folder) == after
    assert pycharm.remove(after) == before


@pytest.mark.parametrize("separator", [":", ";"], ids=["posix", "windows"])
@pytest.mark.parametrize(
    "spelled",
    ["R&amp;D{0}src", "&lt;a&gt;{0}&#233;{0}", "a&#{1};b", "{0}O&apos;Brien&#x27;s", "&amp;amp;"],
)
def test_entities_stay_whole(monkeypatch, separator, spelled):
    """On Windows the separator is also the character that ends an entity. Each system's rule is tried on all."""
    monkeypatch.setattr(os, "pathsep", separator)
    folder = "/O'Brien & Sons/safeinspect/bootstrap"
    before = run_file(f'<envs><env name="PYTHONPATH" value="{spelled.format(separator, ord(separator))}" /></envs>')
    after = pycharm.add(before, folder)
    assert python_paths(after) == [folder + separator + python_paths(before)[0]]
    assert pycharm.add(after, folder) == after
    assert pycharm.remove(after) == before


def test_our_entry_as_another_tool_spells_it():
    """Entities in it, or in place of the separator after it, do not hide it or make it take the next entry along."""
    envs = '<envs><env name="PYTHONPATH" value="{}" /></envs>'
    spelled = f"&#47;old&#47;safeinspect&#x2F;bootstrap&#{ord(os.pathsep)};src"
    assert pycharm.remove(run_file(envs.format(spelled))) == run_file(envs.format("src"))


def test_other_languages_are_left_alone():
    """Only Python's kinds of configuration are touched."""
    text = run_file("<envs />", 'type="ShConfigurationType"')
    assert pycharm.add(text, FOLDER) == text


def test_own_template_is_extended(run_setup, tmp_path):
    """A template that the project already shares gets the path, and no rival."""
    template = run_file("", 'default="true" type="PythonConfigurationType" factoryName="Python"')
    path = write(tmp_path / ".run" / "Template Python.run.xml", template)
    run_setup("pycharm", tmp_path)
    assert python_paths(path.read_bytes()) == [FOLDER]
    assert "PythonConfigurationType" not in (tmp_path / ".run" / "safeinspect.run.xml").read_text()


def test_workspace_is_only_read(run_setup, tmp_path):
    """A private configuration is named as unprotected."""
    path = write(tmp_path / ".idea" / "workspace.xml", run_file(""))
    assert '"café" is kept in .idea/workspace.xml and stays unprotected' in run_setup("pycharm", tmp_path).out
    assert path.read_bytes() == run_file("").encode()


def test_remove_keeps_later_work(run_setup, tmp_path):
    """Templates that the user has changed lose only the path."""
    run_setup("pycharm", tmp_path)
    path = tmp_path / ".run" / "safeinspect.run.xml"
    path.write_text(path.read_text().replace("PYTHONUNBUFFERED", "MINE"))
    run_setup("pycharm", tmp_path, "--remove")
    assert "MINE" in path.read_text()
    assert "safeinspect" not in path.read_text()


def test_one_bad_file_stops_all(run_setup, tmp_path):
    """The error names the file and line, and not even the good file is changed."""
    good = write(tmp_path / ".run" / "a.run.xml", run_file(""))
    bad = write(tmp_path / ".idea" / "runConfigurations" / "b.xml", run_file("<envs>"))
    outcome = run_setup("pycharm", tmp_path)
    assert outcome.status == 1
    assert f"{bad}, line 4: mismatched tag" in outcome.err
    assert good.read_bytes() == run_file("").encode()
