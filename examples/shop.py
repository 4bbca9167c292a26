"""A shop's jobs, from its raw order lines: shop.py online_retail.csv.gz FOLDER

The data is Online Retail (Chen, Sain and Guo 2012). shop_site.py then serves the model.
"""

import sys
from pathlib import Path

import nextpick

if len(sys.argv) != 3:
    sys.exit(__doc__)
orders, folder = sys.argv[1], Path(sys.argv[2])
folder.mkdir(parents=True, exist_ok=True)


def show(heading, rows):
    print(f"\n{heading}")
    for row in rows.itertuples():
        print(f"  {row.title:36} {row.reason}")


# Postage and fees are order lines like any other. Only the owner knows that they are no products.
FEES = ["POST", "DOT", "C2", "M", "D", "S", "B", "BANK CHARGES", "AMAZONFEE", "CRUK"]
data = nextpick.read(orders, keep=[f"item_id != {code}" for code in FEES])
print(data.report(full=False))

print("\nIs it better than the best-sellers? The last month is held out.")
evidence = nextpick.evaluate(data, "auto", split_at="2011-11-09")
print(evidence)
nextpick.write_report(evidence, folder / "evidence.html")

shop = nextpick.train(data)
nextpick.write_table(shop.recommend_all(k=10), folder / "lists.csv")

show("For a basket:", shop.recommend(k=5, liked="GREEN REGENCY TEACUP AND SAUCER"))
show("What customer 12347 may order again:", shop.recommend(12347, k=5, repeat=True))

shop.add_items([{"item_id": "90001", "title": "BLUE REGENCY TEACUP AND SAUCER"}])
offered = shop.recommend_all(k=10).query("item_id == '90001'")
print(f"\nA new teacup is in {len(offered)} customers' lists at once.")

shop.save(folder / "shop.nextpick")
