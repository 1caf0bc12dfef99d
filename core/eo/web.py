"""An HTTP client with timeouts and retries, whose error messages never hold an API key."""

import asyncio
import contextvars
import json
import math
import os
import random
import re
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import Any, Protocol, Self, TypeVar

import aiohttp
from yarl import URL

from ..common.errors import YieldSatError
from ..common.services import ADDRESSES, ATTEMPTS, OPEN_METEO_KEY, SETTINGS, TIMEOUT, Setting
from .connections import FAULTS, describe_fault, open_session
from .link import CONNECT_SHARE, RETRY_SECONDS, current_link
from .window import Transfer, Window

T = TypeVar("T")

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 120.0
# Pauses are this much longer for a service that is busy for a minute at a time.
BUSY_PAUSE_FACTOR = 8
# A host that has ignored or throttled this many requests in a row is not asked again.
LOST_REQUESTS = 3
PARSE_ERRORS = (ValueError, LookupError, TypeError, RuntimeError, OSError)


class ServiceError(YieldSatError):
    """A service did not deliver. `status` is its HTTP status, if it answered."""

    def __init__(self, text: str, status: int | None = None, pause: float | None = None) -> None:
        super().__init__(text)
        self.status, self.pause = status, pause

    @property
    def is_permanent(self) -> bool:
        return (
            self.status is not None and 400 <= self.status < 500 and self.status not in (408, 429)
        )

    @property
    def is_garbled(self) -> bool:
        """The answer arrived whole, but could not be read in any attempt."""
        return self.status == 200


class Signer(Protocol):
    async def sign(self, address: str) -> str: ...

    def revoke(self, signed: str) -> None: ...


@dataclass(frozen=True)
class Settings:
    """The user's settings at one moment, which travel with a task to a cluster's workers."""

    values: Mapping[Setting, str] = field(repr=False)

    @classmethod
    def current(cls) -> "Settings":
        settings = cls({setting: setting.value for setting in SETTINGS})
        for setting in ADDRESSES:
            if not re.match(r"https?://\S+$", settings[setting]):
                raise setting.refusal("an address that starts with https:// or http://")
        for setting in (TIMEOUT, ATTEMPTS):
            if not re.fullmatch(r"\d+(\.\d+)?", settings[setting]) or not float(settings[setting]):
                raise setting.refusal("a number above 0")
        return settings

    def __getitem__(self, setting: Setting) -> str:
        return self.values[setting]

    def address(self, setting: Setting, path: str = "") -> str:
        return self[setting].rstrip("/") + path


class Client:
    """One service, with at most `connections` requests under way.

    `busy_status` is how it says, without `Retry-After`, that it needs a long pause.
    """

    def __init__(
        self, name: str, settings: Settings, connections: int, *, busy_status: int | None = None
    ) -> None:
        self.name, self.settings, self._busy_status = name, settings, busy_status
        self._window, self._link = Window(connections), current_link()
        self.received = 0  # bytes, counted as they arrive
        self._quiet_until = 0.0
        self._lost: dict[str, list[ServiceError]] = defaultdict(list)  # by host
        self._sessions: dict[URL, aiohttp.ClientSession] = {}

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for session in self._sessions.values():
            await session.close()

    async def fetch(
        self,
        address: str,
        parse: Callable[[bytes], T],
        *,
        query: Iterable[tuple[str, str]] = (),
        body: object = None,
        span: range | None = None,
        signer: Signer | None = None,
    ) -> T:
        """GET, or POST `body`, and parse the answer in a thread. A parse error is retried too."""
        query, attempts = list(query), math.ceil(float(self.settings[ATTEMPTS]))
        attempt, renewed = 1, False
        lost = self._lost["".join(address.split("/")[:3])]
        async with self._window.slot(len(span or ())) as transfer:
            if not self._link.is_up and self.name in self._link.faults:
                raise ServiceError(self._link.faults[self.name])
            retries_end = time.monotonic() + RETRY_SECONDS
            while len(lost) < LOST_REQUESTS:
                await asyncio.sleep(self._quiet_until - time.monotonic())
                signed = await signer.sign(address) if signer else address
                try:
                    content = await self._request(signed, query, body, span, transfer)
                    lost.clear()
                    return await asyncio.to_thread(self._parsed, parse, content)
                except ServiceError as error:
                    if signer and error.status == 403 and not renewed:
                        signer.revoke(signed)
                        renewed = True
                        continue
                    pause = error.pause or FIRST_PAUSE * 2 ** (attempt - 1) * random.uniform(0.5, 1)
                    if error.status and error.status == self._busy_status and not error.pause:
                        pause = min(pause * BUSY_PAUSE_FACTOR, LONGEST_PAUSE)
                    if not self._link.is_up and time.monotonic() + pause > retries_end:
                        self._link.faults[self.name] = str(error)
                        raise
                    if error.is_permanent or attempt == attempts or pause > LONGEST_PAUSE:
                        if error.status in (None, 429, self._busy_status):
                            lost.append(error)
                        raise
                    if error.pause:
                        self._quiet_until = max(self._quiet_until, time.monotonic() + pause)
                await asyncio.sleep(pause)
                attempt, renewed = attempt + 1, False
        raise ServiceError(str(lost[-1]), lost[-1].status)

    async def _request(
        self,
        address: str,
        query: list[tuple[str, str]],
        body: object,
        span: range | None,
        transfer: Transfer,
    ) -> bytes:
        headers = {}
        if span is not None:
            headers = {"Range": f"bytes={span.start}-{span[-1]}", "Accept-Encoding": "identity"}
        seconds = float(self.settings[TIMEOUT])
        to_connect = seconds if self._link.is_up else seconds * CONNECT_SHARE
        timeout = aiohttp.ClientTimeout(connect=to_connect, sock_read=seconds)
        method = "GET" if body is None else "POST"
        try:
            url = URL(address, encoded=True)
            if (origin := url.origin()) not in self._sessions:
                self._sessions[origin] = open_session(origin)
            async with self._sessions[origin].request(
                method, url, params=query, json=body, headers=headers, timeout=timeout
            ) as response:
                self._link.is_up = True
                if response.status >= 400:
                    raise self._refusal(response, await response.read())
                if span is not None and response.status != 206:
                    raise ServiceError(f"{self.name} or a proxy ignores range requests.", 416)
                chunks = []
                async for chunk in response.content.iter_any():
                    chunks.append(chunk)
                    self.received += len(chunk)
                    self._window.receive(transfer, len(chunk))
                return b"".join(chunks)
        except FAULTS as fault:
            waited = to_connect if isinstance(fault, aiohttp.ConnectionTimeoutError) else seconds
            raise ServiceError(f"{self.name} {describe_fault(fault, waited)}.") from None

    def _parsed(self, parse: Callable[[bytes], T], content: bytes) -> T:
        try:
            return parse(content)
        except PARSE_ERRORS as error:
            text = f"{self.name} sent an answer that cannot be read: {self._quote(str(error))}"
            raise ServiceError(text, 200) from None

    def _refusal(self, response: aiohttp.ClientResponse, content: bytes) -> ServiceError:
        reason = content.decode(errors="replace")
        try:
            reason = str(json.loads(content)["reason"])
        except (ValueError, LookupError, TypeError):
            reason = re.sub(r"<[^>]*>", " ", reason)
        pause = _seconds(response.headers.get("Retry-After", ""))
        if response.status == 429 and reason.startswith("Minutely"):
            pause = pause or 60  # Open-Meteo names its limit in words only
        text = f"{self.name} answered {response.status}: {self._quote(reason or response.reason)}"
        return ServiceError(text, response.status, pause)

    def _quote(self, text: str | None) -> str:
        key = self.settings[OPEN_METEO_KEY]
        text = " ".join((text or "").split())
        return (text.replace(key, "***") if key else text)[:200].rstrip(".") + "."


def _seconds(retry_after: str) -> float | None:
    try:
        return float(retry_after)
    except ValueError:
        try:
            return parsedate_to_datetime(retry_after).timestamp() - time.time()
        except ValueError:
            return None


async def gather(work: Iterable[Awaitable[T]]) -> list[T]:
    """Like `asyncio.gather`, but the first failure cancels the other tasks."""
    tasks = [asyncio.ensure_future(awaitable) for awaitable in work]
    try:
        return await asyncio.gather(*tasks)
    except BaseException:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        raise


def run(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, also where a loop is running already, as in a notebook."""

    async def main() -> T:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(os.cpu_count()))
        return await work

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as thread:
            return thread.submit(contextvars.copy_context().run, asyncio.run, main()).result()
    return asyncio.run(main())
