"""A Python package index on loopback, with one package and a switch for an outage."""

import io
import zipfile
from contextlib import asynccontextmanager

from starlette.responses import HTMLResponse, Response

from patchgate_runtime.http import bind, serving

WHEEL = "prices-1.0-py3-none-any.whl"
_FILES = {
    "prices.py": "USUAL = [1, 2]\n",
    "prices-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: prices\nVersion: 1.0\n",
    "prices-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "prices-1.0.dist-info/RECORD": "",
}


class PackageIndex:
    def __init__(self):
        self.down, self.refused = False, 0

    @asynccontextmanager
    async def serving(self):
        listener = bind("127.0.0.1", 0, "the package index's port")
        self.host = f"127.0.0.1:{listener.getsockname()[1]}"
        async with serving(self, listener):
            yield self

    async def __call__(self, scope, receive, send):
        if self.down:
            self.refused += 1
            response = Response("Service Unavailable", 503)
        elif scope["path"].endswith(WHEEL):
            with zipfile.ZipFile(packed := io.BytesIO(), "w") as wheel:
                for name, text in _FILES.items():
                    wheel.writestr(name, text)
            response = Response(packed.getvalue())
        else:
            response = HTMLResponse(f'<a href="/{WHEEL}">{WHEEL}</a>')
        await response(scope, receive, send)
