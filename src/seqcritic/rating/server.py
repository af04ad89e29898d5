"""The rating app. All of it is behind a rater's own link."""

import asyncio
import pathlib
import socket
import sqlite3
from contextlib import suppress
from importlib.resources import files
from typing import Annotated, Any

import uvicorn
from fastapi import FastAPI, HTTPException, Path, Request, Response
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field, StrictInt, ValidationError

from seqcritic.errors import InputError
from seqcritic.formats.study import ANSWERS, QUESTIONS, Study, open_study
from seqcritic.progress import say
from seqcritic.rating.session import RaterSession

MAX_REQUEST_BYTES = 1024
MAX_POSITION = 2**31
GATHER_SECONDS = 0.002
STATIC = {
    "": ("page.html", "text/html"),
    "app.js": ("app.js", "text/javascript"),
    "app.css": ("app.css", "text/css"),
}
HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",  # The address is the rater's key.
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class Turn(BaseModel):
    position: StrictInt = Field(ge=0, lt=MAX_POSITION)
    answers: list[StrictInt] = []


class Committer:
    """Changes that arrive together share one commit, and so one wait for the disk."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.connection = connection
        self._pending: asyncio.Task[None] | None = None

    async def durable(self) -> None:
        if self.connection.in_transaction or self._pending:
            self._pending = self._pending or asyncio.create_task(self._commit())
            await asyncio.shield(self._pending)

    def abandon(self) -> None:
        """After an error, SQLite may have undone changes that others are waiting on."""
        self.connection.rollback()
        self._pending = None

    async def _commit(self) -> None:
        await asyncio.sleep(GATHER_SECONDS)
        if self._pending is not asyncio.current_task():
            raise sqlite3.OperationalError("rolled back after an earlier error")
        self._pending = None
        try:
            self.connection.commit()
        except sqlite3.Error:
            self.abandon()
            raise


def make_app(study: Study) -> FastAPI:
    """Handlers are coroutines, so they take turns on one connection and need no lock."""
    app, committer = FastAPI(openapi_url=None), Committer(study.connection)
    raters = dict(study.all("SELECT token, id FROM raters"))

    def session(token: str) -> RaterSession:
        if token not in raters:
            raise HTTPException(404, "This link is not part of the study. Ask for yours again.")
        return RaterSession(study, raters[token])

    async def state(rater: RaterSession, status: int = 200) -> Response:
        found = rater.state()
        await committer.durable()  # Nothing is shown as done before it is on the disk.
        return JSONResponse(found, status, HEADERS)

    @app.exception_handler(sqlite3.Error)
    async def not_saved(request: Request, error: sqlite3.Error) -> Response:
        committer.abandon()
        say(f"error: an answer was not saved ({error}). The rater was asked to try again.")
        return JSONResponse({"detail": "The server could not save this."}, 503, HEADERS)

    @app.get("/{token}/state")
    async def current(token: str) -> Response:
        return await state(session(token))

    @app.post("/{token}/answer")
    async def answer(token: str, request: Request) -> Response:
        rater, turn = session(token), await _turn(request)
        legal = set(turn.answers) <= set(ANSWERS[study.kind])
        if not legal or len(turn.answers) != len(QUESTIONS[study.kind]):
            raise HTTPException(422, "These are not answers to this study's questions.")
        return await state(rater, 200 if rater.answer(turn.position, turn.answers) else 409)

    @app.post("/{token}/undo")
    async def undo(token: str, request: Request) -> Response:
        rater = session(token)
        rater.undo((await _turn(request)).position)
        return await state(rater)

    @app.get("/{token}/photo/{position}")
    async def photo(token: str, position: Annotated[int, Path(ge=0, lt=MAX_POSITION)]) -> Response:
        if (jpeg := session(token).photo(position)) is None:
            raise HTTPException(404)
        return Response(
            jpeg, 200, HEADERS | {"Cache-Control": "private, max-age=3600"}, "image/jpeg"
        )

    @app.get("/{token}/")
    @app.get("/{token}/{name}")
    async def page(token: str, name: str = "") -> Response:
        session(token)
        if name not in STATIC:
            raise HTTPException(404)
        file, kind = STATIC[name]
        return Response(
            files(__package__).joinpath("static", file).read_bytes(), 200, HEADERS, kind
        )

    return app


async def _turn(request: Request) -> Any:
    body = b""
    async for chunk in request.stream():
        if len(body := body + chunk) > MAX_REQUEST_BYTES:
            raise HTTPException(413, f"A request may hold {MAX_REQUEST_BYTES} bytes.")
    try:
        return Turn.model_validate_json(body)
    except ValidationError:
        raise HTTPException(422, "Expected a position and its answers.") from None


def serve(study: pathlib.Path, host: str, port: int) -> None:
    with open_study(study) as opened:
        try:
            family = socket.AF_INET6 if ":" in host else socket.AF_INET
            listener = socket.create_server((host, port), family=family)
        except (OSError, OverflowError) as error:
            raise InputError(
                f"Cannot listen on {host}:{port} ({error}). Try another --port."
            ) from None
        # Accepted connections inherit this. Without it, each small reply waits 40 ms.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        shown = f"[{host}]" if ":" in host else host
        if host in ("0.0.0.0", "::"):
            shown = socket.gethostname()
        for name, token in opened.all("SELECT name, token FROM raters ORDER BY id"):
            print(f"{name}\thttp://{shown}:{listener.getsockname()[1]}/{token}/", flush=True)
        say("Send each rater their own link. Ctrl-C stops the server, and keeps every answer.")
        # No access log: it would hold the links.
        config = uvicorn.Config(make_app(opened), log_level="warning", access_log=False)
        with listener, suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
