"""What the shop's backend asks of the server: shop_site.py [ADDRESS]

First run shop.py, and then: nextpick serve FOLDER/shop.nextpick
"""

import json
import sys
from urllib.request import Request, urlopen

address = sys.argv[1] if sys.argv[1:] else "http://127.0.0.1:8000"


def post(route, body):
    headers = {"Content-Type": "application/json"}
    with urlopen(Request(f"{address}/v1/{route}", json.dumps(body).encode(), headers)) as answer:
        return json.load(answer)


def show(heading, **asked):
    rows = post("recommend", {"k": 3, **asked})["items"]
    print(f"\n{heading}")
    for row in rows:
        print(f"  {row['title']:36} {row['reason']}")
    return rows


show("A first visit:", user="visitor-1")

post("events", [{"user_id": "visitor-1", "item_id": "22697", "event": "purchase", "id": "line-1"}])
best, *_ = show("After buying a green teacup:", user="visitor-1")

post("items", [{"item_id": best["item_id"], "hidden": True}])
show("Once the first of those is sold out:", user="visitor-1")
