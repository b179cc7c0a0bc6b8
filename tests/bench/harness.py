"""A running service, and ways to time things."""

import http.client
import json
import os
import socket
import statistics
import subprocess
import time
import urllib.parse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

PROGRAM = str(Path(__file__).parents[2] / "target/dist/mcpolicy")
ADMIN_TOKEN = "bootstrap-token-for-benchmarks-0123456789"


class Service:
    def __init__(self) -> None:
        started = time.perf_counter()
        variables = {"DATABASE_URL": os.environ["TEST_DATABASE_URL"], "MCPOLICY_BOOTSTRAP_TOKEN": ADMIN_TOKEN}
        self.env = os.environ | variables
        self.process = subprocess.Popen(
            [PROGRAM, "serve", "--listen", "127.0.0.1:0"],
            env=self.env,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
        )
        self.url = next(line.split()[-1] for line in self.process.stdout or [] if line.startswith("Listening"))
        self.headers = {"authorization": f"Bearer {ADMIN_TOKEN}"}
        self.send("GET", "/readyz")
        self.seconds_to_ready = time.perf_counter() - started

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def send(self, method: str, path: str, body: str | None = None) -> bytes:
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"))
        connection.request(method, path, body, self.headers)
        response = connection.getresponse()
        answer = response.read()
        connection.close()
        assert response.status < 400, f"{method} {path}: {response.status} {answer[:300]!r}"
        if response.getheader("set-cookie", "").startswith("mcpolicy="):
            self.headers["cookie"] = response.getheader("set-cookie", "").split(";")[0]
        return answer

    def api(self, method: str, path: str, body: object = None) -> Any:
        return json.loads(self.send(method, f"/api/v1{path}", None if body is None else json.dumps(body)) or "null")

    def form(self, path: str, fields: dict[str, str]) -> bytes:
        return self.send("POST", path, urllib.parse.urlencode(fields))

    def mebibytes(self) -> int:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.split("VmRSS:")[1].split()[0]) // 1024


def milliseconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return (time.perf_counter() - started) * 1000


def median(work: Callable[[], object], runs: int) -> float:
    return statistics.median(milliseconds(work) for _ in range(runs))


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def listening(command: list[str], port: int) -> Iterator[int]:
    """Runs another server, and gives its process id once it takes connections."""
    with subprocess.Popen(command) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.1)
            yield process.pid
        finally:
            process.terminate()
