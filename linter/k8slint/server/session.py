"""Decides when to check, and sends the results to the editor."""

import asyncio
import math
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from lsprotocol import types as lsp
from pygls.lsp.server import LanguageServer

from k8slint.core.grouping import grouped
from k8slint.reports.terminal import printable
from k8slint.server.checks import Check, Checker
from k8slint.server.garbage import GarbageCollector
from k8slint.server.messages import Messages
from k8slint.server.texts import Buffer
from k8slint.server.worker import Worker

T = TypeVar("T")

# Typing has paused if there is no edit for this long.
_PAUSE_SECONDS = 0.2
_SECONDS_BEFORE_PROGRESS = 1
# The server looks for changes on disk once a second, or less often if it has more paths than this.
_PATHS_PER_SECOND = 5000


class Session:
    def __init__(self, editor: LanguageServer, checker: Checker, worker: Worker) -> None:
        self._editor = editor
        self._checker = checker
        self._worker = worker
        # The keys are real paths. In `_edited`, the most recently edited file is last.
        self._buffers: dict[str, Buffer] = {}
        self._edited: dict[str, None] = {}
        self._changed_at = -math.inf
        self._check: Check | None = None
        self._is_current = asyncio.Event()
        # The first task checks and then watches the disk. The others answer requests.
        self._checking: asyncio.Task[None] | None = None
        self._answering: set[asyncio.Task[Any]] = set()
        self._published: dict[str, object] = {}
        self._messages = Messages()
        self._garbage = GarbageCollector()

    def update(self, path: str, buffer: Buffer | None) -> None:
        """Record that a file was opened or edited, or that it was closed if `buffer` is None."""
        path = self._checker.real(path)
        old = self._buffers.pop(path, None)
        if buffer:
            self._buffers[path] = buffer
        if old and buffer:
            is_same = old.text == buffer.text
        else:
            is_same = all(self._checker.is_saved(path, one.text) for one in (old, buffer) if one)
        if not is_same:
            self._edited.pop(path, None)
            self._edited[path] = None
            self.recheck()
        elif self._check and self._is_current.is_set():
            self._publish(self._check)

    def recheck(self) -> None:
        """Cancel the work that is now out of date, and check again."""
        now = time.monotonic()
        is_typing = now - self._changed_at < _PAUSE_SECONDS
        self._changed_at = now
        self._is_current.clear()
        for task in (self._checking, *self._answering):
            if task:
                task.cancel()
        self._checking = asyncio.ensure_future(self._check_and_watch(is_typing))

    async def answer(self, question: Callable[[Check, str], T], path: str) -> T:
        """Ask a question about a file, once the latest text has been checked."""
        while not (self._is_current.is_set() and self._check):
            await self._is_current.wait()
        job = partial(question, self._check, self._checker.real(path))
        task = asyncio.ensure_future(self._worker.run(job))
        self._answering.add(task)
        task.add_done_callback(self._answering.discard)
        return await task

    async def _pause(self) -> None:
        await asyncio.sleep(self._changed_at + _PAUSE_SECONDS - time.monotonic())

    async def _check_and_watch(self, is_typing: bool) -> None:
        """A single edit is checked at once, but no result is shown before typing has paused."""
        if is_typing:
            await self._pause()
        progress = asyncio.ensure_future(self._show_progress())
        job = partial(self._checker.check, dict(self._buffers), list(reversed(self._edited)))
        try:
            self._check = check = await self._worker.run(job)
            await self._pause()
            self._publish(check)
            self._tell(check)
            self._is_current.set()
        finally:
            progress.cancel()
            self._worker.later(self._garbage.collect)
        while True:
            await asyncio.sleep(max(1, check.workspace.watched_count / _PATHS_PER_SECOND))
            if await self._worker.run(check.workspace.has_changed):
                return self.recheck()

    async def _show_progress(self) -> None:
        """Show that a slow check is running, until this task is cancelled."""
        editor = self._editor
        window = editor.client_capabilities.window
        if not (window and window.work_done_progress):
            return
        await asyncio.sleep(_SECONDS_BEFORE_PROGRESS)
        token = str(uuid.uuid4())
        await editor.window_work_done_progress_create_async(lsp.WorkDoneProgressCreateParams(token))
        editor.progress(lsp.ProgressParams(token, lsp.WorkDoneProgressBegin("k8slint is checking")))
        try:
            await asyncio.Future()
        finally:
            with suppress(OSError, ValueError):  # The editor has closed the connection.
                editor.progress(lsp.ProgressParams(token, lsp.WorkDoneProgressEnd()))

    def _publish(self, check: Check) -> None:
        """Send the diagnostics of each file, unless the editor already has them."""
        check.texts.buffers = dict(self._buffers)
        by_path = grouped(check.shown, lambda shown: shown.path)
        current = {}
        for path in {*self._buffers, *by_path}:
            diagnostics = [shown.diagnostic for shown in by_path.get(path, ())]
            uri = check.texts.uri(path)
            current[uri] = lsp.PublishDiagnosticsParams(uri, diagnostics, check.texts.version(path))
        for uri in sorted(self._published.keys() - current.keys()):
            self._editor.text_document_publish_diagnostics(lsp.PublishDiagnosticsParams(uri, []))
        for uri, message in sorted(current.items()):
            if message != self._published.get(uri):
                self._editor.text_document_publish_diagnostics(message)
        self._published = dict(current)

    def _tell(self, check: Check) -> None:
        for line in self._messages.to_show(check):
            message = lsp.ShowMessageParams(lsp.MessageType.Warning, f"k8slint: {printable(line)}")
            self._editor.window_show_message(message)
        for line in self._messages.to_log(check):
            entry = lsp.LogMessageParams(lsp.MessageType.Info, printable(line))
            self._editor.window_log_message(entry)
