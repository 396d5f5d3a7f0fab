"""Drives `slack_default` with Slack's Python client. Arguments: the service's URL, a token."""

import sys

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError
from slack_sdk.models.blocks import HeaderBlock

url, token = sys.argv[1:]
slack = WebClient(token=token, base_url=url + "/")

me = slack.auth_test()["user_id"]
users = {user["name"]: user["id"] for page in slack.users_list(limit=2) for user in page["members"]}
assert len(users) == 7 and users["agent"] == me
olive, basil = users["olive.otter"], users["basil.badger"]
assert slack.users_info(user=olive)["user"]["is_owner"]

channel = slack.conversations_create(name="rye", is_private=False)["channel"]["id"]
public = [it["id"] for page in slack.conversations_list(limit=2) for it in page["channels"]]
assert len(public) == 6 and channel in public
slack.conversations_invite(channel=channel, users=[olive, basil])
slack.conversations_kick(channel=channel, user=basil)
assert slack.conversations_members(channel=channel)["members"] == [me, olive]
slack.conversations_setTopic(channel=channel, topic="Dark & sour")
slack.conversations_rename(channel=channel, name="pumpernickel")
assert slack.conversations_info(channel=channel)["channel"]["topic"]["value"] == "Dark & sour"

posted = [slack.chat_postMessage(channel=channel, text=f"loaf {n}")["ts"] for n in range(5)]
slack.chat_delete(channel=channel, ts=posted.pop())
pages = slack.conversations_history(channel=channel, limit=3)
assert [it["ts"] for page in pages for it in page["messages"]] == posted[::-1]

root = posted[0]
reply = slack.chat_postMessage(channel=channel, thread_ts=root, text="crust")["ts"]
slack.chat_update(channel=channel, ts=reply, text="crumb", blocks=[HeaderBlock(text="Crumb")])
thread = slack.conversations_replies(channel=channel, ts=root)["messages"]
assert [it["text"] for it in thread] == ["loaf 0", "crumb"]
assert thread[1]["blocks"][0]["type"] == "header"
assert slack.search_messages(query="loaf in:pumpernickel")["messages"]["total"] == 4
assert slack.search_all(query="crumb")["files"]["total"] == 0

slack.reactions_add(channel=channel, timestamp=root, name="bread")
reactions = slack.reactions_get(channel=channel, timestamp=root)["message"]["reactions"]
assert reactions == [{"name": "bread", "count": 1, "users": [me]}]
slack.reactions_remove(channel=channel, timestamp=root, name="bread")

group = slack.conversations_open(users=[olive, basil])["channel"]["id"]
assert [it["id"] for it in slack.users_conversations(types=["mpim"])["channels"]] == [group]
slack.conversations_leave(channel=channel)
slack.conversations_archive(channel=channel)
try:
    slack.conversations_join(channel=channel)
except SlackApiError as error:
    assert error.response["error"] == "is_archived"
else:
    raise AssertionError("joined an archived channel")
slack.conversations_unarchive(channel=channel)
assert slack.conversations_join(channel=channel)["channel"]["is_member"]
