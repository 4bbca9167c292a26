"""A shop's last month against a running server: shop_replay.py online_retail.csv.gz FOLDER [DAYS]

The data is Online Retail (Chen, Sain and Guo 2012). Two models are trained on the earlier months
and put in an A/B test. Each real order is then played as a visit to the home page, a product's
page and the cart. The clicks are simulated: a customer clicks on what they went on to order, and
now and then on something else. So the lists differ in their clicks, but not in what is bought.
"""

import json
import random
import shutil
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import Request, urlopen

import pandas as pd

CUT = "2011-11-09"
CLICKS_ON_WANTED, CLICKS_ON_OTHER = 0.8, 0.01


def nextpick(*words):
    print("\n$ nextpick", *words, flush=True)
    return subprocess.call([sys.executable, "-m", "nextpick", *words], cwd=folder)


@contextmanager
def serving(*options):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "nextpick", "serve", f"--port={port}", *options]
    with subprocess.Popen(command, cwd=folder) as server:
        try:
            while server.poll() is None:
                with suppress(OSError), urlopen(f"http://127.0.0.1:{port}/health"):
                    break
                time.sleep(0.2)
            yield f"http://127.0.0.1:{port}/v1/"
        finally:
            server.terminate()


def call(route, body=None):
    headers = {"Content-Type": "application/json"}
    with urlopen(Request(api + route, body and json.dumps(body).encode(), headers)) as answer:
        return json.load(answer)


def visit(customer, order):
    wanted, led_to = order["StockCode"].tolist(), {}
    pages = [
        call("recommend", {"user": customer, "placement": "home"}),
        call("recommend", {"user": customer, "placement": "cart", "basket": wanted[:3]}),
    ]
    with suppress(OSError):  # a product that is too new for the model has no list yet
        asked = {"user": customer, "placement": "product", "item": wanted[0]}
        pages.append(call(f"similar?{urlencode(asked)}"))
    for page in pages:
        for item in (row["item_id"] for row in page["items"]):
            if rng.random() < (CLICKS_ON_WANTED if item in wanted else CLICKS_ON_OTHER):
                led_to[item] = page["list_id"]
    events = [{"item_id": item, "event": "click"} for item in led_to]
    events += [
        {"item_id": item, "event": "purchase", "quantity": count, "value": count * price}
        for item, count, price in order[["StockCode", "Quantity", "UnitPrice"]].to_numpy()
    ]
    call("events", [e | {"user_id": customer, "list_id": led_to.get(e["item_id"])} for e in events])


if len(sys.argv) not in (3, 4):
    sys.exit(__doc__)
folder, days, rng = Path(sys.argv[2]), int(sys.argv[3]) if sys.argv[3:] else 31, random.Random(0)
folder.mkdir(parents=True)
shutil.copy(Path(__file__).with_name("placements.toml"), folder)

lines = pd.read_csv(sys.argv[1], dtype={"CustomerID": "Int64", "StockCode": str})
lines = lines[lines["StockCode"].str.match(r"\d{5}")]  # the others are postage and fees
earlier, month = lines[lines["InvoiceDate"] < CUT], lines[lines["InvoiceDate"] >= CUT]
month = month[(month["Quantity"] > 0) & month["CustomerID"].notna()]
month = month[pd.to_datetime(month["InvoiceDate"]) < pd.Timestamp(CUT) + pd.Timedelta(days=days)]
earlier.to_csv(folder / "orders.csv", index=False)

nextpick("train", "orders.csv", "--out", "shop.nextpick")
nextpick("train", "orders.csv", "--model", "popular", "--out", "best-sellers.nextpick")
with serving("shop.nextpick", "--variant", "best-sellers=best-sellers.nextpick:0.5") as api:
    for _, order in month.groupby("InvoiceNo", sort=False):
        visit(str(order["CustomerID"].iloc[0]), order)
nextpick("results", "shop.nextpick")

print("\nOne night the export is cut off.")
earlier[:2000].to_csv(folder / "orders.csv", index=False)
print("Exit status:", nextpick("retrain", "shop.nextpick"))

print("\nThe next night it is whole, and the month's events come from the server's store.")
earlier.to_csv(folder / "orders.csv", index=False)
print("Exit status:", nextpick("retrain", "shop.nextpick"))
