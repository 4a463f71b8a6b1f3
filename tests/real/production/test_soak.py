"""kill -9 under load loses nothing that was acknowledged, and counts nothing twice."""

import itertools
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

KILLS = int(os.environ.get("KILLS", "4"))
CLIENTS = 4


def fact(number):
    return f"The parcel weighs {number + 2} kilograms."


def until_acknowledged(server, route, body):
    """Sends the same request again after each crash, as a client should."""
    while True:
        try:
            return server.api.post(route, json=body).raise_for_status().json()
        except httpx.TransportError:
            time.sleep(0.05)


def test_nothing_acknowledged_is_lost_or_counted_twice(serve, store):
    server = serve(*store)
    results, revoked, numbers, done = {}, set(), itertools.count(), threading.Event()

    def client():
        while not done.is_set():
            number = next(numbers)
            # Even turns bring their own receipt. Odd ones invent a claim.
            evidence = [] if number % 2 else [{"text": fact(number), "origin": "source", "source": "scales"}]
            turn = {"id": str(number), "scope": f"s{number}", "answer": fact(number), "evidence": evidence}
            results[number] = until_acknowledged(server, "/turns", turn)
            if number % 5 == 0:
                revoked.add(until_acknowledged(server, "/revocations", {"source": f"page {number}"})["source"])

    moments = random.Random(1)
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(client) for _ in range(CLIENTS)]
        try:
            for _ in range(KILLS):
                before = len(results)
                while len(results) == before and not any(client.done() for client in clients):
                    time.sleep(0.005)
                time.sleep(moments.uniform(0, 0.1))
                server.kill()
                server.start()
        finally:
            done.set()
        for client in clients:
            client.result()
    server.kill()
    server.start()

    decisions = server.decisions()
    print(f"{KILLS} kills, {len(results)} turns, {len(revoked)} revocations")
    assert Counter(row["turn"] for row in decisions) == Counter(map(str, results))
    assert [row["position"] for row in decisions] == list(range(1, len(results) + 1))
    assert all(row["inputs"]["signals"]["statements"] == 1 for row in decisions)
    assert {row["source"] for row in server.api.get("/revocations").json()["items"]} == revoked
    for number, result in results.items():
        assert server.api.get(f"/turns/{number}").json() == result
        if number % 2:
            again = server.check(answer=fact(number), evidence=[fact(number)]).json()["claims"][0]
            assert (again["status"], again["reason"]) == ("unpaid", "echo"), number
        else:
            again = server.check(answer=fact(number), scope=f"s{number}").json()["claims"][0]
            assert again["status"] == "paid", number
