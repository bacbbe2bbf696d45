"""Headless Chromium and Firefox, for Selenium."""
import json
import os
import re
import shutil
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager

from harness import PATIENCE, wait_until
from selenium import webdriver
from selenium.webdriver.chrome.service import Service

CHROMIUM_FLAGS = [
    "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
    "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1280,900",
    # The tests share one renderer, rather than start one for each page.
    "--disable-features=BackForwardCache,RenderDocument,ProactivelySwapBrowsingInstance",
    "--disable-site-isolation-trials"]

# It chooses its own port, and calls nobody: every name resolves to nothing.
FIREFOX_PREFERENCES = {
    "marionette.port": 0, "network.dns.disabled": True, "browser.download.folderList": 2, "fission.autostart": False,
    "browser.download.alwaysOpenPanel": False, "dom.ipc.processPrelaunch.enabled": False}


def program(*names):
    found = next(filter(None, map(shutil.which, names)), None)
    assert found, f"the page's tests need {names[0]} on PATH"
    return found


@contextmanager
def chromium(folder) -> Iterator[webdriver.Remote]:
    options = webdriver.ChromeOptions()
    options.binary_location = program("chromium")
    as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
    for flag in [*CHROMIUM_FLAGS, f"--user-data-dir={folder / 'profile'}", *as_root]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(service=Service(program("chromedriver")), options=options) as browser:
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})
        yield browser


class Marionette:
    """Takes Selenium's commands to Firefox's own port, since Debian has no geckodriver. They differ only in name."""

    NAMES = {"get": "Navigate", "w3cExecuteScript": "ExecuteScript", "clickElement": "ElementClick", "goBack": "Back",
             "sendKeysToElement": "ElementSendKeys", "w3cGetActiveElement": "GetActiveElement",
             "screenshot": "TakeScreenshot", "quit": "DeleteSession", "getCurrentUrl": "GetCurrentURL"}

    def __init__(self, port):
        self.stream = socket.create_connection(("127.0.0.1", port), PATIENCE).makefile("rwb")
        self.receive()

    def receive(self):
        digits = b"".join(iter(lambda: self.stream.read(1) or b":", b":"))
        return json.loads(self.stream.read(int(digits)))

    def execute(self, command, parameters):
        name = self.NAMES.get(command, command[0].upper() + command[1:])
        message = json.dumps([0, 1, f"WebDriver:{name}", {} if command == "newSession" else parameters]).encode()
        self.stream.write(b"%d:%s" % (len(message), message))
        self.stream.flush()
        _, _, error, result = self.receive()
        if error:
            return {"status": 500, "value": json.dumps({"value": error})}
        return result if isinstance(result, dict) and "value" in result else {"value": result}

    def close(self):
        self.stream.close()


@contextmanager
def firefox(folder) -> Iterator[webdriver.Remote]:
    profile = folder / "profile"
    profile.mkdir()
    preferences = FIREFOX_PREFERENCES | {"browser.download.dir": str(folder)}
    (profile / "user.js").write_text("".join(f"user_pref({json.dumps(name)}, {json.dumps(value)});\n"
                                             for name, value in preferences.items()))
    port = profile / "MarionetteActivePort"
    command = [program("firefox-esr", "firefox"), "--headless", "--marionette", "--no-remote", "--profile", profile,
               "--window-size", "1280,900"]
    with subprocess.Popen(command, env=os.environ | {"HOME": str(folder)}, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as process:
        try:
            wait_until(lambda: port.exists() and re.fullmatch(r"\d+\s*", port.read_text()))
            yield webdriver.Remote(Marionette(int(port.read_text())), options=webdriver.FirefoxOptions(),
                                   file_detector=webdriver.remote.file_detector.UselessFileDetector())
        finally:
            process.terminate()


BROWSERS = {"chromium": chromium, "firefox": firefox}
