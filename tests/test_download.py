"""The downloader says who is asking, as Wikimedia's User-Agent policy requires."""

import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from jbert_recipes import JbertError
from jbert_recipes.corpus.sources.download import download


class WantsAContact(BaseHTTPRequestHandler):
    def do_GET(self):
        agent = self.headers["User-Agent"]
        self.send_response(200 if "@" in agent else 403)
        self.end_headers()
        self.wfile.write(agent.encode())

    def log_message(self, *_):
        pass


def test_the_user_agent_has_a_version_and_the_users_contact(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("JBERT_CONTACT", raising=False)
    with HTTPServer(("127.0.0.1", 0), WantsAContact) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            urls = [f"http://127.0.0.1:{server.server_port}/agent.txt"]
            with pytest.raises(JbertError, match=r"403.*set JBERT_CONTACT"):
                download(urls)
            monkeypatch.setenv("JBERT_CONTACT", "me@example.org; User:山")
            agent = download(urls).read_text()
        finally:
            server.shutdown()
    form = r"jbert-recipes/\d\S+ \(me@example\.org; User:%E5%B1%B1\) Python-urllib/3\.\d+"
    assert re.fullmatch(form, agent)
