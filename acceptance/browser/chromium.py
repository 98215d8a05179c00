"""Drives one tab of headless Chromium through its DevTools protocol, over a pair of pipes."""

import base64
import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

RESPONSE_TIMEOUT = 120
PROGRAMS = ["google-chrome", "chromium"]


class Tab(contextlib.ExitStack):
    def __init__(self) -> None:
        super().__init__()
        program = next(filter(shutil.which, PROGRAMS), None)
        assert program, f"needs one of {PROGRAMS}"
        profile = self.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
        # It reads commands from descriptor 3 and writes responses to 4. Its sandbox does not start as root.
        flags = ["--headless", "--remote-debugging-pipe", "--no-sandbox", "--disable-background-networking"]
        redirect = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh"]
        command = [*redirect, str(program), *flags, f"--user-data-dir={profile}", "about:blank"]
        process = self.enter_context(
            subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        )
        self.callback(os.killpg, process.pid, signal.SIGKILL)
        assert process.stdin and process.stdout
        self.command_pipe, self.response_pipe, self.buffer = process.stdin, process.stdout, b""
        self.events: list[dict[str, Any]] = []
        self.session: dict[str, str] = {}
        target = self.send_command("Target.createTarget", url="about:blank")
        self.session = self.send_command("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Network", "Runtime", "Log":
            self.send_command(f"{domain}.enable")

    def receive_message(self) -> Any:
        while b"\0" not in self.buffer:
            assert select.select([self.response_pipe], [], [], RESPONSE_TIMEOUT)[0], (
                f"no response from Chromium in {RESPONSE_TIMEOUT} s"
            )
            chunk = os.read(self.response_pipe.fileno(), 1 << 20)
            assert chunk, "Chromium has exited"
            self.buffer += chunk
        message, _, self.buffer = self.buffer.partition(b"\0")
        return json.loads(message)

    def send_command(self, method: str, **params: object) -> Any:
        self.command_pipe.write(
            json.dumps({"id": 1, "method": method, "params": params, **self.session}).encode() + b"\0"
        )
        self.command_pipe.flush()
        while "id" not in (message := self.receive_message()):
            self.events.append(message)
        assert "result" in message, message
        return message["result"]

    def get_events(self, *methods: str) -> list[Any]:
        """Returns the parameters of the events named in `methods` since the page was opened."""
        return [event["params"] for event in self.events if event["method"] in methods]

    def open_page(self, page: Path, width: int = 1280, scheme: str = "light") -> None:
        self.send_command(
            "Emulation.setDeviceMetricsOverride", width=width, height=1000, deviceScaleFactor=1, mobile=False
        )
        self.send_command("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])
        self.events.clear()
        self.send_command("Page.navigate", url=page.as_uri())
        while not self.get_events("Page.loadEventFired"):
            self.events.append(self.receive_message())

    def evaluate(self, expression: str) -> Any:
        """Returns the value of the JavaScript `expression` after the next frame is rendered."""
        next_frame = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
        script = f"{next_frame}.then(() => {expression})"
        response = self.send_command("Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True)
        assert "exceptionDetails" not in response, response
        return response["result"].get("value")

    def click(self, selector: str, containing: str = "") -> None:
        """Dispatches mouse events at the element's center, so a covered element does not receive the click."""
        candidates = f"[...document.querySelectorAll({json.dumps(selector)})]"
        element = f"{candidates}.find((e) => e.textContent.includes({json.dumps(containing)}) && e.checkVisibility())"
        self.evaluate(f"{element}.scrollIntoView({{block: 'center', inline: 'center'}})")
        box = self.evaluate(f"{element}.getBoundingClientRect().toJSON()")
        center = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind in "mousePressed", "mouseReleased":
            self.send_command("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **center)

    def type_text(self, text: str) -> None:
        for character in text:
            self.send_command(
                "Input.dispatchKeyEvent",
                type="keyDown",
                text=character,
                key="Enter" if character == "\r" else character,
            )

    def save_screenshot(self, path: Path) -> None:
        path.write_bytes(base64.b64decode(self.send_command("Page.captureScreenshot")["data"]))
