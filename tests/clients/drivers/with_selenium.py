import shutil
import sys

from rpc import serve
from selenium import webdriver
from selenium.webdriver.common.by import By


class Driver:
    def connect(self):
        # With no path, Selenium would download a driver.
        path = shutil.which("chromedriver")
        if not path:
            raise FileNotFoundError("chromedriver")
        options = webdriver.ChromeOptions()
        options.debugger_address = sys.argv[1]
        self.browser = webdriver.Chrome(options, webdriver.ChromeService(path))

    def disconnect(self):
        self.browser.quit()

    def find(self, name):
        return self.browser.find_element(By.ID, name)

    def open(self, url):
        self.browser.get(url)

    def click(self, name):
        self.find(name).click()

    def value(self, name):
        return self.find(name).get_property("value")

    def read(self):
        return self.browser.page_source

    def screenshot(self):
        return self.browser.get_screenshot_as_base64()

    def send_keys(self, name, text):
        self.find(name).send_keys(text)

    def action_chain(self, name, text):
        webdriver.ActionChains(self.browser).send_keys_to_element(self.find(name), text).perform()


serve(Driver())
