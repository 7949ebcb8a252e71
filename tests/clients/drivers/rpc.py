"""Lets a Node test call a driver's methods, by JSON-RPC on the standard streams."""

import json
import sys
from collections.abc import Callable
from typing import Any


def serve(driver: Any, finish: Callable[[Any], Any] = lambda result: result) -> None:
    """Answers calls until the input ends. `finish` awaits the result of an async driver."""
    replies, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        call = json.loads(line)
        try:
            reply = {"result": finish(getattr(driver, call["method"])(*call["params"]))}
        except Exception as error:  # noqa: BLE001 - the test judges what the client raised
            reply = {"error": {"message": f"{type(error).__name__}: {error}"}}
        print(json.dumps({"id": call["id"], **reply}), file=replies, flush=True)
    finish(driver.disconnect())
