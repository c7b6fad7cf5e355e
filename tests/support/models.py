"""Small models, cases and a local HTTP server for the tests of model sources."""

import hashlib
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import onnx.parser
import tomli_w

from trtrepro.models import store
from trtrepro.models.resolve import resolve_model
from trtrepro.suite.cases import load_case

HEADER = '<ir_version: 8, opset_import: ["" : 13]>\n'
TEXT = HEADER + "g (float[N,2] x) => (float[N,2] y) <float[2] w = {1, 2}> {\n  [add] t = Add(x, w)\n  y = Relu(t)\n}\n"
BINARY = onnx.parser.parse_model(TEXT).SerializeToString()
SHA256 = hashlib.sha256(BINARY).hexdigest()


def write_case(folder, **model):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "case.toml").write_text(tomli_w.dumps({"format": 1, "title": "A case", "model": model}))
    return folder / "case.toml"


def resolve(folder, **model):
    """As a new run would, with no memory of earlier failures."""
    store.failures.clear()
    return resolve_model(load_case(write_case(folder, **model)).variants[0])


def entries(home):
    return sorted((home / "models").glob("[0-9a-f]*"))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append((self.command, self.path))
        status, body, headers = self.server.routes.get(self.path.partition("?")[0], (404, b"", {}))
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@contextmanager
def serving():
    """Answers from `routes`, which maps a path to (status, body, headers), and notes `requests`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.routes, server.requests, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
