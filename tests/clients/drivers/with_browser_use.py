"""Takes browser-use's actions as its agent would, with no model to choose them."""

import asyncio
import sys
import threading

from browser_use import Browser, Tools
from rpc import serve


class Driver:
    async def connect(self):
        self.tools = Tools()
        self.browser = Browser(cdp_url=sys.argv[1])
        await self.browser.start()

    async def disconnect(self):
        await self.browser.stop()

    async def act(self, action, **params):
        """Gives all that the action would tell the model."""
        result = await getattr(self.tools, action)(browser_session=self.browser, **params)
        if result.error:
            raise RuntimeError(result.error)
        return result.model_dump(exclude_none=True)

    async def state(self):
        summary = await self.browser.get_browser_state_summary(include_screenshot=False)
        return summary.dom_state

    async def index(self, name):
        elements = (await self.state()).selector_map
        (index,) = (at for at, node in elements.items() if node.attributes.get("id") == name)
        return index

    async def open(self, url):
        return await self.act("navigate", url=url)

    async def click(self, name):
        return await self.act("click", index=await self.index(name))

    async def value(self, name):
        code = f"(e => e.value ?? e.textContent)(document.getElementById('{name}'))"
        return (await self.act("evaluate", code=code))["extracted_content"]

    async def read(self):
        return (await self.state()).llm_representation()

    async def screenshot(self):
        return (await self.browser.get_browser_state_summary(include_screenshot=True)).screenshot

    async def input(self, name, text):
        return await self.act("input", index=await self.index(name), text=text)

    async def send_keys(self, name, text):
        await self.click(name)
        return await self.act("send_keys", keys=text)


# The session has background tasks, which must run between calls too.
loop = asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, daemon=True).start()
serve(Driver(), lambda step: asyncio.run_coroutine_threadsafe(step, loop).result())
