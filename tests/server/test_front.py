"""The server behind what stands in front of it: proxies, load balancers and browsers."""

import resource
import socket
import subprocess
from contextlib import ExitStack, suppress
from functools import partial
from http.client import HTTPConnection

import httpx
import pytest
from asking import eventually, post
from cases import free_port
from databases import installed

KEY, PUBLIC = "a-key-that-is-long-enough", "a-public-key-that-is-long-enough"
BEARER = {"Authorization": f"Bearer {KEY}"}


@pytest.fixture
def nginx(tmp_path):
    """Put a bare `proxy_pass` in front of an address, and return the proxy's."""
    program, port = installed("nginx", "/usr/sbin"), free_port()
    kinds = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"
    folders = "".join(f"{kind}_temp_path temp;" for kind in kinds)

    def listens():
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with ExitStack() as stack:

        def start(address):
            (tmp_path / "nginx.conf").write_text(
                "daemon off; master_process off; pid pid; events {}"
                f"http {{ access_log off; {folders} server {{ listen 127.0.0.1:{port};"
                f" location / {{ proxy_pass {address}; proxy_http_version 1.0; }} }} }}"
            )
            command = [program, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]
            stack.callback(stack.enter_context(subprocess.Popen(command)).kill)
            assert eventually(listens)
            return f"http://127.0.0.1:{port}"

        yield start


def test_without_a_key_it_says_so_and_refuses_what_nginx_passes_on(launch, nginx, capfd):
    address, _ = launch()
    proxy, path = nginx(address), "/v1/users?user=7"
    for method in "GET", "DELETE":
        refused = httpx.request(method, proxy + path, headers={"Host": "shop.example"})
        assert (refused.status_code, "proxy" in refused.text) == (403, True)
    assert httpx.get(f"{proxy}/health").is_success
    assert httpx.get(address + path).json()["history"]
    assert "no API key" in capfd.readouterr().err


def test_with_a_key_it_answers_through_nginx(launch, nginx, capfd):
    proxy = nginx(launch(NEXTPICK_API_KEY=KEY)[0])
    assert "no API key" not in capfd.readouterr().err
    assert httpx.get(f"{proxy}/v1/recommend/").status_code == 401
    assert len(httpx.get(f"{proxy}/v1/recommend/", headers=BEARER).json()["items"]) == 10


def test_without_a_key_any_sign_of_a_proxy_is_refused(connect):
    client = connect()
    for headers in (
        {"Forwarded": "for=127.0.0.1"},
        {"Via": "1.1 Caddy"},
        {"X-Forwarded-For": "127.0.0.1"},
        {"X-Forwarded-Proto": "https"},
        {"X-Real-IP": "127.0.0.1"},
        {"CF-Connecting-IP": "127.0.0.1"},
        {"Sec-Fetch-Site": "same-origin", "Referer": "https://shop.example/"},
    ):
        refused = client.get("/v1/recommend", headers=headers)
        assert (refused.status_code, "proxy" in refused.text) == (403, True), headers
    own_page = {"Sec-Fetch-Site": "same-origin", "Referer": "http://localhost:8000/"}
    assert client.get("/v1/recommend", headers=own_page).is_success


def test_a_trailing_slash_is_answered_without_a_redirect(connect):
    client = connect(key=KEY, public_key=PUBLIC)
    client.follow_redirects, client.headers["Authorization"] = False, f"Bearer {PUBLIC}"
    assert post(client, "events/", {"session": "s" * 16, "item_id": 1})["accepted"] == 1
    assert client.get("/v1/model/").status_code == 403
    assert client.get("/v1/model/", headers=BEARER).status_code == 200
    assert client.get("/v1/nothing/", headers=BEARER).status_code == 404


def test_a_page_may_send_the_headers_of_its_tracing(connect):
    wanted = "authorization,baggage,content-type,sentry-trace,traceparent"
    asking = {"Origin": "https://shop.example", "Access-Control-Request-Method": "POST"}
    answer = connect(key=KEY, public_key=PUBLIC).options(
        "/v1/events", headers=asking | {"Access-Control-Request-Headers": wanted}
    )
    assert (answer.status_code, answer.headers["Access-Control-Allow-Headers"]) == (200, wanted)


def test_openapi_says_how_to_send_the_key_and_where_it_is_needed(connect):
    client = connect(key=KEY)
    described = client.get("/openapi.json").json()
    bearer, header = described["components"]["securitySchemes"].values()
    assert (bearer["type"], bearer["scheme"], header["in"]) == ("http", "bearer", "header")
    assert client.get("/v1/model", headers={header["name"]: KEY}).is_success
    either = [{name: []} for name in described["components"]["securitySchemes"]]
    for path, methods in described["paths"].items():
        for method, operation in methods.items():
            needs_key = client.request(method, path).status_code == 401
            assert operation["security"] == (either if needs_key else [])
    assert {} in connect().get("/openapi.json").json()["paths"]["/v1/model"]["get"]["security"]


def test_an_idle_connection_outlasts_those_of_load_balancers(cli, model, monkeypatch):
    configs = []
    monkeypatch.setattr("nextpick.server.running._work", configs.append)
    monkeypatch.setenv("PROMETHEUS_MULTIPROC_DIR", "")  # so that what serve sets is undone
    cli("serve", model, "--port", free_port())
    assert configs[0].timeout_keep_alive > 600


@pytest.mark.parametrize("can_be_raised", [True, False])
def test_connections_leave_the_store_its_files(launch, can_be_raised):
    limits = 512, (2048 if can_be_raised else 512)
    address, _ = launch(before=partial(resource.setrlimit, resource.RLIMIT_NOFILE, limits))

    def write(connection):
        body, headers = '[{"user_id": 7, "item_id": 1}]', {"Content-Type": "application/json"}
        connection.request("POST", "/v1/events", body, headers)
        with connection.getresponse() as answer:
            return answer.status, answer.read()

    with ExitStack() as stack:
        busy, *idle = (HTTPConnection(address[len("http://") :], timeout=60) for _ in range(601))
        stack.callback(busy.close)
        for count, connection in enumerate(idle):
            stack.callback(connection.close)
            connection.connect()
            if count % 50 == 0:
                assert write(busy)[0] == 200
        assert write(idle[-1])[0] == write(busy)[0] == 200
        if can_be_raised:
            assert write(idle[0])[0] == 200
        else:
            assert idle[0].sock.recv(1) == b""
