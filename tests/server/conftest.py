from contextlib import ExitStack

import pytest
from fastapi.testclient import TestClient

import nextpick
from nextpick.server.app import create_app


@pytest.fixture
def model(films, tmp_path):
    nextpick.train(films, "item-knn").save(tmp_path / "films.nextpick")
    return tmp_path / "films.nextpick"


@pytest.fixture
def connect(model):
    """Start the app in this process, as one more worker."""
    with ExitStack() as stack:

        def start(database=f"{model}.feedback.db", key=None, **more):
            app = create_app(model, database, key, **more)
            return stack.enter_context(TestClient(app, base_url="http://localhost:8000"))

        yield start
