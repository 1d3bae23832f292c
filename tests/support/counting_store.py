"""A read-only WebHDFS server for a local folder, which counts calls and may refuse some."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit


def _status(path, name=""):
    return {
        "pathSuffix": name,
        "type": "DIRECTORY" if path.is_dir() else "FILE",
        "length": path.stat().st_size,
        "blockSize": 2**27,
        "replication": 1,
        "owner": "user",
        "group": "users",
        "permission": "755",
        "accessTime": 0,
        "modificationTime": 0,
    }


def _exception(java_class, message):
    name = java_class.rpartition(".")[2]
    return {"RemoteException": {"exception": name, "javaClassName": java_class, "message": message}}


def _answer(operation, path):
    if not path.exists():
        return 404, _exception("java.io.FileNotFoundException", path.name)
    if operation == "GETFILESTATUS":
        return 200, {"FileStatus": _status(path)}
    if operation == "LISTSTATUS":
        inside = [_status(p, p.name) for p in path.iterdir()] if path.is_dir() else [_status(path)]
        return 200, {"FileStatuses": {"FileStatus": inside}}
    # Hadoop's releases ask for a file's blocks in two ways.
    blocks = {
        "fileLength": 0,
        "isUnderConstruction": False,
        "isLastBlockComplete": True,
        "locatedBlocks": [],
    }
    return 200, {"BlockLocations": {"BlockLocation": []}, "LocatedBlocks": blocks}


@contextmanager
def counting_store(folder, on_call):
    """Yield the URI of the folder. `on_call` gets the path of each call, before its answer.

    If `on_call` returns the name of a Java exception, the call is refused with that exception.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            url = urlsplit(self.path)
            path = unquote(url.path).removeprefix("/webhdfs/v1").strip("/")
            query = parse_qs(url.query)
            (operation,) = query["op"]
            java_class = on_call(path)
            if java_class:
                self.reply(403, json.dumps(_exception(java_class, "Access Denied")).encode())
            elif operation != "OPEN":
                code, answer = _answer(operation, folder / path)
                self.reply(code, json.dumps(answer).encode())
            elif "redirected" in query:
                (offset,) = query.get("offset", ["0"])
                self.reply(200, (folder / path).read_bytes()[int(offset) :])
            else:
                # The client expects to be sent on to the node that holds the bytes.
                port = self.server.server_port
                self.reply(307, b"", f"http://127.0.0.1:{port}{self.path}&redirected=true")

        def reply(self, code, body, location=None):
            self.send_response(code)
            if location:
                self.send_header("Location", location)
            # No content type, since the Hadoop of Spark 4 lacks the class that would parse it.
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 128

    with Server(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"webhdfs://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
