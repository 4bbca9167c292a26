"""A shop's year on a simulated clock, against a real server: year.py [DAYS] [DATABASE]

Each day has visitors, sign-ins, sales and refunds, and each night an export in local time and a
retraining. Some exports are broken, some processes are killed, and two A/B tests run. A ledger that
knows nothing of nextpick keeps each list's revenue. It ends with an error if anything is wrong.
"""

import json
import logging
import mmap
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

import httpx
import pandas as pd
import psutil

DAY, ZONE = 86_400, 9 * 3600
CUSTOMERS, ITEMS, VISITORS, SALES_IN_THE_STREET = 300, 120, 25, 150
FULL, PUBLIC = "full-key-of-the-year", "public-key-of-the-year"
FAULTS = "cut short", "rows twice", "bots", "a future date", "emptied", "new ids"


def follow_clock(file):
    """Put `time.time` ahead by the seconds in a file, and return a view of that number."""
    with Path(file).open("rb+") as opened:
        ahead, real = memoryview(mmap.mmap(opened.fileno(), 8)).cast("d"), time.time
    time.time = lambda: real() + ahead[0]
    return ahead


def clocked(file, *words):
    """Run a command on the simulated clock. Its threads look as often as its days are short."""
    follow_clock(file)
    from nextpick.cli import main
    from nextpick.server import housekeeping, reloading

    housekeeping.INTERVAL = reloading.INTERVAL = 0.1
    sys.exit(main(list(words)))


class Shop:
    def __init__(self, folder, days, database):
        self.folder, self.model, self.random = folder, folder / "shop.nextpick", random.Random(0)
        self.kept = min(30, days // 4)  # days, of the export and of the store
        self.database = database or f"{self.model}.feedback.db"
        (folder / "clock").write_bytes(bytes(8))
        (folder / "placements.toml").write_text("[home]\nk = 8\nrepeat = true\n")
        self.ahead, self.server, self.variant = follow_clock(folder / "clock"), None, []
        self.orders, self.sales, self.ledger = [], [], defaultdict(int)  # the ledger is in cents
        for ago in range(self.kept, 0, -1):
            self.sell_in_the_street(time.time() - ago * DAY)

    def command(self, *words):
        keys = {"NEXTPICK_API_KEY": FULL, "NEXTPICK_PUBLIC_KEY": PUBLIC, "TMPDIR": str(self.folder)}
        command = [sys.executable, __file__, "clocked", self.folder / "clock", *words]
        with (self.folder / "log").open("a") as log:
            command += ["--database", self.database]
            return subprocess.Popen(command, env=os.environ | keys, stderr=log)

    def start(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        kept = [f"--{what}-days={self.kept}" for what in ("log", "visitor", "event")]
        self.server = self.command("serve", self.model, f"--port={port}", *kept, *self.variant)
        self.http = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False)
        while self.server.poll() is None:
            with suppress(httpx.TransportError):
                return self.http.get("/health")
            time.sleep(0.1)
        sys.exit((self.folder / "log").read_text())

    def stop(self, how=signal.SIGTERM):
        if self.server and self.server.poll() is None:
            self.server.send_signal(how)
            self.server.wait()

    def post(self, route, body, key=FULL, address="127.0.0.1"):
        headers = {"x-api-key": key, "x-forwarded-for": address}
        return self.http.post(f"/v1/{route}", json=body, headers=headers).raise_for_status().json()

    def results(self):
        return self.http.get("/v1/results", headers={"x-api-key": FULL}).raise_for_status().json()

    def write_order(self, customer, item, quantity, at, order):
        local = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(at + ZONE + 90))
        self.orders.append((order, customer, item, quantity, local, at))

    def sell_in_the_street(self, at):
        """Sales that only the export knows of. Each customer keeps to one shelf."""
        for _ in range(SALES_IN_THE_STREET):
            customer = self.random.randrange(CUSTOMERS)
            item = (customer % 6 * 20 + int(self.random.expovariate(0.15))) % ITEMS
            when = at - self.random.random() * DAY
            self.write_order(f"c{customer}", f"i{item}", 1, when, f"o{len(self.orders)}")

    def visit(self, is_killed):
        chance, session = self.random.random, f"{self.random.getrandbits(128):032x}"
        address = ".".join(["198", "18", *map(str, self.random.choices(range(256), k=2))])
        browser, customer = (PUBLIC, address), None
        shown = self.post("recommend", {"placement": "home", "session": session}, *browser)
        day = time.strftime("%Y-%m-%d", time.gmtime(time.time()))
        item = self.random.choice(shown["items"])["item_id"]
        event = {"session": session, "item_id": item, "list_id": shown["list_id"]}
        self.post("events", [event | {"event": "view"}], *browser)
        cents, order = 2 * self.random.randrange(100, 5000), f"o{len(self.orders)}"
        sale = event | {"event": "purchase", "quantity": 2, "value": cents / 100, "id": order}
        buys = is_killed or chance() < 0.5
        if buys and chance() < 0.3:  # a page and a webhook both report it
            self.post("events", [sale])
        if chance() < 0.4:
            customer = f"c{self.random.randrange(CUSTOMERS)}"
            token = self.post("tokens", {"user": customer})["token"]
            self.post("users/merge", {"from": session}, token, address)
            sale["user_id"] = customer
        if not buys:
            return
        if chance() < 0.3:
            sale["time"] = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time.time() + ZONE))
        self.post("events", [sale])
        if is_killed:  # before the answer reached the shop, which sends the sale again
            time.sleep(1)  # in real time, a sale comes more than a second after its list
            self.stop(signal.SIGKILL)
            self.start()
            self.post("events", [sale])
        self.write_order(customer, item, 2, time.time(), order)
        self.ledger[day, shown["variant"]] += cents
        if chance() < 0.25:
            due = time.time() + self.random.uniform(0, self.kept / 4) * DAY
            self.sales.append((due, sale, (day, shown["variant"]), cents))

    def refund(self):
        due = [each for each in self.sales if each[0] <= time.time()]
        self.sales = [each for each in self.sales if each not in due]
        for _, sale, account, cents in due:
            units, today = self.random.choice([1, 2]), time.gmtime(time.time())
            named = {"event": "refund", "quantity": units, "time": time.strftime("%Y-%m-%d", today)}
            self.post("events", [sale | named | {"value": None}])
            self.write_order(
                sale.get("user_id"), sale["item_id"], -units, time.time(), f"r{sale['id']}"
            )
            self.ledger[account] -= cents * units // 2

    def export(self, fault=None):
        columns = ["order_id", "customer_id", "item_id", "quantity", "time", "at"]
        rows = pd.DataFrame(self.orders, columns=columns)
        rows = rows[rows.pop("at") > (time.time() // DAY + 0.5 - self.kept) * DAY]
        ahead = time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(time.time() + 200 * DAY))
        names = [f"bot{n}" for n in range(4000)]
        broken = {
            None: lambda: rows,
            "cut short": lambda: rows.sample(frac=0.78, random_state=0),
            "rows twice": lambda: pd.concat([rows, rows]),
            "bots": lambda: pd.concat(
                [rows, rows.iloc[[-1] * 4000].assign(customer_id=names, order_id=names)]
            ),
            "a future date": lambda: pd.concat([rows, rows[-1:].assign(time=ahead)]),
            "emptied": lambda: rows[:0],
            "new ids": lambda: rows.assign(item_id="sku-" + rows["item_id"]),
        }
        broken[fault]().to_csv(self.folder / "orders.csv", index=False)
        return self.folder / "orders.csv"

    def kill_a_retraining(self):
        retraining = self.command("retrain", self.model)
        while retraining.poll() is None and not any(self.folder.glob(".nextpick-*.part")):
            time.sleep(0.001)
        retraining.kill()
        retraining.wait()

    def sizes(self):
        """The bytes of the store and of the model, and the server's memory."""
        if "://" in self.database:
            import psycopg

            with psycopg.connect(self.database, autocommit=True) as connection:
                connection.execute("vacuum")  # as autovacuum does when days are days
                store = connection.execute(
                    "select pg_database_size(current_database())"
                ).fetchone()[0]
        else:
            store = Path(self.database).stat().st_size
        return store, self.model.stat().st_size, psutil.Process(self.server.pid).memory_info().rss


def play(shop, days):
    """Return what became of each kind of export, the revenue as told, the sizes and the tests."""
    import nextpick

    logging.getLogger("nextpick").setLevel(logging.ERROR)
    nextpick.train(shop.export(), "item-knn", out=shop.model)
    tests = {days // 8: "popular", days // 4: None, 3 * days // 8: "als", days // 2: None}
    faults = dict(zip(range(1, days, max(days // 24, 2)), FAULTS * days, strict=False))
    kills, nights, told, sizes, ended = range(3, days // 2, 60), Counter(), {}, [], {}
    shop.ahead[0] = -time.time() % DAY + DAY / 2  # noon, so that no visit spans two days
    shop.start()
    for day in range(days):
        if day in tests:
            shop.stop()
            shop.variant = (
                [f"--variant=b={shop.folder / str(tests[day])}:0.5"] if tests[day] else []
            )
            if tests[day]:
                nextpick.train(shop.export(), tests[day], out=shop.folder / tests[day])
            shop.start()
        for number in range(VISITORS):
            shop.visit(is_killed=day in kills and number == 9)
        shop.refund()
        shop.sell_in_the_street(time.time())
        fault, good = faults.get(day), nextpick.read(shop.export())
        if day in kills:
            shop.kill_a_retraining()
        shop.export(fault)
        try:
            new = nextpick.retrain(shop.model, database=shop.database)
            is_as_good = (
                new.recipe["sizes"] == good.origin["sizes"] and new.data.newest < time.time() + DAY
            )
            nights[fault, "accepted" if not fault else "harmless" if is_as_good else "HARMFUL"] += 1
        except nextpick.NextpickError as error:
            nights[fault, "refused" if fault else f"REFUSED: {error}"] += 1
        results = shop.results()
        oldest = time.strftime("%Y-%m-%d", time.gmtime(time.time() - (shop.kept - 1) * DAY))
        told |= {
            (e["day"], e["variant"]): e["revenue"] for e in results["days"] if e["day"] >= oldest
        }
        for row in (each for each in results["tests"] if each["ended"]):
            ended.setdefault((row["started"], row["measure"]), set()).add(json.dumps(row))
        sizes.append(shop.sizes())
        shop.ahead[0] += DAY - (time.time() - DAY / 2) % DAY
    return nights, told, pd.DataFrame(sizes, columns=["store", "model", "memory"]), ended


def main(days="365", database=None):
    days, folder = int(days), Path(tempfile.mkdtemp())
    shop = Shop(folder, days, database)
    try:
        nights, told, sizes, ended = play(shop, days)
        abandoned = [each for each in folder.glob(".nextpick-*") if each.stat().st_size]
    finally:
        shop.stop()
        shutil.rmtree(folder)
    for (fault, fate), count in nights.items():
        print(f"Exports, {fault or 'good'}: {count} {fate}")
    wrong = [
        key for key in {*told, *shop.ledger} if round(100 * told.get(key, 0)) != shop.ledger[key]
    ]
    print(
        f"Revenue {sum(told.values()):,.2f}; the ledger has {sum(shop.ledger.values()) / 100:,.2f}"
    )
    quarters = sizes.groupby(sizes.index * 4 // days + 1).max() / 1e6
    print("The most MB in each quarter", quarters.round(2), sep="\n")
    failures = {
        "an export had the wrong fate": any(not fate.islower() for _, fate in nights),
        f"revenue differs on {sorted(wrong)}": wrong,
        "something still grows": (quarters.loc[4] > 1.1 * quarters.loc[:3].max()).any(),
        "an ended test has changed, or is lost": [len(each) for each in ended.values()] != [1] * 6,
        "a killed retraining has left a file": abandoned,
    }
    sys.exit("; ".join(what for what, has_failed in failures.items() if has_failed) or None)


if __name__ == "__main__":
    clocked(*sys.argv[2:]) if sys.argv[1:2] == ["clocked"] else main(*sys.argv[1:])
