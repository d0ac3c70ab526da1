"""Serve a folder by range on loopback. A file named ``fault`` in it makes the server misbehave."""

import itertools
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

FOLDER, REQUESTS = Path(sys.argv[1]), itertools.count()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path, fault = FOLDER / self.path.split("?")[0].lstrip("/"), FOLDER / "fault"
        fault = fault.read_text() if fault.exists() else ""
        if not path.is_file():
            return self.send_error(404)
        if fault == "down" or (fault == "flaky" and next(REQUESTS) % 3 == 0):
            return self.send_error(503)
        content = path.read_bytes()
        size, span = len(content), re.match(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        self.send_response(206 if span else 200)
        if span:
            content = content[(start := int(span[1])) : int(span[2]) + 1]
            self.send_header("Content-Range", f"bytes {start}-{start + len(content) - 1}/{size}")
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Accept-Ranges", "bytes")
        self.send_header("ETag", f'"{path.stat().st_mtime_ns}"')
        self.end_headers()
        if self.command == "GET":
            with (FOLDER / "log").open("a") as log:
                print(span[0] if span else f"0-{size}", file=log)
            self.wfile.write(content[: len(content) // 2] if fault == "cut" else content)
        return None

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
