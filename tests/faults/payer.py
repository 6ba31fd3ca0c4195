"""Pays a cent again and again through the Python package, and prints each answer, until its input is closed."""

import dataclasses
import json
import select
import sys

import mitr

with mitr.Client(timeout=60) as client:
    while not select.select([sys.stdin], [], [], 0.05)[0]:
        answer = client.decide("pay", {"account": "load", "amount": 0.01}, session="load")
        print(json.dumps(dataclasses.asdict(answer)), flush=True)
