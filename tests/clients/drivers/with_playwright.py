import base64
import sys

from playwright.sync_api import sync_playwright
from rpc import serve


class Driver:
    def connect(self) -> None:
        self.playwright = sync_playwright().start()
        browser = self.playwright.chromium.connect_over_cdp(sys.argv[1])
        self.page = browser.contexts[0].new_page()
        self.page.set_default_timeout(120_000)

    def disconnect(self) -> None:
        self.playwright.stop()

    def open(self, url: str) -> None:
        self.page.goto(url)

    def click(self, name: str) -> None:
        self.page.click(f"#{name}")

    def value(self, name: str) -> str:
        return self.page.input_value(f"#{name}")

    def read(self) -> str:
        return self.page.locator("body").aria_snapshot() + self.page.content()

    def wait_for(self, name: str) -> None:
        self.page.locator(f"#{name}").wait_for()

    def screenshot(self) -> str:
        return base64.b64encode(self.page.screenshot()).decode()

    def fill(self, name: str, text: str) -> None:
        self.page.fill(f"#{name}", text)

    def press_sequentially(self, name: str, text: str) -> None:
        self.page.locator(f"#{name}").press_sequentially(text)

    def keyboard_type(self, name: str, text: str) -> None:
        self.click(name)
        self.page.keyboard.type(text)

    def keyboard_insert_text(self, name: str, text: str) -> None:
        self.click(name)
        self.page.keyboard.insert_text(text)


serve(Driver())
