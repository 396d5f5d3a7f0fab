"""Uses the Calendar replica through Google's client. Arguments: the service's URL and a token."""

import sys
from collections.abc import Iterator

from google.oauth2.credentials import Credentials
from googleapiclient.discovery import Resource, build
from googleapiclient.errors import HttpError
from googleapiclient.http import BatchHttpRequest

url, token = sys.argv[1:]
service = build(
    "calendar",
    "v3",
    credentials=Credentials(token),
    client_options={"api_endpoint": url + "/"},
    static_discovery=True,
)
events = service.events()


def at(time: str) -> dict[str, str]:
    return {"dateTime": f"2018-07-02T{time}:00", "timeZone": "Europe/Berlin"}


def every(resource: Resource, **arguments: object) -> Iterator[dict]:
    request = resource.list(maxResults=2, **arguments)
    while request is not None:
        page = request.execute()
        yield from page["items"]
        request = resource.list_next(request, page)


calendar = service.calendars().insert(body={"summary": "Storm Watch"}).execute()["id"]
service.calendarList().patch(calendarId=calendar, body={"colorId": "3"}).execute()
listed = {entry["id"]: entry for entry in every(service.calendarList(), showHidden=True)}
assert len(listed) == 5 and listed[calendar]["colorId"] == "3", listed

grant = {"role": "reader", "scope": {"type": "user", "value": "otter@example.com"}}
rule = service.acl().insert(calendarId=calendar, body=grant).execute()["id"]
service.acl().delete(calendarId=calendar, ruleId=rule).execute()
assert [rule["role"] for rule in every(service.acl(), calendarId=calendar)] == ["owner"]

body = {"start": at("09:00"), "end": at("10:00"), "recurrence": ["RRULE:FREQ=DAILY;COUNT=4"]}
series = events.insert(calendarId=calendar, body=body).execute()["id"]
second = events.instances(calendarId=calendar, eventId=series).execute()["items"][1]
events.delete(calendarId=calendar, eventId=second["id"]).execute()
assert len(list(every(events, calendarId=calendar, singleEvents=True, orderBy="startTime"))) == 3

window = {"timeMin": "2018-07-02T00:00:00Z", "timeMax": "2018-07-04T00:00:00Z"}
free_busy = service.freebusy().query(body={**window, "items": [{"id": calendar}]}).execute()
busy = free_busy["calendars"][calendar]["busy"]
assert busy == [{"start": "2018-07-02T07:00:00Z", "end": "2018-07-02T08:00:00Z"}], busy

tea = events.quickAdd(calendarId="primary", text="Tea tomorrow at 3pm").execute()
assert tea["start"]["dateTime"] == "2018-06-18T15:00:00-07:00", tea
tea["location"] = "Café"
events.update(calendarId="primary", eventId=tea["id"], body=tea).execute()
events.move(calendarId="primary", eventId=tea["id"], destination=calendar).execute()

watch = {"id": "watch", "type": "web_hook", "address": "https://hooks.example.com/"}
service.channels().stop(body=service.settings().watch(body=watch).execute()).execute()
assert len(service.colors().get().execute()["event"]) == 11

replies = {}
batch = BatchHttpRequest(
    callback=lambda name, reply, error: replies.update({name: error or reply}),
    batch_uri=url + "/batch/calendar/v3",
)
long_name = "a name that is long enough for its header to be folded " * 2
imported = {"iCalUID": "gale@example.com", "start": at("11:00"), "end": at("12:00")}
batch.add(events.get(calendarId=calendar, eventId=tea["id"]), request_id="get")
batch.add(events.import_(calendarId=calendar, body=imported), request_id=long_name)
batch.add(events.delete(calendarId=calendar, eventId=series), request_id="delete")
batch.add(events.get(calendarId=calendar, eventId="nothing"), request_id="missing")
batch.execute()
assert replies["get"]["location"] == "Café", replies
assert replies[long_name]["iCalUID"] == "gale@example.com", replies
assert not replies["delete"], replies
assert isinstance(replies["missing"], HttpError) and replies["missing"].status_code == 404, replies
