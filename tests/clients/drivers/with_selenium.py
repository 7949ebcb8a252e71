import shutil
import sys

from rpc import serve
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement
from selenium.webdriver.support.expected_conditions import visibility_of_element_located
from selenium.webdriver.support.wait import WebDriverWait


class Driver:
    def connect(self) -> None:
        # With no path, Selenium would download a driver.
        path = shutil.which("chromedriver")
        if not path:
            raise FileNotFoundError("chromedriver")
        options = webdriver.ChromeOptions()
        options.debugger_address = sys.argv[1]
        self.browser = webdriver.Chrome(options, webdriver.ChromeService(path))

    def disconnect(self) -> None:
        self.browser.quit()

    def find(self, name: str) -> WebElement:
        return self.browser.find_element(By.ID, name)

    def open(self, url: str) -> None:
        self.browser.get(url)

    def click(self, name: str) -> None:
        self.find(name).click()

    def value(self, name: str) -> str:
        return self.find(name).get_property("value")

    def read(self) -> str:
        return self.browser.page_source

    def wait_for(self, name: str) -> None:
        WebDriverWait(self.browser, 120).until(visibility_of_element_located((By.ID, name)))

    def url(self) -> str:
        return self.browser.current_url

    def script(self, code: str) -> object:
        return self.browser.execute_script(code)

    def screenshot(self) -> str:
        return self.browser.get_screenshot_as_base64()

    def send_keys(self, name: str, text: str) -> None:
        self.find(name).send_keys(text)

    def action_chain(self, name: str, text: str) -> None:
        webdriver.ActionChains(self.browser).send_keys_to_element(self.find(name), text).perform()


serve(Driver())
