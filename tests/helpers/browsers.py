"""Chromium and Firefox behind one small interface.

Playwright drives only its own build of Firefox, so the system's is driven through Marionette,
which is JSON over a socket.
"""

import base64
import json
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

from playwright.sync_api import Error, sync_playwright

FIREFOX = "firefox" if shutil.which("firefox") else "firefox-esr"
HEIGHT = 900


class Reloading(Exception):
    """The page went away under a script."""


class Browser:
    def wait_for(self, expression):
        deadline = time.monotonic() + 30
        while time.monotonic() < deadline:
            try:
                if self.evaluate(f"document.readyState == 'complete' && ({expression})"):
                    return
            except Reloading:
                pass
            time.sleep(0.05)
        raise TimeoutError(expression)

    def each(self, selector, expression="e.innerText"):
        """For each element `e` that is on show."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.filter(e => e.checkVisibility()).map(e => {expression})")

    def text(self, selector="body"):
        return " ".join(" ".join(self.each(selector)).split())


class Chromium(Browser):
    def __init__(self, page):
        self.page = page

    def open(self, path, width=1200, dark=False):
        self.page.set_viewport_size({"width": width, "height": HEIGHT})
        self.page.emulate_media(color_scheme="dark" if dark else "light")
        self.page.goto(path.resolve().as_uri())

    def evaluate(self, expression):
        try:
            return self.page.evaluate(expression)
        except Error as error:
            raise Reloading(error) from None

    def screenshot(self):
        return self.page.screenshot(full_page=True)


class Firefox(Browser):
    def __init__(self, stream):
        self.stream = stream
        self._receive()
        self._call("WebDriver:NewSession")

    def open(self, path, width=1200, dark=False):
        """Its window cannot be as narrow as a phone, but the page's part of it can."""
        self._call("Marionette:SetContext", value="chrome")
        self.evaluate(
            f"Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override', "
            f"{int(not dark)}), gBrowser.selectedBrowser.style.maxWidth = '{width}px'"
        )
        self._call("Marionette:SetContext", value="content")
        self._call("WebDriver:Navigate", url=path.resolve().as_uri())
        self.wait_for(f"innerWidth == {width}")

    def evaluate(self, expression):
        return self._call("WebDriver:ExecuteScript", script=f"return ({expression})")["value"]

    def screenshot(self):
        return base64.b64decode(self._call("WebDriver:TakeScreenshot", full=True)["value"])

    def _call(self, command, **parameters):
        message = json.dumps([0, 0, command, parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self._receive()
        if error:
            raise Reloading(error["message"])
        return result

    def _receive(self):
        length = b""
        while (byte := self.stream.read(1)) not in (b":", b""):
            length += byte
        return json.loads(self.stream.read(int(length)))


@contextmanager
def chromium(folder):
    with sync_playwright() as driver:
        yield Chromium(driver.chromium.launch(executable_path=shutil.which("chromium")).new_page())


@contextmanager
def firefox(folder):
    (folder / "user.js").write_text('user_pref("marionette.port", 0);\n')
    line = [FIREFOX, "--headless", "--marionette", "--remote-allow-system-access", "--offline"]
    line += ["--no-remote", "--profile", folder, "--width", "1400", "--height", str(HEIGHT)]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        port, deadline = folder / "MarionetteActivePort", time.monotonic() + 60
        while not (port.exists() and port.read_text()):
            assert process.poll() is None and time.monotonic() < deadline, "Firefox did not start."
            time.sleep(0.05)
        with socket.create_connection(("127.0.0.1", int(port.read_text())), 60) as connection:
            yield Firefox(connection.makefile("rwb"))
    finally:
        process.terminate()
        process.wait()
