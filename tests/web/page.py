"""The page in headless Chromium, worked as a user would: by its labels and the words on its buttons."""
import json
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from harness import PATIENCE, Daemon
from selenium import webdriver
from selenium.common.exceptions import (ElementClickInterceptedException, StaleElementReferenceException,
                                        TimeoutException)
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.wait import WebDriverWait

T = TypeVar("T")

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--window-size=1280,900",
         # The tests share one renderer, rather than start one for each page.
         "--disable-features=BackForwardCache,RenderDocument,ProactivelySwapBrowsingInstance",
         "--disable-site-isolation-trials"]
# Chromium logs every refusal, also those that the page expects and shows.
REFUSAL = re.compile(r"/v1/\S* - Failed to load resource: the server responded with a status of 4\d\d")

VISIBLE = "const visible = (query) => [...document.querySelectorAll(query)].filter((node) => node.checkVisibility());"


def start_chromium(folder: Path) -> webdriver.Chrome:
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    assert chromium and driver, "the page's tests need chromium and chromedriver on PATH"
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in [*FLAGS, f"--user-data-dir={folder / 'profile'}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    options.add_experimental_option("perfLoggingPrefs", {"enablePage": False})
    return webdriver.Chrome(service=Service(driver), options=options)


class Page:
    def __init__(self, browser: webdriver.Chrome, folder: Path) -> None:
        self.browser = browser
        self.folder = folder
        self.origin = ""
        self.emulate()
        browser.execute_cdp_cmd("Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(folder)})

    def emulate(self, width: int = 1280, height: int = 900, scheme: str = "light") -> None:
        self.browser.execute_cdp_cmd("Emulation.setDeviceMetricsOverride",
                                     {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False})
        self.browser.execute_cdp_cmd("Emulation.setEmulatedMedia",
                                     {"features": [{"name": "prefers-color-scheme", "value": scheme}]})

    def load(self, daemon: Daemon, view: str) -> None:
        self.origin = daemon.url
        self.browser.get(f"{daemon.url}/#/{view}")

    def open(self, daemon: Daemon, view: str, system: str | None = None) -> None:
        self.load(daemon, view)
        self.find("h1")
        if system:
            self.choose_system(system)

    def close(self) -> list[str]:
        """Leave, and return the addresses that were asked for. All must be the daemon's, and the console clean."""
        self.run("localStorage.clear(); sessionStorage.clear()")
        complaints = [entry["message"] for entry in self.browser.get_log("browser")]
        events = [json.loads(entry["message"])["message"] for entry in self.browser.get_log("performance")]
        self.browser.get("about:blank")
        urls = [event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"
                and event["params"]["documentURL"].startswith(self.origin)]
        assert [message for message in complaints if not REFUSAL.search(message)] == []
        assert urls and [url for url in urls if not url.startswith(f"{self.origin}/")] == []
        return urls

    def run(self, script: str, *arguments: object) -> Any:
        return self.browser.execute_script(VISIBLE + script, *arguments)

    def wait(self, condition: Callable[[], T]) -> T:
        passing = [ElementClickInterceptedException, StaleElementReferenceException]
        try:
            return WebDriverWait(self.browser, PATIENCE, 0.02, passing).until(lambda _: condition())
        except TimeoutException:
            raise AssertionError(f"it never happened; the page says:\n{self.texts('main')}") from None

    def find(self, selector: str, text: str | None = None) -> WebElement:
        """The first visible match, once there is one, scrolled clear of the editor's sticky bar."""
        return self.wait(lambda: self.run("""
            const [selector, text] = arguments;
            const node = visible(selector).find((each) => text === null || each.textContent === text);
            node?.scrollIntoView({block: "center"});
            return node;""", selector, text))

    def texts(self, selector: str) -> list[str]:
        return self.run("return visible(arguments[0]).map((node) => node.innerText)", selector)

    def see(self, words: str, selector: str = "main") -> None:
        self.wait(lambda: any(words in text for text in self.texts(selector)))

    def click(self, locate: Callable[[], WebElement]) -> None:
        """Look again if the page has replaced or moved the element in the meantime."""
        self.wait(lambda: locate().click() is None)

    def press(self, words: str) -> None:
        self.click(lambda: self.find("main :is(a, summary, button:enabled):not([aria-busy] [type=submit])", words))

    def answer(self, words: str) -> None:
        self.find("dialog button", words).click()
        self.wait(lambda: self.run("return !document.querySelector('dialog')"))

    def go(self, view: str) -> None:
        self.find("nav a", view).click()
        self.find("h1", view)

    def control(self, label: str, index: int = 0) -> WebElement:
        return self.wait(lambda: self.run("""
            const control = visible("label > span").filter((span) => span.textContent === arguments[0])
                .at(arguments[1])?.parentNode.control;
            control?.scrollIntoView({block: "center"});
            return control;""", label, index))

    def value(self, label: str, index: int = 0) -> str:
        return self.control(label, index).get_property("value")

    def type(self, label: str, text: object, index: int = 0) -> None:
        control = self.control(label, index)
        control.clear()
        control.send_keys(str(text))

    def pick(self, select: WebElement, value: str) -> None:
        option = "return [...arguments[0].options].find(({value}) => value === arguments[1])"
        self.click(lambda: self.wait(lambda: self.run(option, select, value)))

    def choose(self, label: str, value: str, index: int = 0) -> None:
        self.pick(self.control(label, index), value)

    def choose_system(self, name: str) -> None:
        self.pick(self.find("#system-picker"), name)
        self.wait(lambda: self.run("return localStorage['costate.system']") == name)

    def give_file(self, name: str, content: bytes) -> None:
        (self.folder / name).write_bytes(content)
        self.browser.find_element(By.CSS_SELECTOR, ".view:not([hidden]) [type=file]").send_keys(str(self.folder / name))

    def drop_file(self, name: str, text: str) -> None:
        self.run("""
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([arguments[2]], arguments[1]));
            arguments[0].dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));""",
                 self.find(".drop"), name, text)

    def downloaded(self, pattern: str) -> bytes:
        return self.wait(lambda: next((path.read_bytes() for path in self.folder.glob(pattern)), None))

    def fact(self, label: str) -> str:
        return self.run("return arguments[0].nextSibling.textContent", self.find("dt", label))

    def curves(self, title: str, within: str = "main") -> dict[str, list[dict[str, float]]]:
        """The points that the chart with this caption draws, by curve."""
        return dict(self.run("""
            const {data} = Chart.getChart(arguments[0].closest("figure").querySelector("canvas"));
            return data.datasets.map((curve) => [curve.label, curve.data]);""",
                             self.find(f"{within} figcaption b", title)))
