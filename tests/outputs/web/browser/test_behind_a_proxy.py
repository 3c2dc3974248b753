import ssl
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

from playwright.sync_api import expect


@contextmanager
def https_proxy(site, certificate):
    """Serves the site under /radar/, and rewrites Host, as proxies do by default."""

    class Forward(BaseHTTPRequestHandler):
        def forward(self):
            if not self.path.startswith("/radar/"):
                return self.send_error(404)
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
            answer = site.http.request(
                self.command, self.path.removeprefix("/radar"), content=body, headers=headers
            )
            self.send_response_only(answer.status_code)
            for name in answer.headers.keys() - {"content-encoding", "content-length"}:
                self.send_header(name, answer.headers[name])
            with suppress(OSError):  # the page was closed
                self.end_headers()
                self.wfile.write(answer.content)
            return None

        do_GET = do_POST = forward

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    with ThreadingHTTPServer(("127.0.0.1", 0), Forward) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield SimpleNamespace(url=f"https://127.0.0.1:{server.server_port}/radar")
        finally:
            server.shutdown()


def test_logging_in_and_labelling_work_over_https_under_a_path(locked_site, visit, certificate):
    with https_proxy(locked_site, certificate) as proxy:
        login = {"username": "me", "password": locked_site.keys.token("operator")}
        page = visit(proxy, http_credentials=login, ignore_https_errors=True)
        expect(page.locator("#sensor-count")).to_have_text("4")
        page.get_by_role("button", name="2", exact=True).click()
        expect(page.locator(".receipt")).to_contain_text("Labelled 2 people in hall")
        page.close()
