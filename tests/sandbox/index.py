"""A Python package index on loopback, over HTTPS and behind a login."""

import io
import threading
import zipfile
from contextlib import contextmanager
from hashlib import sha256
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from patchgate_runner.execution.setup.mirrors import basic
from patchgate_runner.execution.setup.trust import impersonate

USER, PASSWORD = "builder", "s3cret-of-the-mirror"
# A build backend with no needs of its own, so that the index has to serve none.
BACKEND = """
import os, tomllib, zipfile

def build_editable(folder, config_settings=None, metadata_directory=None):
    name = tomllib.load(open("pyproject.toml", "rb"))["project"]["name"]
    with zipfile.ZipFile(f"{folder}/{name}-1.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr(f"{name}.pth", os.getcwd())
        info = f"{name}-1.0.dist-info"
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\\nName: {name}\\nVersion: 1.0")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true")
        wheel.writestr(f"{info}/RECORD", "")
    return f"{name}-1.0-py3-none-any.whl"
"""


def _wheel(name, version):
    content, info = io.BytesIO(), f"{name}-{version}.dist-info"
    with zipfile.ZipFile(content, "w") as wheel:
        wheel.writestr(f"{name}.py", f"VERSION = {version!r}\n")
        wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        wheel.writestr(f"{info}/RECORD", "")
    return content.getvalue()


class Index(ThreadingHTTPServer):
    def __init__(self, releases):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.authority, context = impersonate(["127.0.0.1"])
        self.socket = context.wrap_socket(self.socket, server_side=True)
        self.url = f"https://127.0.0.1:{self.server_port}/python"
        self.with_login = self.url.replace("//", f"//{USER}:{PASSWORD}@")
        self.asked, self.pages = [], {}
        for name, version in releases:
            file = f"{name}-{version}-py3-none-any.whl"
            self.pages[f"/python/files/{file}"] = _wheel(name, version)
            page = f"/python/simple/{name}/"
            link = f'<a href="{self.url}/files/{file}">{file}</a>'
            self.pages[page] = self.pages.get(page, b"") + link.encode()

    def hash_of(self, file):
        return f"sha256:{sha256(self.pages[f'/python/files/{file}']).hexdigest()}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        page = self.server.pages.get(self.path, b"")
        allowed = self.headers["Authorization"] == basic(USER, PASSWORD)
        self.send_response((200 if page else 404) if allowed else 401)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(page) * allowed))
        self.end_headers()
        self.wfile.write(page if allowed and self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving(releases):
    with Index(releases) as index:
        threading.Thread(target=index.serve_forever, args=(0.05,), daemon=True).start()
        yield index
        index.shutdown()
