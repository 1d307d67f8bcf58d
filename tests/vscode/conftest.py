import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from playwright.sync_api import sync_playwright

SETTINGS = {
    "chat.disableAIFeatures": True,
    "editor.minimap.enabled": False,
    "editor.stickyScroll.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "git.enabled": False,
    "json.schemaDownload.enable": False,
    "remote.autoForwardPorts": False,
    "telemetry.telemetryLevel": "off",
    "terminal.integrated.defaultProfile.linux": "sh",
    "workbench.enableExperiments": False,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
}
SERVER_FLAGS = ["--disable-telemetry", "--disable-update-check", "--disable-workspace-trust", "--disable-proxy"]
BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture
def open_vscode(tmp_path, generous_limits):
    """open_vscode(project, variables) gives the browser page of a VS Code that has our extension."""
    with contextlib.ExitStack() as cleanup:

        def open_vscode(project, variables):
            address = cleanup.enter_context(code_server(tmp_path / "code-server", variables))
            page = cleanup.enter_context(browser_page(address, tmp_path / "last.png"))
            page.goto(f"{address}?folder={project}")
            return page

        yield open_vscode


@contextlib.contextmanager
def code_server(state, variables):
    shutil.copytree(Path(__file__).with_name("extension"), state / "extensions" / "debugpy-adapter")
    (state / "User").mkdir()
    (state / "User" / "settings.json").write_text(json.dumps(SETTINGS))
    (state / "config.yaml").write_text("auth: none\nbind-addr: 127.0.0.1:0\n")
    # code-server runs the first node on PATH, and needs the one that was installed with it.
    path = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    folders = ["--config", state / "config.yaml", "--user-data-dir", state, "--extensions-dir", state / "extensions"]
    with subprocess.Popen(
        [find("code-server", path), *folders, *SERVER_FLAGS],
        env={**os.environ, **variables, "PATH": path, "XDG_DATA_HOME": str(state), "EXTENSIONS_GALLERY": "{}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        text=True,
    ) as server:
        try:
            addresses = (re.search(r"listening on (http://\S+)", line) for line in server.stdout)
            found = next(filter(None, addresses), None)
            assert found, "code-server ended before it listened"
            yield found[1]
        finally:
            end_tree(psutil.Process(server.pid))


@contextlib.contextmanager
def browser_page(address, last_picture):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find("chromium"), args=BROWSER_FLAGS)
        with contextlib.closing(browser):
            page = browser.new_page(viewport={"width": 1200, "height": 800})
            page.set_default_timeout(90_000)
            page.context.route(lambda url: not url.startswith(address), lambda route: route.abort())
            yield page
            page.screenshot(path=last_picture)


def find(program, path=None):
    return shutil.which(program, path=path) or pytest.fail(f"{program} is not on PATH", pytrace=False)


def end_tree(root):
    for process in [root, *root.children(recursive=True)]:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
