from urllib.parse import quote

import psycopg
import pytest
import sqlalchemy
from cases import free_port

from nextpick.feedback.store import Store
from nextpick.support.database_urls import parse_url, split_query, without_password
from nextpick.support.errors import NextpickError

PASSWORDS = ["Zq@Xj", "Zq#Xj", "9797#Xj", "Zq@Xj#Vk@Wy", "#Zq@", "9797/Zq#Xj?Vk", "Zq@Xj/Vk: #Wy"]
PIECES = ["Zq", "Xj", "Vk", "Wy", ":9797"]
QUERIES = ["orders", "shop.orders", "SELECT * from t where mail like '%@x.org' or tag = '#1'"]


def assert_no_password(text):
    assert not [piece for piece in PIECES if piece in text], text


@pytest.mark.parametrize("query", QUERIES)
@pytest.mark.parametrize("password", PASSWORDS)
def test_a_password_may_hold_any_sign_encoded_or_not(password, query):
    for written in password, quote(password, safe=""):
        for login, options in (f":{written}", ""), ("", f"?sslmode=require&password={written}"):
            address = f"postgresql://ann{login}@db:5432/shop{options}#{query}"
            text, found = split_query(address)
            url = parse_url(text)
            assert (url.username, url.host, url.port, url.database) == ("ann", "db", 5432, "shop")
            assert (url.password or url.query["password"], found) == (password, query)
            shown = f"postgresql://ann{login and ':***'}@db:5432/shop#{query}"
            assert without_password(address) == shown


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://db/shop",
        "postgresql:///shop?host=/run/postgresql",
        "postgresql+psycopg://ann@server:pw@[::1]:5432/shop?options=-c search_path=a",
        "postgresql://ann:pw@db/shop?application_name=ann@laptop",
        "mssql+pyodbc://ann:pw@dsn",
        "sqlite:////home/ann@corp/my shop.db",
    ],
)
def test_other_urls_mean_what_they_mean_to_sqlalchemy(url):
    assert split_query(f"{url}#orders") == (url, "orders")
    assert parse_url(url) == sqlalchemy.make_url(url)


@pytest.mark.parametrize("password", PASSWORDS)
def test_no_error_shows_a_password(cli, password):
    url = f"postgresql://ann:{password}@127.0.0.1:{free_port()}/shop"
    for command in (
        ["inspect", url],
        ["inspect", f"{url}#orders"],
        ["inspect", f"postgresql://ann:{password}@127.0.0.1:port/shop#orders"],
        ["inspect", "events.csv", f"{url}#items"],
        ["inspect", f"--itemz={url}#items"],
        ["recommend", url, "--user=1"],
        [url],
    ):
        assert_no_password(cli(*command, status=2).err)
    with pytest.raises(NextpickError, match=r"ann:\*\*\*@127") as refusal:
        Store(url)
    assert_no_password(str(refusal.value))


def test_such_a_password_logs_in_and_is_in_no_file(cli, postgres, tmp_path):
    own, password = postgres.new_database(), "Zq@Xj#Vk@Wy"
    with psycopg.connect(own) as connection:
        connection.execute(f"create role ann login superuser password '{password}'")
        connection.execute(
            "create table orders as select n / 5 as user_id, n % 13 as item_id "
            "from generate_series(1, 200) n"
        )
    url = own.replace("test@", f"ann:{password}@")
    for address in url, own.replace("test@", "ann@") + f"?password={password}":
        printed = cli("train", f"{address}#orders", "--model=popular", "--out=m.nextpick")
        assert_no_password(printed.err + cli("inspect", "m.nextpick").out)
        assert_no_password((tmp_path / "m.nextpick").read_text("latin-1").partition('"root"')[2])
    table = f"{url}#orders"
    printed = cli(
        "evaluate", table, "--model=popular", "--repeat", "--test", table, "--lists", table
    )
    assert_no_password(printed.out + printed.err)


def test_pgbouncer_leads_to_a_new_database(pgbouncer):
    for _ in range(2):
        with psycopg.connect(pgbouncer.new_database()) as connection:
            connection.execute("create table once (n int)")
            assert connection.execute("select inet_server_port()").fetchone() != (pgbouncer.port,)
