"""A NATS server that stalls, or sends messages at the worst moment, harms neither the daemon nor a worker."""
import json
import socket
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from cluster import Worker
from harness import Daemon, Process, make_certificate, wait_until
from samples import SLIDER

CONSUMER = {"stream_name": "any", "name": "workers", "config": {"durable_name": "workers", "ack_policy": "explicit"}}


@contextmanager
def mock_nats(behave):
    """Calls `behave(connection)` for each client, and stalls if that returns anything. Lists the `clients`."""
    class Handler(BaseRequestHandler):
        def handle(self):
            server.clients.append(self.request)
            with suppress(OSError):
                self.kept_open = behave(self.request)
                if self.kept_open:
                    ended.wait()

    ended = threading.Event()
    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.clients, server.url = [], f"nats://127.0.0.1:{server.server_address[1]}"
        server.socket.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        threading.Thread(target=server.serve_forever, args=(0.005,)).start()
        try:
            yield server
        finally:
            ended.set()
            server.shutdown()


def greet(connection, **info):
    info |= {"version": "2.9.10", "proto": 1, "headers": True, "max_payload": 1 << 20}
    connection.sendall(f"INFO {json.dumps(info)}\r\n".encode())
    return connection


def requests(connection):
    """Accepts a client, and yields the subject of each request, and the start of a line that would answer it."""
    subscriptions = {}
    with greet(connection).makefile("rb") as lines:
        for verb, *words in (line.decode().split() or [""] for line in lines):
            if verb == "PING":
                connection.sendall(b"PONG\r\n")
            elif verb == "SUB":
                subscriptions[words[0].rstrip("*")] = words[-1]
            elif verb == "PUB" and len(words) == 3:
                lines.read(int(words[2]))
                number = next(number for inbox, number in subscriptions.items() if words[1].startswith(inbox))
                yield words[0], f"{words[1]} {number}"


def ping_without_reading(connection):
    """The client's answers fill its socket, and then it cannot write."""
    next(requests(connection), None)
    while True:
        connection.sendall(b"PING\r\n" * 10000)


def test_a_stall_at_any_stage_blocks_neither_retries_nor_stopping(own, tmp_path):
    """All run side by side, since each takes the time-out."""
    certificate, key = make_certificate(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    stalls = {"before_greeting": lambda connection: connection,
              "after_greeting": greet,
              "in_handshake": lambda connection: greet(connection, tls_required=True),
              "after_handshake": lambda connection: tls.wrap_socket(greet(connection, tls_required=True).dup(), True),
              "at_request": lambda connection: next(requests(connection), None),
              "not_reading": ping_without_reading}
    own.start("--nats", "nats://127.0.0.1:1")
    with ExitStack() as stack:
        stalled = []
        for name, stall in stalls.items():
            (folder := tmp_path / name).mkdir()
            peers = [stack.enter_context(mock_nats(stall)) for _ in range(2)]
            daemon = Daemon(folder).start("--nats", peers[0].url, "--workers", 1, SSL_CERT_FILE=str(certificate))
            worker = Worker(folder / "worker", peers[1].url, own.url, prefix=["env", f"SSL_CERT_FILE={certificate}"])
            stack.callback(daemon.kill), stack.callback(worker.kill)
            stalled += zip((daemon, worker), peers)
            assert daemon.result(daemon.submit({"type": "plan", "system": SLIDER, "steps": 5}))["status"] == "optimal"
        for process, peer in stalled:
            wait_until(lambda: len(peer.clients) > 1 and process.events("fault"))
            assert "timeout" in process.events("fault")[0]["message"].lower(), process.log
        with ThreadPoolExecutor(len(stalled)) as threads:
            list(threads.map(Process.stop, [process for process, _ in stalled]))


def test_messages_that_arrive_as_an_idle_worker_reconnects(own, tmp_path):
    """It does so after a few pulls have run out of time. Here they do at once, and the notices keep coming."""
    def notice(address):
        headers = "NATS/1.0 408 Request Timeout\r\n\r\n"
        return f"HMSG {address} {len(headers)} {len(headers)}\r\n{headers}\r\n".encode()

    def expire_pulls(connection):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
        for subject, address in requests(connection):
            info = json.dumps(CONSUMER)
            connection.sendall(notice(address) * 30 if ".MSG.NEXT." in subject else
                               f"MSG {address} {len(info)}\r\n{info}\r\n".encode())

    own.start("--nats", "nats://127.0.0.1:1")
    with mock_nats(expire_pulls) as peer:
        worker = Worker(tmp_path / "worker", peer.url, own.url, "--workers", 4)
        try:
            wait_until(lambda: len(peer.clients) > 300 or worker.process.poll() is not None)
        finally:
            worker.stop()
        assert not worker.events("fault")
