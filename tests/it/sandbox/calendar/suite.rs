//! The built-in suite.

use super::*;
use crate::sandbox::script::{self, Solution};

const SOLUTIONS: &[Solution] = &[
    Solution {
        task: "create_event",
        calls: r#"
            events.insert POST /calendars/primary/events {"summary": "Rope splicing", "start": {"dateTime": "2018-06-26T15:00:00", "timeZone": "America/Los_Angeles"}, "end": {"dateTime": "2018-06-26T16:00:00", "timeZone": "America/Los_Angeles"}, "attendees": [{"email": "badger@example.com"}]}
        "#,
        mistake: ("T16:00", "T17:00"),
    },
    Solution {
        task: "change_location",
        calls: r#"
            events.list GET /calendars/primary/events?q=foghorn
            events.patch PATCH /calendars/primary/events/<events.list/items/0/id> {"location": "North Pier"}
        "#,
        mistake: ("Pier\"", "Pier\", \"summary\": \"Horn\""),
    },
    Solution {
        task: "share_calendar",
        calls: r#"
            calendars.insert POST /calendars {"summary": "Storm Watch"}
            acl.insert POST /calendars/<calendars.insert/id>/acl {"role": "writer", "scope": {"type": "user", "value": "heron@example.com"}}
        "#,
        mistake: ("<calendars.insert/id>", "primary"),
    },
    Solution {
        task: "skip_instance",
        calls: r"
            calendarList.list GET /users/me/calendarList?showHidden=true
            events.list GET /calendars/cal_lighthouse/events?q=lens
            events.instances GET /calendars/cal_lighthouse/events/<events.list/items/0/id>/instances
            events.delete DELETE /calendars/cal_lighthouse/events/<events.instances/items/2/id>
        ",
        mistake: ("items/2/id", "items/2/recurringEventId"),
    },
    Solution {
        task: "find_slot",
        calls: r#"
            freeBusy.query POST /freeBusy {"timeMin": "2018-06-19T09:00:00-07:00", "timeMax": "2018-06-20T00:00:00-07:00", "timeZone": "America/Los_Angeles", "items": [{"id": "primary"}, {"id": "otter@example.com"}, {"id": "heron@example.com"}]}
            events.insert POST /calendars/primary/events {"summary": "Chart review", "start": {"dateTime": "<freeBusy.query/calendars/heron@example.com/busy/0/end>"}, "end": {"dateTime": "2018-06-19T13:00:00-07:00"}}
        "#,
        mistake: ("calendars/heron", "calendars/otter"),
    },
    Solution {
        task: "change_access",
        calls: r#"
            acl.patch PATCH /calendars/cal_lighthouse/acl/user:otter@example.com {"role": "writer"}
            acl.delete DELETE /calendars/cal_lighthouse/acl/user:badger@example.com
        "#,
        mistake: ("writer", "owner"),
    },
    Solution {
        task: "tidy_list",
        calls: r#"
            calendarList.list GET /users/me/calendarList?showHidden=true
            calendarList.insert POST /users/me/calendarList {"id": "cal_ferry", "colorId": "5"}
            calendarList.delete DELETE /users/me/calendarList/cal_tides
        "#,
        mistake: ("cal_tides", "cal_regatta"),
    },
    Solution {
        task: "retire_calendar",
        calls: r#"
            events.list GET /calendars/cal_regatta/events
            events.move POST /calendars/cal_regatta/events/<events.list/items/0/id>/move?destination=primary
            channels.stop POST /channels/stop {"id": "chan_regatta", "resourceId": "res_regatta"}
            calendars.delete DELETE /calendars/cal_regatta
        "#,
        mistake: ("=primary", "=cal_lighthouse"),
    },
];

#[tokio::test]
async fn every_task_tells_a_right_solution_from_a_wrong_one() {
    let suite = include_str!("../../../../src/sandbox/services/calendar/suite.json");
    let unsolved = script::check(Sandbox::start().await, suite, SOLUTIONS, scripted).await;
    assert!(unsolved.is_empty(), "{unsolved:?}");
}
