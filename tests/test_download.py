import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote

import pytest
from conftest import needs

from sedlib.cli import main
from sedlib.data import download

FILES = {"a dog/1.ogg": b"woof" * 1000, "b.txt": b"credits", "c.txt": b"more"}


@pytest.fixture
def server(tmp_path, monkeypatch):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = unquote(self.path[1:])
            server.asked.append(path)
            self.send_response(200)
            self.send_header("Content-Length", str(len(FILES[path])))
            self.end_headers()
            self.wfile.write(server.faults.get(path, FILES[path]))

    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.faults = [], {}
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    digests = {path: hashlib.sha256(content).hexdigest() for path, content in FILES.items()}
    monkeypatch.setattr(download, "registry", lambda _: digests)
    monkeypatch.setitem(download.ADDRESSES, "esc10", {"": f"http://127.0.0.1:{server.server_port}/"})
    monkeypatch.setenv("SEDLIB_DATA", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    yield server
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(("fault", "message"), [(b"cre", "again"), (b"CREDITS", "checksum")])
def test_a_failed_download_keeps_only_whole_files_and_resumes(server, tmp_path, fault, message):
    server.faults["b.txt"] = fault
    with pytest.raises(SystemExit, match=message):
        main(["fetch", "esc10"])
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["1.ogg"]
    assert not download.on_disk("esc10")
    server.faults.clear()
    main(["fetch", "esc10"])
    assert server.asked == ["a dog/1.ogg", "b.txt", "b.txt", "c.txt"]
    assert {path: (download.corpus_folder("esc10") / path).read_bytes() for path in FILES} == FILES


def test_a_damaged_file_is_fetched_again(server):
    path = download.fetch("esc10") / "b.txt"
    path.write_bytes(b"oops")
    download.fetch("esc10")
    assert path.read_bytes() == b"credits" and server.asked[3:] == ["b.txt"]


def test_with_no_network_the_error_says_what_to_do(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(SystemExit, match=r"Check the network.*sedlib fetch esc10.*synthetic"):
        main(["fetch", "esc10"])


def test_registries_and_addresses():
    assert {name: len(download.registry(name)) for name in download.ADDRESSES} == {
        "esc10": 401,
        "arctic": 2265,
        "finch": 136,
    }
    assert download.address("esc10", "002 - Rain/1.ogg").endswith("448/002%20-%20Rain/1.ogg")
    assert download.address("arctic", "wav/arctic_a0001.wav").endswith("/slt/arctic_a0001.wav")


@needs("esc10")
def test_the_corpus_on_disk_matches_the_registry():
    folder = download.corpus_folder("esc10")
    found = {
        path: hashlib.sha256((folder / path).read_bytes()).hexdigest() for path in download.registry("esc10")
    }
    assert found == download.registry("esc10")
