"""Our end of `child/forkserver.py` (POSIX only)."""

import json
import os
import selectors
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from trtrepro.core.errors import Blocked
from trtrepro.core.manifest import Limits
from trtrepro.system.watch import POLL_SECONDS, Capture, Exit, Stopped, Watch

_CHUNK = 2**20
_CLOSING_SECONDS = 90


class ForkServer:
    def __init__(self, argv: Sequence[str], env: Mapping[str, str] | None) -> None:
        self._replies, reply_end = os.pipe()
        self._output, output_end = os.pipe()
        try:
            # In its own session Ctrl-C does not reach it, so it lives to clean up when its input closes.
            self._process = subprocess.Popen(
                [*argv, str(reply_end)],
                stdin=subprocess.PIPE,
                stdout=output_end,
                stderr=output_end,
                pass_fds=[reply_end],
                env=env,
                cwd="/",
                start_new_session=True,
            )
        except OSError as error:
            os.close(self._replies)
            os.close(self._output)
            raise Blocked(f"cannot start {argv[0]}: {error.strerror}") from error
        finally:
            os.close(reply_end)
            os.close(output_end)
        os.set_blocking(self._output, False)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._replies, selectors.EVENT_READ)
        self._selector.register(self._output, selectors.EVENT_READ)
        self._pending = b""
        self._ready = False
        self._child: int | None = None
        self.is_used = False  # its next request would go to a child that has served others

    @property
    def usable(self) -> bool:
        assert self._process.stdin
        return self._process.poll() is None and not self._process.stdin.closed

    def _read_output(self, output: Capture) -> None:
        with suppress(BlockingIOError):
            output.add(os.read(self._output, _CHUNK))

    def _poll(self, output: Capture) -> dict[str, Any] | None:
        """The next reply, if one comes within a moment."""
        ready = [] if b"\n" in self._pending else [key.fd for key, _ in self._selector.select(POLL_SECONDS)]
        if self._replies in ready:
            data = os.read(self._replies, _CHUNK)
            self._pending += data
            if not data:
                self._read_output(output)
                raise Blocked("the process that starts builds died; run again", log=output.text())
        self._read_output(output)
        if b"\n" not in self._pending:
            return None
        line, _, self._pending = self._pending.partition(b"\n")
        reply: dict[str, Any] = json.loads(line)
        return reply

    def _await(self, output: Capture) -> dict[str, Any]:
        watch = Watch(self._process.pid, Limits(seconds=120))
        while (reply := self._poll(output)) is None:
            if watch.check():
                self._process.kill()
                raise Blocked("the process that starts builds did not answer", log=output.text())
        return reply

    def stop(self) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            self._process.stdin.close()

    def _send(self, line: str) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):  # the missing reply reports it
            self._process.stdin.write(line.encode() + b"\n")
            self._process.stdin.flush()

    def renew(self) -> None:
        """Has a child that has served requests replaced, and does not wait for that."""
        if self.is_used:
            self._send("")
            self.is_used = False

    def run(self, request: Mapping[str, Any], limits: Limits) -> Exit:
        output = Capture()
        if not self._ready and not self._await(output)["prepares"]:  # a child that prepares may have spoken already
            output = Capture()
        self._ready, started = True, time.monotonic()
        self._send(json.dumps(request))
        self._child = pid = self._await(output)["pid"]
        watch = Watch(pid, limits)
        stopped: Stopped | None = None
        while (ending := self._poll(output)) is None:
            if stopped := watch.check():
                self.stop()
                ending = self._await(output)
                break
        self._child, self.is_used = None, ending.pop("stays", False) and not stopped
        seconds = time.monotonic() - started
        stopped = stopped or watch.ended_late(min(seconds, ending.get("cpu_seconds", 0)))
        return Exit(log=output.text(), stopped=stopped, seconds=seconds, **ending)

    def close(self) -> None:
        self.stop()
        try:
            self._process.wait(_CLOSING_SECONDS)
        finally:
            self._process.kill()
            if self._child is not None:  # the server may have been killed before it could do this
                with suppress(OSError):
                    os.killpg(self._child, signal.SIGKILL)
            self._selector.close()
            os.close(self._replies)
            os.close(self._output)
