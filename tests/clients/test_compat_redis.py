"""Redis is linked to libjemalloc, and reads its statistics."""

import platform
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

MIB = 1 << 20
KEYS = 2000


class Redis:
    def __init__(self, clients, folder):
        self.clients, self.folder, self.home = clients, folder, clients.deps / "redis/usr"
        self.env = {"LD_LIBRARY_PATH": f"{self.home}/lib/{platform.machine()}-linux-gnu"}
        with socket.socket() as free:
            free.bind(("127.0.0.1", 0))
            self.port = free.getsockname()[1]

    def run(self, program, *arguments, memweir=False, check=True):
        command = [self.home / "bin" / program, *arguments]
        return self.clients.run(
            command, memweir=memweir, env=self.env, cwd=self.folder, check=check
        )

    def ask(self, *words, check=True):
        """Through a socket in the test's folder, which no other server can own."""
        return self.run("redis-cli", "-s", "socket", *words, check=check).stdout.strip()

    def info(self):
        return dict(line.split(":", 1) for line in self.ask("INFO").splitlines() if ":" in line)

    def session(self, action, *, memweir):
        """Runs `action` while a server is up."""
        options = ["--bind", "127.0.0.1", "--port", self.port, "--unixsocket", "socket"]
        options += ["--save", "", "--enable-debug-command", "local"]
        with ThreadPoolExecutor() as pool:
            server = pool.submit(self.run, "redis-server", *options, memweir=memweir)
            try:
                wait_until(lambda: server.done() or self.ask("PING", check=False) == "PONG")
                assert not server.done(), server.result().stdout
                result = action(self)
            finally:
                self.ask("SHUTDOWN", "NOSAVE", check=False)
                assert server.result().stderr == ""
        return result


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def load_and_save(redis):
    """Returns a digest of the data, which is also on disk."""
    redis.ask("DEBUG", "POPULATE", KEYS, "kept", 20000)
    report = redis.run(
        "redis-benchmark",
        *("-h", "127.0.0.1", "-p", redis.port, "-n", 20000, "-P", 8, "-r", 5000, "-d", 200),
        *("--dbnum", 1, "--csv", "-t", "set,get,incr,lpush,lpop,sadd,hset,zadd,mset"),
    )
    assert len(report.stdout.splitlines()) == 1 + 9

    info = redis.info()
    assert info["mem_allocator"].startswith("jemalloc")
    assert int(info["used_memory"]) > KEYS * 20000
    # Redis counts used_memory itself. It asks jemalloc for the other figure ten times a second.
    wait_until(lambda: abs(int(redis.info()["allocator_allocated"]) - used(redis)) < 8 * MIB)

    # The benchmark's keys are random. Another thread frees them.
    assert redis.ask("-n", 1, "FLUSHDB", "ASYNC") == "OK"
    assert redis.ask("MEMORY", "PURGE") == "OK"
    assert redis.ask("BGSAVE") == "Background saving started"
    wait_until(lambda: redis.info()["rdb_bgsave_in_progress"] == "0")
    assert redis.info()["rdb_last_bgsave_status"] == "ok"
    return digest(redis)


def used(redis):
    return int(redis.info()["used_memory"])


def digest(redis):
    assert redis.ask("DBSIZE") == str(KEYS)
    return redis.ask("DEBUG", "DIGEST")


def test_redis_keeps_and_saves_the_same_data_under_load(clients, tmp_path_factory):
    if not (clients.deps / "redis").exists():
        pytest.skip("the distribution's Redis could not be fetched")
    plain, tuned = (Redis(clients, tmp_path_factory.mktemp("redis")) for _ in range(2))
    expected = plain.session(load_and_save, memweir=False)

    assert tuned.session(load_and_save, memweir=True) == expected
    assert tuned.session(digest, memweir=True) == expected, "after a restart from the saved file"
