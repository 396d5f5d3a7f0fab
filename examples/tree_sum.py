"""Adds up one number from every node, along the mesh's own spanning tree.

Once the links are up, run it on every node, in any order:

    python3 examples/tree_sum.py 7

Each node waits for its children's subtotals, adds its own number, and passes the result to its
parent. The root sends the total back down. Nobody needs a list of the nodes.
"""

import argparse
import json
from http.client import HTTPConnection, HTTPResponse

# A queue of our own, so that other programs on these nodes keep their messages.
CHANNEL = "tree-sum"
PATIENCE_SECONDS = 120


class Bridge:
    """The local node."""

    def __init__(self, address: str) -> None:
        self.address = address

    def request(self, method: str, path: str, body: str = "", to: str = "") -> HTTPResponse:
        connection = HTTPConnection(self.address)
        headers = {"X-Destination-Peer-Id": to, "X-Channel": CHANNEL} if to else {}
        connection.request(method, path, body, headers)
        response = connection.getresponse()
        if response.status != 200:
            raise SystemExit(f"{path}: {response.read().decode() or 'nobody wrote in time'}")
        return response

    def send(self, peers: set[str], number: int) -> None:
        for peer in peers:
            self.request("POST", "/send", str(number), to=peer)

    def gather(self, peers: set[str]) -> int:
        """The sum of one number from each of these peers."""
        numbers: dict[str, int] = {}
        while numbers.keys() != peers:
            message = self.request("GET", f"/recv?channel={CHANNEL}&wait={PATIENCE_SECONDS}")
            if (sender := message.headers["X-From-Peer-Id"]) in peers:
                numbers[sender] = int(message.read())
        return sum(numbers.values())


def tree_sum(bridge: Bridge, number: int) -> int:
    topology = json.load(bridge.request("GET", "/topology"))
    me = topology["our_public_key"]
    parent_of = {node["public_key"]: node["parent"] for node in topology["tree"]}
    # The root is its own parent.
    parent = parent_of.pop(me)
    children = {node for node in parent_of if parent_of[node] == me}

    total = number + bridge.gather(children)
    if parent != me:
        bridge.send({parent}, total)
        total = bridge.gather({parent})
    bridge.send(children, total)
    return total


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Add up one number from every node.")
    parser.add_argument("number", type=int)
    parser.add_argument("--bridge", default="127.0.0.1:9002", metavar="HOST:PORT")
    arguments = parser.parse_args()
    print(tree_sum(Bridge(arguments.bridge), arguments.number))
