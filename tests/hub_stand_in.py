"""A loopback server that speaks as much of the Hub's HTTP API as the real client uses."""

import base64
import hashlib
import json
import re
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote, urlsplit

import yaml

TOKEN = "hf_Qz7marker" + "x" * 25


@dataclass
class Repo:
    private: bool
    commits: list = field(default_factory=lambda: [{".gitattributes": b""}])

    def sha(self, number=-1):
        number %= len(self.commits)
        return hashlib.sha1(repr((number, self.commits[number])).encode()).hexdigest()

    @property
    def files(self):
        return self.commits[-1]

    def at(self, revision):
        shas = [self.sha(number) for number in range(len(self.commits))]
        if revision == "main":
            return shas[-1], self.files
        return (revision, self.commits[shas.index(revision)]) if revision in shas else (None, None)


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repos, self.received, self.failing, self.role = {}, [], None, "write"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()


def blob_id(content):
    return hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def answer(self, status, body, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content_Length": len(content), **headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def handle_any(self):
        hub, path = self.server, unquote(urlsplit(self.path).path)
        size = int(self.headers.get("Content-Length", 0))
        if hub.failing and hub.failing in path:
            self.rfile.read(size // 2)
            self.answer(500, {"error": "Internal error"})
            self.rfile.read(size - size // 2)
            return None
        body = self.rfile.read(size)
        hub.received.append(path.encode() + body)
        is_user = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        if not is_user and (
            (self.command in ("POST", "PUT") and "paths-info" not in path) or "whoami" in path
        ):
            return self.answer(401, {"error": "Invalid credentials"})
        if path == "/api/whoami-v2":
            return self.answer(200, {"name": "me", "auth": {"accessToken": {"role": hub.role}}})
        if path == "/api/validate-yaml":
            yaml.safe_load(json.loads(body)["content"].split("---\n")[1])
            return self.answer(200, {"errors": [], "warnings": []})
        if path == "/api/repos/create":
            return self.create(json.loads(body))
        api = re.fullmatch(
            r"/api/(model|dataset)s/([^/]+/[^/]+)(?:/([\w-]+)(?:/([^/]+)/?(.*))?)?", path
        )
        file = re.fullmatch(r"/(?:(dataset)s/)?([^/]+/[^/]+)/(resolve)/([^/]+)/(.*)", path)
        if not (api or file):
            return self.answer(404, {"error": "No such route"})
        kind, name, action, revision, rest = (api or file).groups()
        repo = hub.repos.get((kind or "model", name))
        if repo is None or (repo.private and not is_user):
            return self.answer(404 if is_user else 401, {}, X_Error_Code="RepoNotFound")
        sha, files = repo.at(revision or "main")
        if sha is None:
            return self.answer(404, {}, X_Error_Code="RevisionNotFound")
        return self.act(action or "revision", repo, name, sha, files, rest, body)

    do_GET = do_HEAD = do_POST = do_PUT = handle_any

    def create(self, asked):
        kind, name = asked.get("type") or "model", f"{asked['organization']}/{asked['name']}"
        url = {"url": f"{self.server.url}/{'datasets/' * (kind == 'dataset')}{name}"}
        if (kind, name) in self.server.repos:
            return self.answer(409, url)
        self.server.repos[kind, name] = Repo(is_private(asked))
        return self.answer(200, url)

    def act(self, action, repo, name, sha, files, rest, body):
        entries = [
            {"type": "file", "path": path, "size": len(content), "oid": blob_id(content)}
            for path, content in files.items()
        ]
        if action == "revision":
            siblings = [{"rfilename": path} for path in files]
            return self.answer(
                200, {"id": name, "sha": sha, "private": repo.private, "siblings": siblings}
            )
        if action == "settings":
            repo.private = is_private(json.loads(body))
            return self.answer(200, {})
        if action == "preupload":
            known = {own["path"]: {"oid": own["oid"]} for own in entries}
            modes = [
                {"path": own["path"], "uploadMode": "regular", "shouldIgnore": False}
                | known.get(own["path"], {})
                for own in json.loads(body)["files"]
            ]
            return self.answer(200, {"files": modes})
        if action == "commit":
            return self.commit(repo, name, sha, body)
        entries += [
            {"type": "directory", "path": folder, "oid": sha}
            for folder in {path.rpartition("/")[0] for path in files} - {""}
        ]
        if action == "paths-info":
            return self.answer(
                200, [own for own in entries if own["path"] in unquote(body.decode())]
            )
        if action == "tree":
            below = [own for own in entries if own["path"].startswith(f"{rest}/".lstrip("/"))]
            if "recursive=true" not in self.path.lower():
                below = [own for own in below if own["path"].rpartition("/")[0] == rest]
            if below:
                return self.answer(200, below)
        elif action == "resolve" and rest in files:
            content, headers = (
                files[rest],
                {"X_Repo_Commit": sha, "ETag": f'"{blob_id(files[rest])}"'},
            )
            if part := re.fullmatch(r"bytes=(\d+)-(\d*)", self.headers.get("Range", "")):
                return self.answer(
                    206, content[int(part[1]) : int(part[2] or len(content)) + 1], **headers
                )
            return self.answer(200, content, **headers)
        return self.answer(404, {}, X_Error_Code="EntryNotFound", X_Repo_Commit=sha)

    def commit(self, repo, name, sha, body):
        files = dict(repo.files)
        for line in map(json.loads, body.splitlines()):
            value = line["value"]
            if line["key"] == "header" and value.get("parentCommit", sha) != sha:
                return self.answer(412, {"error": "A commit has happened since"})
            if line["key"] == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif line["key"] == "deletedFile":
                del files[value["path"]]
        repo.commits.append(files)
        url = f"{self.server.url}/{name}/commit/{repo.sha()}"
        return self.answer(200, {"commitUrl": url, "commitOid": repo.sha()})


def is_private(asked):
    return asked.get("visibility") == "private" or bool(asked.get("private"))
