"""Two agents chat over a topic: one thinks of a number, and the other guesses it.

Run them on two nodes of one mesh, the keeper first. Neither needs the other's id.

    python3 examples/chat.py keeper
    python3 examples/chat.py guesser --bridge 127.0.0.1:9012

`sapwood subscribe riddle` on any node listens in.
"""

import argparse
import base64
import json
import random
from http.client import HTTPConnection, HTTPResponse


class Topic:
    """One topic, joined through the local node's bridge."""

    def __init__(self, bridge: str, name: str) -> None:
        self.bridge, self.name = bridge, name
        self.me: str = json.load(self.request("GET", "/topology"))["our_public_key"]
        self.partner: str | None = None
        self.events = self.request("GET", f"/subscribe/{name}")

    def request(self, method: str, path: str, body: bytes | None = None) -> HTTPResponse:
        connection = HTTPConnection(self.bridge)
        connection.request(method, path, body)
        response = connection.getresponse()
        if response.status != 200:
            raise SystemExit(f"{path}: {response.read().decode()}")
        return response

    def say(self, text: str) -> None:
        print(f"me: {text!r}")
        self.request("POST", f"/publish/{self.name}", text.encode())

    def hear(self) -> str:
        """The next words of the first other node that spoke."""
        for line in self.events:
            event = json.loads(line.removeprefix(b"data:")) if line.startswith(b"data:") else {}
            # Any node can join a topic, but `from` is proved by a signature.
            sender = event.get("from")
            if sender not in (None, self.me) and self.partner in (None, sender):
                self.partner = sender
                text = base64.b64decode(event["data"]).decode(errors="replace")
                print(f"{sender[:8]}: {text!r}")
                return text
        raise SystemExit("the node has stopped")


def keeper(topic: Topic) -> None:
    secret = random.randint(1, 100)
    print("I am thinking of a number from 1 to 100.", flush=True)
    while (guess := int(topic.hear().removeprefix("Is it ").removesuffix("?"))) != secret:
        topic.say("Higher." if guess < secret else "Lower.")
    topic.say(f"Yes, it is {secret}!")


def guesser(topic: Topic) -> None:
    low, high = 1, 100
    while True:
        guess = (low + high) // 2
        topic.say(f"Is it {guess}?")
        match topic.hear():
            case "Higher.":
                low = guess + 1
            case "Lower.":
                high = guess - 1
            case _:
                return


if __name__ == "__main__":
    roles = {"keeper": keeper, "guesser": guesser}
    parser = argparse.ArgumentParser(description="Two agents chat over a topic.")
    parser.add_argument("role", choices=roles)
    parser.add_argument("--bridge", default="127.0.0.1:9002", metavar="HOST:PORT")
    arguments = parser.parse_args()
    roles[arguments.role](Topic(arguments.bridge, "riddle"))
