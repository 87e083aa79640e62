"""Serve a chart on loopback, and check a release with each of the chart's own values files."""

import json
import os
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Repository(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


for command in (
    ["package", "shop", "--version=1.0.0", "--destination=served"],
    ["repo", "index", "served"],
):
    subprocess.run(["helm", *command], check=True, capture_output=True)
server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Repository, directory="served"))
threading.Thread(target=server.serve_forever, daemon=True).start()
for size, status in (("large", 0), ("small", 1)):
    text = (
        Path("release.txt")
        .read_text()
        .replace("PORT", str(server.server_port))
        .replace("SIZE", size)
    )
    Path("release.yaml").write_text(text)
    command = ["k8slint", "check", "--fetch", "--format=json", "release.yaml"]
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, "NO_PROXY": "127.0.0.1"}
    )
    if done.returncode != status:
        errors = json.loads(done.stdout)["errors"]
        sys.exit(f"exit {done.returncode}, not {status}, with values-{size}.yaml: {errors}")
