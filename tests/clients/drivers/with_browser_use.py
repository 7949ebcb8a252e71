"""Takes browser-use's actions as its agent would, with no model to choose them."""

import asyncio
import sys
import threading
from typing import Any

from browser_use import Browser, Tools
from browser_use.dom.views import SerializedDOMState
from rpc import serve

Result = dict[str, Any]


class Driver:
    async def connect(self) -> None:
        self.tools = Tools()
        self.browser = Browser(cdp_url=sys.argv[1])
        await self.browser.start()

    async def disconnect(self) -> None:
        await self.browser.stop()

    async def act(self, action: str, **params: Any) -> Result:
        """Gives all that the action would tell the model."""
        result = await getattr(self.tools, action)(browser_session=self.browser, **params)
        if result.error:
            raise RuntimeError(result.error)
        return result.model_dump(exclude_none=True)

    async def state(self) -> SerializedDOMState:
        summary = await self.browser.get_browser_state_summary(include_screenshot=False)
        return summary.dom_state

    async def index(self, name: str) -> int:
        elements = (await self.state()).selector_map
        (index,) = (at for at, node in elements.items() if node.attributes.get("id") == name)
        return index

    async def open(self, url: str) -> Result:
        return await self.act("navigate", url=url)

    async def click(self, name: str) -> Result:
        return await self.act("click", index=await self.index(name))

    async def value(self, name: str) -> str:
        code = f"(e => e.value ?? e.textContent)(document.getElementById('{name}'))"
        return (await self.act("evaluate", code=code))["extracted_content"]

    async def read(self) -> str:
        return (await self.state()).llm_representation()

    async def search(self, text: str) -> Result:
        return await self.act("search_page", pattern=text)

    async def screenshot(self) -> str | None:
        return (await self.browser.get_browser_state_summary(include_screenshot=True)).screenshot

    async def input(self, name: str, text: str) -> Result:
        return await self.act("input", index=await self.index(name), text=text)

    async def send_keys(self, name: str, text: str) -> Result:
        await self.click(name)
        return await self.act("send_keys", keys=text)


# The session has background tasks, which must run between calls too.
loop = asyncio.new_event_loop()
threading.Thread(target=loop.run_forever, daemon=True).start()
serve(Driver(), lambda step: asyncio.run_coroutine_threadsafe(step, loop).result())
