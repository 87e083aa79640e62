"""Serve two versions of a chart from a registry on loopback. Check a release pinned to each."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

MANIFEST = "application/vnd.oci.image.manifest.v1+json"
served = {"/v2/shop/tags/list": b'{"name": "shop", "tags": ["1.0.0", "2.0.0"]}', "/v2/": b"{}"}


def store(folder, content):
    digest = "sha256:" + hashlib.sha256(content).hexdigest()
    served[f"/v2/shop/{folder}/{digest}"] = content
    return {"digest": digest, "size": len(content)}


def publish(version, replicas):
    Path("shop/values.yaml").write_text(f"replicas: {replicas}\n")
    subprocess.run(
        ["helm", "package", "shop", "--version", version], check=True, capture_output=True
    )
    config = store(
        "blobs", json.dumps({"apiVersion": "v2", "name": "shop", "version": version}).encode()
    )
    layer = store("blobs", Path(f"shop-{version}.tgz").read_bytes())
    served[f"/v2/shop/manifests/{version}"] = manifest = json.dumps(
        {
            "schemaVersion": 2,
            "mediaType": MANIFEST,
            "config": {"mediaType": "application/vnd.cncf.helm.config.v1+json", **config},
            "layers": [
                {"mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip", **layer}
            ],
        }
    ).encode()
    return store("manifests", manifest)["digest"]


class Registry(BaseHTTPRequestHandler):
    def do_GET(self):
        body = served.get(self.path.partition("?")[0], b"")
        self.send_response(200 if body else 404)
        self.send_header(
            "Content-Type", MANIFEST if "/manifests/" in self.path else "application/json"
        )
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Docker-Content-Digest", "sha256:" + hashlib.sha256(body).hexdigest())
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


server = ThreadingHTTPServer(("127.0.0.1", 0), Registry)
threading.Thread(target=server.serve_forever, daemon=True).start()
for digest, status in ((publish("1.0.0", 2), 1), (publish("2.0.0", 3), 0)):
    text = (
        Path("release.txt")
        .read_text()
        .replace("PORT", str(server.server_port))
        .replace("DIGEST", digest)
    )
    Path("release.yaml").write_text(text)
    command = ["k8slint", "check", "--fetch", "--format=json", "release.yaml"]
    done = subprocess.run(
        command, capture_output=True, text=True, env={**os.environ, "NO_PROXY": "127.0.0.1"}
    )
    if done.returncode != status:
        errors = json.loads(done.stdout)["errors"]
        sys.exit(f"exit {done.returncode}, not {status}, for a pinned digest: {errors}")
