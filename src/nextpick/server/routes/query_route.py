"""A quicker way to read a query string into a model."""

from collections.abc import Callable, Coroutine
from typing import Any, get_origin, get_type_hints

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError


class QueryRoute(APIRoute):
    """A route whose GET endpoint takes the request and `asked`, a model of its query string.

    FastAPI would inspect each field's type anew for every request, in an eighth of a list's time.
    """

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        if self.methods != {"GET"}:
            return super().get_route_handler()
        model = get_type_hints(self.endpoint)["asked"]
        lists = {n for n, each in model.model_fields.items() if get_origin(each.annotation) is list}

        async def handle(request: Request) -> Response:
            query = request.query_params
            given = {name: query.getlist(name) if name in lists else query[name] for name in query}
            try:
                asked = model.model_validate(given)
            except ValidationError as error:
                mistakes = [{**each, "loc": ("query", *each["loc"])} for each in error.errors()]
                raise RequestValidationError(mistakes) from None
            return await self.endpoint(request, asked)

        return handle
