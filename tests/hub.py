"""A stand-in for the Hugging Face Hub on loopback, with one dataset repository.

It has as much of the API as huggingface_hub uses to list, read and commit, with large files through Git LFS.
"""

import base64
import hashlib
import json
import re
import threading
from urllib.parse import parse_qs, unquote, urlsplit

from tests.servers import LoopbackServer, QuietHandler

REPOSITORY = "me/voices"
TOKEN = "hf_secret"
_API = f"/api/datasets/{REPOSITORY}"
_NO_ENTRY = {"X-Error-Code": "EntryNotFound"}


class Hub(LoopbackServer):
    """`commits` has the files after each commit, by path.

    `fault(route)` returns None, a status with its headers, "stall" or "lose the reply".
    """

    def __init__(self):
        super().__init__(_Handler)
        self.commits = [{".gitattributes": b"", "README.md": b"# Voices\n"}]
        self.large_files = {}
        self.ignored_suffixes = ()
        self.turn = threading.Lock()

    def environment(self, home):
        """For a new process. huggingface_hub reads it when it is imported."""
        private = {"HF_HOME": str(home), "HF_TOKEN": TOKEN, "HF_HUB_OFFLINE": "0"}
        return {"HF_ENDPOINT": self.endpoint, "HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1", **private}

    def head(self):
        return f"{len(self.commits) - 1:040x}"

    def files(self, revision="main"):
        return self.commits[-1 if revision == "main" else int(revision, 16)]


def _entry(path, content):
    return {"type": "file", "path": path, "size": len(content), "oid": hashlib.sha1(content).hexdigest()}


class _Handler(QuietHandler):
    def do_GET(self):
        routes = {
            rf"GET {_API}(?:/revision/main)?": self.describe,
            rf"GET {_API}/tree/main/?(.*)": self.tree,
            rf"POST {_API}/paths-info/(\w+)": self.paths_info,
            rf"POST {_API}/preupload/main": self.preupload,
            rf"POST {_API}/commit/main": self.commit,
            rf"POST /datasets/{REPOSITORY}\.git/info/lfs/objects/batch": self.lfs_batch,
            r"PUT /lfs/(\w+)": self.lfs_upload,
            rf"(?:GET|HEAD) /datasets/{REPOSITORY}/resolve/main/(.+)": self.resolve,
        }
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = f"{self.command} {unquote(urlsplit(self.path).path)}"
        for pattern, route in routes.items():
            if match := re.fullmatch(pattern, request):
                self._answer(route, match.groups())
                return
        self.reply(404, headers={"X-Error-Code": "RepoNotFound"})

    do_HEAD = do_POST = do_PUT = do_GET

    def _answer(self, route, arguments):
        self.server.requests.append(route.__name__)
        fault = self.server.fault(route.__name__)
        if route != self.lfs_upload and self.headers["Authorization"] != f"Bearer {TOKEN}":
            fault = (401, {})
        if fault == "stall":
            self.server.stopping.wait(60)
        elif isinstance(fault, tuple):
            self.reply(fault[0], headers=fault[1])
        else:
            with self.server.turn:
                status, content, headers = route(*arguments)
            if fault == "lose the reply":
                self.close_connection = True
            else:
                self.reply(status, content if isinstance(content, bytes) else json.dumps(content).encode(), headers)

    def describe(self):
        return 200, {"id": REPOSITORY, "sha": self.server.head()}, {}

    def tree(self, folder):
        start, entries = f"{folder}/" if folder else "", {}
        for path, content in self.server.files().items():
            if path.startswith(start):
                name, is_folder, _ = path.removeprefix(start).partition("/")
                as_folder = {"type": "directory", "path": start + name, "oid": "0"}
                entries[name] = as_folder if is_folder else _entry(path, content)
        return (200, list(entries.values()), {}) if entries else (404, b"", _NO_ENTRY)

    def paths_info(self, revision):
        files = self.server.files(revision)
        return 200, [_entry(path, files[path]) for path in parse_qs(self.body.decode())["paths"] if path in files], {}

    def preupload(self):
        def mode(path):
            is_ignored = path.endswith(self.server.ignored_suffixes)
            is_large = path.endswith((".tar", ".safetensors"))
            return {"path": path, "uploadMode": "lfs" if is_large else "regular", "shouldIgnore": is_ignored}

        return 200, {"files": [mode(file["path"]) for file in json.loads(self.body)["files"]]}, {}

    def lfs_batch(self):
        objects = json.loads(self.body)["objects"]
        for each in objects:
            if each["oid"] not in self.server.large_files:
                each["actions"] = {"upload": {"href": f"{self.server.endpoint}/lfs/{each['oid']}"}}
        return 200, {"transfer": "basic", "objects": objects}, {}

    def lfs_upload(self, oid):
        if hashlib.sha256(self.body).hexdigest() != oid:
            return 400, b"", {}
        self.server.large_files[oid] = self.body
        return 200, b"", {}

    def commit(self):
        header, *operations = map(json.loads, self.body.splitlines())
        if header["value"].get("parentCommit", self.server.head()) != self.server.head():
            return 412, {"error": "A commit has happened since."}, {}
        files = dict(self.server.files())
        for operation in operations:
            kind, value = operation["key"], operation["value"]
            if kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                files[value["path"]] = self.server.large_files[value["oid"]]
            elif files.pop(value["path"], None) is None:
                return 404, b"", _NO_ENTRY
        self.server.commits.append(files)
        url = f"{self.server.endpoint}/datasets/{REPOSITORY}/commit/{self.server.head()}"
        return 200, {"commitOid": self.server.head(), "commitUrl": url}, {}

    def resolve(self, path):
        content = self.server.files().get(path)
        if content is None:
            return 404, b"", _NO_ENTRY
        headers = {"ETag": f'"{_entry(path, content)["oid"]}"'}
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not asked:
            return 200, content, headers
        start, end = int(asked[1]), min(int(asked[2]) + 1, len(content))
        if start >= len(content):
            return 416, b"", {}
        return 206, content[start:end], headers | {"Content-Range": f"bytes {start}-{end - 1}/{len(content)}"}
