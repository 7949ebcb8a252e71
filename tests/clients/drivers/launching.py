"""Signs in as a script that knows nothing of fillgate would. The first argument names the library."""

import asyncio
import sys
import tempfile

PLACEHOLDER = "{{vault:shop.password}}"


def playwright(url: str, is_persistent: bool = False) -> None:
    from playwright.sync_api import expect, sync_playwright

    with sync_playwright() as own:
        launch = own.chromium.launch_persistent_context
        browser = launch(tempfile.mkdtemp()) if is_persistent else own.chromium.launch()
        page = browser.new_page()
        page.goto(url)
        page.fill("#password", PLACEHOLDER)
        expect(page.locator("#password")).to_have_value(PLACEHOLDER)
        page.click("button")
        page.wait_for_selector("#done")
        browser.close()


def selenium(url: str) -> None:
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.add_argument("--headless=new")
    driver = webdriver.Chrome(options)
    driver.get(url)
    driver.find_element("id", "password").send_keys(PLACEHOLDER, webdriver.Keys.ENTER)
    driver.implicitly_wait(20)
    driver.find_element("id", "done")
    driver.quit()


async def browser_use(url: str) -> None:
    from browser_use import Browser, Tools

    browser, tools = Browser(headless=True), Tools()
    await browser.start()
    await tools.navigate(browser_session=browser, url=url)
    nodes = (await browser.get_browser_state_summary(include_screenshot=False)).dom_state
    index = next(
        at for at, it in nodes.selector_map.items() if it.attributes.get("id") == "password"
    )
    await tools.input(browser_session=browser, index=index, text=PLACEHOLDER)
    await tools.send_keys(browser_session=browser, keys="Enter")
    await browser.kill()


{
    "playwright": playwright,
    "playwright, persistent": lambda url: playwright(url, is_persistent=True),
    "selenium": selenium,
    "browser-use": lambda url: asyncio.run(browser_use(url)),
}[sys.argv[1]](sys.argv[2])
