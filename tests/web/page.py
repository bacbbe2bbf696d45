"""The page in a browser, worked as a user would: by its labels and the words on its buttons."""
import os
import re
from pathlib import Path

from harness import PATIENCE
from selenium.common.exceptions import (ElementClickInterceptedException, StaleElementReferenceException,
                                        TimeoutException)
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

# Chromium logs every refusal, and every call that is not answered, also those that the page expects and shows.
EXPECTED = re.compile(r"/(v1/\S*|healthz) - Failed to load resource")

VISIBLE = "const visible = (query) => [...document.querySelectorAll(query)].filter((node) => node.checkVisibility());"
WATCH = """if (!window.complaints) {
    window.complaints = [];
    for (const type of ["error", "unhandledrejection", "securitypolicyviolation"]) {
        addEventListener(type, (event) => complaints.push(event.message ?? `${event.reason ?? event.blockedURI}`));
    }
}"""


class Page:
    def __init__(self, browser, downloads, folder):
        self.browser, self.downloads, self.folder = browser, downloads, folder

    def load(self, daemon, view):
        self.browser.get(f"{daemon.url}/#/{view}")
        self.run(WATCH)

    def open(self, daemon, view, system=None):
        self.load(daemon, view)
        self.find("h1")
        if system:
            self.choose_system(system)

    def close(self):
        """Leaves, and insists that nothing was thrown and that nothing broke the page's security policy."""
        complaints = self.run("""
            localStorage.clear();
            sessionStorage.clear();
            addEventListener("beforeunload", (event) => event.stopImmediatePropagation(), true);
            return window.complaints;""")
        if hasattr(self.browser, "execute_cdp_cmd"):
            complaints += [entry["message"] for entry in self.browser.get_log("browser")]
        self.browser.get("about:blank")
        unexpected = [complaint for complaint in complaints if not EXPECTED.search(complaint)]
        assert not unexpected, unexpected

    def run(self, script, *arguments):
        return self.browser.execute_script(VISIBLE + script, *arguments)

    def wait(self, condition):
        passing = [ElementClickInterceptedException, StaleElementReferenceException]
        try:
            return WebDriverWait(self.browser, PATIENCE, 0.03, passing).until(lambda _: condition())
        except TimeoutException:
            raise AssertionError(f"it never happened; the page says:\n{self.texts('main, dialog')}") from None

    def find(self, selector, text=None):
        """The first visible match, once there is one, scrolled clear of the editor's sticky bar."""
        return self.wait(lambda: self.run("""
            const [selector, text] = arguments;
            const node = visible(selector).find((each) => text === null || each.textContent === text);
            node?.scrollIntoView({block: "center"});
            return node;""", selector, text))

    def texts(self, selector):
        return self.run("return visible(arguments[0]).map((node) => node.innerText)", selector)

    def see(self, words, selector="main"):
        self.wait(lambda: any(words in text for text in self.texts(selector)))

    def click(self, locate):
        """Looks again if the page has replaced or moved the element in the meantime."""
        self.wait(lambda: locate().click() is None)

    def press(self, words, within="main"):
        self.click(lambda: self.find(
            f"{within} :is(a, summary, button:enabled):not([aria-busy=true] [type=submit])", words))

    def submit(self, words):
        """Presses a form's button, and waits for what that does."""
        self.press(words)
        self.wait(lambda: self.run("return !document.querySelector('[aria-busy=true]')"))

    def answer(self, words):
        self.find("dialog button", words).click()
        self.wait(lambda: self.run("return !document.querySelector('dialog')"))

    def go(self, view):
        self.find("nav a", view).click()
        self.find("h1", view)

    def control(self, label, index=0):
        return self.wait(lambda: self.run("""
            const control = visible("input, select, textarea").filter((each) =>
                (each.ariaLabel ?? each.labels[0]?.querySelector("span").textContent) === arguments[0]
            ).at(arguments[1]);
            control?.scrollIntoView({block: "center"});
            return control;""", label, index))

    def value(self, label, index=0):
        return self.run("return arguments[0].value", self.control(label, index))

    def tick(self, label, index=0):
        self.click(lambda: self.control(label, index))

    def type(self, label, text, index=0):
        """In place of what is there."""
        control = self.control(label, index)
        self.run("arguments[0].focus(); arguments[0].select()", control)
        control.send_keys(str(text) or Keys.DELETE)

    def focused(self):
        return self.run("return document.activeElement")

    def choose(self, label, value, index=0):
        """By an option's value, or by how its text begins."""
        option = "return [...arguments[0].options].find(({value, text}) => value === arguments[1] || " \
                 "(arguments[1] && text.startsWith(arguments[1] + ',')))"
        self.click(lambda: self.wait(lambda: self.run(option, self.control(label, index), value)))

    def choose_system(self, name):
        self.choose("System", name)
        self.wait(lambda: self.value("System") == name)

    def give_file(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        self.wait(lambda: self.run("return document.querySelector('[type=file]')")).send_keys(str(self.folder / name))

    def drop_file(self, name, text):
        self.run("""
            const dataTransfer = new DataTransfer();
            dataTransfer.items.add(new File([arguments[2]], arguments[1]));
            arguments[0].dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));""",
                 self.find(".drop"), name, text)

    def downloaded(self, name):
        return self.wait(lambda: (self.downloads / name).exists() and (self.downloads / name).read_bytes())

    def fact(self, label):
        return self.run("return arguments[0].nextSibling.textContent", self.find("dt", label))

    def table(self, label):
        """Its rows, each by the headings."""
        head, *rows = self.run("return [...arguments[0].rows].map((row) => [...row.cells].map((td) => td.innerText))",
                               self.find(f"[role=region][aria-label='{label}'] table"))
        return [dict(zip(head, row)) for row in rows]

    def curves(self, title, within="main"):
        """The points that the chart with this caption draws, by curve."""
        return dict(self.wait(lambda: self.run("""
            const chart = Chart.getChart(arguments[0].closest("figure").querySelector("canvas"));
            return chart?.data.datasets.map((curve) => [curve.label, curve.data]);""",
                                               self.find(f"{within} figcaption b", title))))

    def is_shaded(self, title, x, y):
        """Whether a chart is red at that point."""
        return self.run("""
            const [caption, x, y] = arguments;
            const chart = Chart.getChart(caption.closest("figure").querySelector("canvas"));
            const copy = new OffscreenCanvas(chart.canvas.width, chart.canvas.height).getContext("2d");
            copy.drawImage(chart.canvas, 0, 0);
            const [red, green, , alpha] = copy.getImageData(devicePixelRatio * chart.scales.x.getPixelForValue(x),
                devicePixelRatio * chart.scales.y.getPixelForValue(y), 1, 1).data;
            return alpha > 0 && red > green + 20;""", self.find("figcaption b", title), x, y)

    def picture(self, name, whole=True):
        """Saves the page in $SCREENSHOTS, if that names a folder."""
        if folder := os.environ.get("SCREENSHOTS"):
            width, height, needed = self.run("scrollTo(0, 0); return [outerWidth, outerHeight, "
                                             "document.body.scrollHeight + outerHeight - innerHeight]")
            if whole:
                self.browser.set_window_size(width, needed)
            self.browser.save_screenshot(Path(folder) / f"{name}-{self.browser.name}.png")
            if whole:
                self.browser.set_window_size(width, height)
