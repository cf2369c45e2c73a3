"""proxy.py PORT UPSTREAM_PORT FOLDER: passes requests on to the test's S3 server, logs them, and spoils some.

FOLDER/rule.json is {"match": regex of "METHOD path", "fault": status, "cut", "drop" or "hold", "after": N, "times": N}.
A held request goes on once the rule is replaced, unless the new one drops. FOLDER/requests is the log.
"""

import http.client
import json
import re
import sys
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

PORT, UPSTREAM, FOLDER = int(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
matches = Counter()
lock = threading.Lock()


def rule_text():
    return (FOLDER / "rule.json").read_text("utf-8")


def fault_for(request, text):
    rule = json.loads(text)
    with lock, (FOLDER / "requests").open("a", encoding="utf-8") as log:
        fault = None
        if rule and re.search(rule["match"], request):
            matches[text] += 1
            if 0 < matches[text] - rule.get("after", 0) <= rule.get("times", 10**9):
                fault = rule["fault"]
        print(request + (f" !{fault}" if fault else ""), file=log)
    return fault


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle_any(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        text = rule_text()
        fault = fault_for(f"{self.command} {unquote(self.path)}", text)
        while fault == "hold" and rule_text() == text:
            time.sleep(0.02)
        if fault == "drop" or (fault == "hold" and '"drop"' in rule_text()):
            self.close_connection = True
            return None
        if isinstance(fault, int):
            return self.answer(fault, [("Content-Length", "0")], b"")
        upstream = http.client.HTTPConnection("127.0.0.1", UPSTREAM)
        upstream.request(self.command, self.path, body, dict(self.headers))
        response = upstream.getresponse()
        content = response.read()
        upstream.close()
        headers = [(k, v) for k, v in response.getheaders() if k.lower() != "transfer-encoding"]
        if not response.getheader("Content-Length"):
            headers.append(("Content-Length", str(len(content))))
        self.close_connection = fault == "cut"
        return self.answer(
            response.status, headers, content[: len(content) // 2] if fault == "cut" else content
        )

    def answer(self, status, headers, content):
        self.send_response_only(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = handle_any


ThreadingHTTPServer.request_queue_size = 128
server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
(FOLDER / "requests").touch()
server.serve_forever()
