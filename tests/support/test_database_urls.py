from contextlib import closing
from urllib.parse import quote

import psycopg
import pytest
import sqlalchemy
from cases import free_port

import nextpick
from nextpick.feedback.store import Store
from nextpick.live.changes import Event
from nextpick.support.database_urls import (
    parse_url,
    recordable,
    split_query,
    with_password,
    without_password,
)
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


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://db/shop?options=-csearch_path=shop -c role=reader&application_name=ann@home",
        "postgresql://db/shop?sslkey=/k/client.key&passfile=/k/pgpass&sslcrl=/k/crl&keepalives=1",
        "postgresql:///shop?host=monkey:5432&host=passport:5433&hostaddr=::1&require_auth=md5",
        "oracle+oracledb://ann@db?service_name=shop&wallet_location=/k",
        "mysql+pymysql://ann@/shop?unix_socket=/run/my.sock&ssl_key=/k/k.pem&auth_plugin=ed25519",
        "mssql+pyodbc://db/shop?driver=ODBC Driver 18&Authentication=ActiveDirectoryMsi",
        "mssql+pyodbc:///?odbc_connect=DRIVER={SQL Server};SERVER=tcp:db,1433;UID=ann@db",
        "snowflake://ann@org/shop?warehouse=w&role=r&private_key_file=/k/k.p8&schema=secrets",
        "cassandra://db?keyspace=shop",
        "sqlite:////shop.db?timeout=20",
    ],
)
def test_every_option_that_is_no_secret_is_recorded(url):
    recorded, query = split_query(with_password(recordable(f"{url}#orders"), "unused"))
    assert (parse_url(recorded), query) == (parse_url(url), "orders")


@pytest.mark.parametrize(
    "option",
    [
        *(f"{name}=Zq" for name in ["password", "PWD", "passwd", "sslpassword", "passcode"]),
        *(f"{name}=Zq" for name in ["oauth_client_secret", "scram_client_key", "access_token"]),
        *(f"{name}=Zq" for name in ["private_key", "apiKey", "credentials_base64", "sig", "jwt"]),
        "aws_secret_access_key=Zq&private_key_file_pwd=Xj",
        "options=-c app.jwt_secret=Zq\\ Xj",
        "odbc_connect=UID=ann;Password={Zq;Xj}};Vk=Wy};KeyStoreSecret=Zq Xj",
        "conninfo=host=db password=Zq",
        'connect_args={"Authorization": "Bearer Zq"}',
        "proxy=http://ann:Zq/Xj@proxy:80",
        "dsn=ann/Zq@db",
        "auth=Zq&api_keys=Xj",
        "sslkey=-----BEGIN PRIVATE KEY-----Zq",
    ],
)
def test_no_secret_is_recorded(option, monkeypatch):
    monkeypatch.chdir("/")  # the folder is recorded too, and its name might hold "Zq" by chance
    for place in "postgresql://ann@db/shop", "duckdb:///md:shop":
        recorded = recordable(f"{place}?schema=shop&{option}#orders")
        assert "schema=shop" in recorded
        assert_no_password(recorded)


def test_a_setting_stays_when_a_secret_beside_it_goes():
    def again(url, password):
        return parse_url(with_password(recordable(url), password))

    url = "postgresql://db/shop?options=-c app.token=Zq -c search_path=shop"
    assert again(url, None).query == {"options": "-c search_path=shop"}
    url = "mssql+pyodbc:///?odbc_connect=SERVER=db;PWD=Zq;DATABASE=shop"
    assert again(url, "a;}").query == {"odbc_connect": "SERVER=db;PWD={a;}}};DATABASE=shop"}
    assert "PWD" not in again(url, None).query["odbc_connect"]
    found = again("postgresql://db/shop?user=ann&password=Zq", "Xj")
    assert (found.query, found.password) == ({"user": "ann"}, "Xj")


@pytest.mark.parametrize("scheme", ["postgresql", "postgres"])
def test_retraining_reads_the_schema_that_training_read(cli, postgres, monkeypatch, scheme):
    monkeypatch.setattr("nextpick.reading.formats.sql.ROWS_AT_ONCE", 30)
    own = postgres.new_database()
    with psycopg.connect(own) as connection:
        connection.execute("create schema shop")
        for schema in "shop", "public":
            connection.execute(
                f"create table {schema}.orders as select n / 5 as user_id,"
                f" '{schema}' || n % 13 as item_id from generate_series(1, 200) n"
            )
    url = own.replace("postgresql", scheme) + "?options=-csearch_path=shop"
    with closing(Store(url)) as store:
        store.add_events([Event("ada", "shop1", None, None, 1.7e9)])
    cli("train", f"{url}#orders", "--feedback", url, "--model=popular", "--out=m.nextpick")
    cli("retrain", "m.nextpick", "--force")
    for rec in nextpick.load("m.nextpick"), nextpick.retrain("m.nextpick"):
        assert set(rec.data.items.ids) == {f"shop{n}" for n in range(13)}
        assert (rec.data.histories.counts.sum(), rec.knows("ada")) == (201, True)


def test_pgbouncer_leads_to_a_new_database(pgbouncer):
    for _ in range(2):
        with psycopg.connect(pgbouncer.new_database()) as connection:
            connection.execute("create table once (n int)")
            assert connection.execute("select inet_server_port()").fetchone() != (pgbouncer.port,)
