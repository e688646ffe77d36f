"""Public data sets, from the folder that ITEMSTREAM_DATA names. Tests skip without it."""

import csv
import gzip
import os
from pathlib import Path

import pytest


def path(relative):
    folder = os.environ.get("ITEMSTREAM_DATA")
    if not folder:
        pytest.skip("ITEMSTREAM_DATA does not name the folder of public data sets")
    return Path(folder) / relative


def fimi(name):
    with gzip.open(path(f"fimi/{name}.dat.gz"), "rt") as file:
        return [line.split() for line in file if line.strip()]


def online_retail(with_country=False):
    """Stock codes by invoice, in order of first appearance, without the cancellations."""
    baskets, countries = {}, {}
    with gzip.open(path("named/online-retail.csv.gz"), "rt", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            if not row["InvoiceNo"].startswith("C"):
                baskets.setdefault(row["InvoiceNo"], []).append(row["StockCode"])
                countries[row["InvoiceNo"]] = row["Country"]
    if with_country:
        return list(zip(countries.values(), baskets.values(), strict=True))
    return list(baskets.values())
