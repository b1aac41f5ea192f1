"""Drives headless Chromium through its DevTools protocol, over two pipes."""

import base64
import fcntl
import json
import os
import select
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Any, Self

PROGRAMS = ("chromium", "google-chrome", "/snap/bin/chromium")
PATIENCE = 120  # seconds
FLAGS = (
    "--headless --remote-debugging-pipe --no-sandbox --no-zygote --disable-gpu --no-first-run "
    "--disable-dev-shm-usage --disable-extensions --disable-background-networking "
    "--disable-component-update --disable-sync --hide-scrollbars --no-startup-window"
)


def find_program() -> str:
    names = [os.environ["CELLARBOR_BROWSER"]] if "CELLARBOR_BROWSER" in os.environ else PROGRAMS
    for path in filter(None, map(shutil.which, names)):
        return path
    raise FileNotFoundError("no Chromium; run tools/setup tests, or set CELLARBOR_BROWSER")


def visible_folder(program: str) -> Path:
    """A new folder that the browser can reach. A snap has a /tmp of its own."""
    parent = None
    if program.startswith("/snap/"):
        parent = Path.home() / "snap/chromium/common"
        parent.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="cellarbor-browser-", dir=parent))


class Browser:
    """One tab. `errors` and `requests` gather what the open page has logged and asked for."""

    def __init__(self, width: int = 1400, height: int = 900) -> None:
        program = find_program()
        self.folder = visible_folder(program)
        self.errors: list[Any] = []
        self.requests: list[str] = []
        self.events: list[Any] = []
        self.session, self.unread, self.calls, self.opened = "", b"", 0, 0
        (commands, self.writer), (self.reader, answers) = os.pipe(), os.pipe()

        def seat_pipes() -> None:
            spare = [fcntl.fcntl(end, fcntl.F_DUPFD_CLOEXEC, 10) for end in (commands, answers)]
            os.dup2(spare[0], 3)
            os.dup2(spare[1], 4)

        with open(self.folder / "log", "w") as log:
            self.process = subprocess.Popen(
                [program, *FLAGS.split(), f"--user-data-dir={self.folder / 'profile'}"],
                # A sanitizer's runtime is preloaded for the probe, and is not for the browser.
                env={name: value for name, value in os.environ.items() if name != "LD_PRELOAD"},
                stdout=log,
                stderr=log,
                close_fds=False,
                preexec_fn=seat_pipes,
            )
        os.close(commands)
        os.close(answers)
        self.call(
            "Browser.setDownloadBehavior",
            behavior="allowAndName",
            downloadPath=str(self.folder),
            eventsEnabled=True,
        )
        tab = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", **tab, flatten=True)["sessionId"]
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.resize(width, height)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.writer)  # which ends the browser
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            os.close(self.reader)
            shutil.rmtree(self.folder, ignore_errors=True)

    def send(self, method: str, **parameters: object) -> int:
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": parameters}
        if self.session:
            message["sessionId"] = self.session
        os.write(self.writer, json.dumps(message).encode() + b"\0")
        return self.calls

    def receive(self) -> Any:
        while b"\0" not in self.unread:
            ready = select.select([self.reader], [], [], PATIENCE)[0]
            chunk = os.read(self.reader, 1 << 20) if ready else b""
            if not chunk:
                raise RuntimeError(f"Chromium is silent: {(self.folder / 'log').read_text()}")
            self.unread += chunk
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        method, details = message.get("method"), message.get("params")
        if method in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled", "Log.entryAdded"):
            self.errors.append(details)
        elif method == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"])
        elif method == "Page.javascriptDialogOpening":
            self.send("Page.handleJavaScriptDialog", accept=True)
        if method:
            self.events.append(message)
        return message

    def call(self, method: str, **parameters: object) -> Any:
        number = self.send(method, **parameters)
        while (answer := self.receive()).get("id") != number:
            pass
        if "error" in answer:
            raise RuntimeError(f"{method}: {answer['error']}")
        return answer["result"]

    def take_event(self, method: str, **wanted: str) -> Any:
        """Wait for an event with these details, and forget it."""
        while True:
            for event in self.events:
                if event["method"] == method and wanted.items() <= event["params"].items():
                    self.events.remove(event)
                    return event["params"]
            self.receive()

    def run(self, expression: str) -> Any:
        """The value of a JavaScript expression, or of the promise that it gives."""
        answer = self.call(
            "Runtime.evaluate",
            expression=expression,
            returnByValue=True,
            awaitPromise=True,
            userGesture=True,
        )
        if "exceptionDetails" in answer:
            raise RuntimeError(f"{expression}: {answer['result'].get('description')}")
        return answer["result"].get("value")

    def open(self, page: Path) -> None:
        """Open a copy of a report, alone in its folder, and wait until its map is drawn."""
        self.opened += 1
        self.address = Path(shutil.copy(page, self.folder / f"{self.opened}.html")).as_uri()
        self.errors, self.requests, self.events = [], [], []
        self.call("Page.navigate", url=self.address)
        self.take_event("Page.loadEventFired")
        while not self.errors and not self.run("document.body.classList.contains('ready')"):
            self.run("new Promise((resume) => setTimeout(resume, 30))")
        assert not self.errors, self.errors

    def resize(self, width: int, height: int) -> None:
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=width,
            height=height,
            deviceScaleFactor=1,
            mobile=False,
        )

    def point(self, x: float, y: float, click: bool = False) -> None:
        for kind in ("mouseMoved", "mousePressed", "mouseReleased") if click else ("mouseMoved",):
            button = "none" if kind == "mouseMoved" else "left"
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button=button, clickCount=1)

    def downloaded(self) -> Path:
        """Wait for the next download, and give its path."""
        begun = self.take_event("Browser.downloadWillBegin")
        self.take_event("Browser.downloadProgress", guid=begun["guid"], state="completed")
        return self.folder / str(begun["guid"])

    def screenshot(self) -> bytes:
        """A PNG of what the window shows."""
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])
