"""bm25s on the titles, with stemming and its Numba backend: words_peer.py ITEMS QUERIES."""

import json
import statistics
import sys
import time

import bm25s
import pandas as pd
import Stemmer

items, queries = (pd.read_csv(path, dtype=str, keep_default_na=False) for path in sys.argv[1:])
texts = sorted(set(queries["query"]))
options = {"stopwords": "en", "stemmer": Stemmer.Stemmer("english"), "show_progress": False}
index = bm25s.BM25(backend="numba")
index.index(bm25s.tokenize(items["title"].tolist(), **options), show_progress=False)


def milliseconds(threads):
    started = time.perf_counter()
    asked = bm25s.tokenize(texts, return_ids=False, **options)
    index.retrieve(asked, k=10, n_threads=threads, show_progress=False)
    return 1000 * (time.perf_counter() - started)


fastest = min(statistics.median(milliseconds(threads) for _ in range(7)) for threads in (1, 2))
print(json.dumps({"ms": fastest}))
