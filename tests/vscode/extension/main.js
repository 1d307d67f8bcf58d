// Microsoft's Python extension cannot be installed offline. This one does its part: it names the real adapter and
// the interpreter. It also opens app.py and sets the marked breakpoint, which is the least stable part to click.
const vscode = require("vscode");

async function activate(context) {
    const adapter = new vscode.DebugAdapterExecutable(process.env.TEST_PYTHON, [process.env.TEST_ADAPTER]);
    context.subscriptions.push(
        vscode.debug.registerDebugAdapterDescriptorFactory("debugpy", { createDebugAdapterDescriptor: () => adapter }),
        vscode.debug.registerDebugConfigurationProvider("debugpy", {
            resolveDebugConfiguration: (folder, configuration) => ({
                ...configuration,
                python: process.env.TEST_PYTHON,
                variablePresentation: { special: "hide", function: "hide", class: "hide" },
            }),
        }),
        vscode.debug.registerDebugAdapterTrackerFactory("debugpy", {
            createDebugAdapterTracker: () => ({ onDidSendMessage: showExitCode }),
        }),
    );

    const file = vscode.Uri.joinPath(vscode.workspace.workspaceFolders[0].uri, "app.py");
    const { document } = await vscode.window.showTextDocument(file);
    const mark = document.positionAt(document.getText().indexOf("# BREAK"));
    vscode.debug.addBreakpoints([new vscode.SourceBreakpoint(new vscode.Location(file, mark.with({ character: 0 })))]);
    await vscode.commands.executeCommand("workbench.view.debug");
    vscode.window.setStatusBarMessage("Ready to debug");
}

function showExitCode(message) {
    if (message.event === "exited") {
        vscode.window.setStatusBarMessage(`Exit code ${message.body.exitCode}`);
    }
}

module.exports = { activate };
