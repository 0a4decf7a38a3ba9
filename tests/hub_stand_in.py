"""As much of the Hugging Face Hub, on a loopback port, as the real clients need to upload and download."""

import base64
import hashlib
import json
import re
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import unquote, urlsplit

USER, TOKEN = "ada", "hf_stand_in"


@contextmanager
def serving(handler):
    """A running server, with its address as `url`."""
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


@contextmanager
def serving_hub():
    """`repos` maps "models/USER/NAME" and "datasets/USER/NAME" to a `Repo`. While `full`, commits fail."""
    with serving(Hub) as server:
        server.repos, server.requests, server.full = {}, [], False
        yield server


@dataclass
class Repo:
    private: bool
    files: dict = field(default_factory=dict)
    title: str = "initial commit"  # of the last commit
    parent: "Repo | None" = None  # as it was before that commit
    refs: dict = field(default_factory=dict)  # a Repo for each beside main, by a name such as "refs/tags/v1"

    @property
    def sha(self):
        return hashlib.sha1(repr((self.files, self.title, self.parent)).encode()).hexdigest()

    @property
    def history(self):
        return [self, *(self.parent.history if self.parent else [])]

    def copy(self):
        return Repo(self.private, dict(self.files), self.title, self.parent)

    def commit(self, title, changes=()):
        """`changes` has each file's new content, or None to delete it."""
        self.parent, self.title = self.copy(), title
        for name, content in dict(changes).items():
            self.files[name] = content
            if content is None:
                del self.files[name]
        return self

    def squash(self, title="Super-squash branch 'main' using huggingface_hub"):
        self.parent, self.title = None, title


class Hub(BaseHTTPRequestHandler):
    def answer(self):
        path = urlsplit(self.path).path
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        signed_in = self.headers.get("Authorization") == f"Bearer {TOKEN}"
        self.server.requests.append(path)
        if self.command in ("POST", "PUT") and not signed_in:
            return self.send({"error": "Invalid credentials"}, 401)
        if path == "/api/validate-yaml":
            return self.send({})
        if path == "/api/whoami-v2":
            return self.send({"name": USER})
        if path == "/api/repos/create":
            return self.create(json.loads(body))
        route = re.fullmatch(r"(?:/api)?(?:/(models|datasets))?/([^/]+/[^/]+)/?([^/]*)/?([^/]*)/?(.*)", path)
        kind, repo_id, action, revision, name = (
            (unquote(each) for each in route.groups("")) if route else [""] * 5
        )
        repo = self.server.repos.get(f"{kind or 'models'}/{repo_id}")
        if repo is None or (repo.private and not signed_in):
            return self.send({"error": "Repository not found"}, 404, {"X-Error-Code": "RepoNotFound"})
        if self.command in ("POST", "PUT"):
            return self.write(repo, action, body)
        versions = {"": repo, "refs/heads/main": repo, **repo.refs}
        versions |= {ref.split("/")[-1]: each for ref, each in versions.items()}
        versions |= {old.sha: old for each in versions.values() for old in each.history}
        if revision not in versions:
            return self.send({"error": "No such revision"}, 404, {"X-Error-Code": "RevisionNotFound"})
        return self.read(versions[revision], repo_id, action, name)

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def create(self, request):
        kind, repo_id = request.get("type", "model"), f"{request['organization'] or USER}/{request['name']}"
        answer = {"url": f"{self.server.url}/{'datasets/' if kind == 'dataset' else ''}{repo_id}"}
        if f"{kind}s/{repo_id}" in self.server.repos:
            return self.send(answer | {"error": "You already created this repo"}, 409)
        self.server.repos[f"{kind}s/{repo_id}"] = Repo(asks_for_private(request))
        return self.send(answer)

    def write(self, repo, action, body):
        if action == "settings":
            repo.private = asks_for_private(json.loads(body))
            return self.send({})
        if action == "preupload":
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            return self.send({"files": [file | mode for file in json.loads(body)["files"]]})
        if self.server.full:
            return self.send({"error": "Storage limit reached"}, 413)
        for line in map(json.loads, body.splitlines()):
            if line["key"] == "header":
                repo.commit(line["value"]["summary"])
            elif line["key"] == "file":
                repo.files[line["value"]["path"]] = base64.b64decode(line["value"]["content"])
            elif line["key"] == "deletedFile":
                del repo.files[line["value"]["path"]]
        return self.send(
            {"commitOid": repo.sha, "commitUrl": f"{self.server.url}/{USER}/any/commit/{repo.sha}"}
        )

    def read(self, repo, repo_id, action, name):
        oids = {path: hashlib.sha1(content).hexdigest() for path, content in repo.files.items()}
        if action in ("", "revision"):
            siblings = [{"rfilename": path} for path in repo.files]
            return self.send({"id": repo_id, "sha": repo.sha, "private": repo.private, "siblings": siblings})
        if action == "commits":
            commit = {"authors": [], "date": "2024-01-01T00:00:00.000Z", "message": ""}
            return self.send([commit | {"id": each.sha, "title": each.title} for each in repo.history])
        if action == "refs":
            kinds = {"heads": "branches", "convert": "converts", "tags": "tags", "pr": "pullRequests"}
            refs = {kind: [] for kind in kinds.values()}
            for ref, each in {"refs/heads/main": repo, **repo.refs}.items():
                _, kind, short = ref.split("/")
                refs[kinds[kind]].append({"name": short, "ref": ref, "targetCommit": each.sha})
            return self.send(refs)
        if action == "tree":
            paths = [path for path in repo.files if path.startswith(name)]
            entries = [{"type": "file", "path": p, "size": len(repo.files[p]), "oid": oids[p]} for p in paths]
            folders = {path.partition("/")[0] for path in paths if "/" in path} - {name}
            return self.send(entries + [{"type": "directory", "path": p, "oid": repo.sha} for p in folders])
        if name not in repo.files:
            return self.send({}, 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": repo.sha})
        return self.send(repo.files[name], 200, {"ETag": f'"{oids[name]}"', "X-Repo-Commit": repo.sha})

    def send(self, content, status=200, headers=None):
        if not isinstance(content, bytes):
            content, headers = (
                json.dumps(content).encode(),
                {"Content-Type": "application/json", **(headers or {})},
            )
        self.send_response(status)
        for name, value in {"Content-Length": len(content), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    def log_message(self, *args):
        pass


def asks_for_private(request):
    # Clients say it in either way, by their version.
    return request.get("visibility") == "private" or request.get("private", False)
