"""The addresses that the page calls. Nothing in a request is ever used as a path."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Mount, Route

from acclimate.errors import InputError, check_choice
from acclimate.report.page import render
from acclimate.reviewing.session import Session
from acclimate.reviewing.sheet import Conflict

_SIDES = {"small": 192, "large": 900}
_SCREENS = ("label", "audit", "skipped")
_TYPES = {"js": "text/javascript", "css": "text/css"}
_CHANGE = {"row": int, "label": str | None, "was": str}


def application(session: Session, token: str) -> Starlette:
    static = {file.name: file for file in [*files(__package__).joinpath("static").iterdir()]}
    static["base.css"] = files("acclimate.report").joinpath("templates", "base.css")

    def page(template: str, **values: Any) -> Response:
        return HTMLResponse(render(template, session.learner.measured.summary, __package__, session=session, **values))

    def file(name: str) -> Response:
        if name not in static:
            return Response(status_code=404)
        return Response(static[name].read_bytes(), media_type=_TYPES[name.rpartition(".")[2]])

    def picture(size: str, number: int) -> Response:
        check_choice("size", size, _SIDES)
        if number >= len(session.items.ids) or not (content := session.items.picture(number, _SIDES[size])):
            return Response(status_code=404)
        return Response(content, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})

    def next_card(screen: str, after: int = -1) -> Any:
        check_choice("screen", screen, _SCREENS)
        return session.next_card(screen, after)

    def card(screen: str, row: int) -> Any:
        check_choice("screen", screen, _SCREENS)
        return session.card(row, screen)

    def tiles(body: Any) -> Any:
        _check(isinstance(body, list) and all(type(row) is int for row in body), "a list of rows")
        return session.tiles(body)

    def view(body: Any) -> Any:
        _check(isinstance(body, str), "a view's key")
        return session.view(body)

    def answer(body: Any) -> Any:
        changes: Any = body.get("changes") if isinstance(body, dict) else None
        _check(isinstance(changes, list) and len(changes) > 0 and all(map(_is_change, changes)), "a list of changes")
        return session.answer(changes, audit=bool(body.get("audit")), new_class=bool(body.get("new_class")))

    def write(body: Any) -> Any:
        session.learner.write()
        return session.state()

    def measure(body: Any) -> Any:
        session.learner.measure()
        return {}

    reads: dict[str, Callable[..., Any]] = {
        "/": lambda: page("review.html"),
        "/result": lambda: page("result.html", review_command=None),
        "/static/{name}": file,
        "/picture/{size}/{number:int}": picture,
        "/state": session.state,
        "/next/{screen}": next_card,
        "/next/{screen}/{after:int}": next_card,
        "/card/{screen}/{row:int}": card,
        "/views": session.views,
        "/neighbours/{row:int}": session.neighbours,
    }
    posts = {"/tiles": tiles, "/view": view, "/answers": answer, "/measure": measure, "/write": write}
    routes = [_route(path, work, "GET") for path, work in reads.items()]
    routes += [_route(path, work, "POST") for path, work in posts.items()]
    return Starlette(routes=[Mount(f"/{token}", routes=routes)])


def _route(path: str, work: Callable[..., Any], method: str) -> Route:
    """`work` takes the path's parts and any JSON `body`, and returns a response or plain values."""

    async def endpoint(request: Request) -> Response:
        try:
            body = {"body": await request.json()} if method == "POST" else {}
        except ValueError:
            return JSONResponse({"error": "The request is not JSON."}, 400)
        try:
            found = await run_in_threadpool(work, **request.path_params, **body)
        except InputError as error:
            return JSONResponse({"error": str(error)}, 409 if isinstance(error, Conflict) else 400)
        return found if isinstance(found, Response) else JSONResponse(found)

    return Route(path, endpoint, methods=[method])


def _is_change(change: Any) -> bool:
    return isinstance(change, dict) and all(isinstance(change.get(key, ...), kind) for key, kind in _CHANGE.items())


def _check(holds: bool, expected: str) -> None:
    if not holds:
        raise InputError(f"The request is not {expected}.")
