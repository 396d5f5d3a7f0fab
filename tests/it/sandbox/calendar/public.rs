//! The published Calendar tasks.

use super::*;
use crate::sandbox::replica::public_suite;
use crate::sandbox::script::{self, Solution};

const SOLUTIONS: &[Solution] = &[
    Solution {
        task: "test_14",
        calls: r#"
            calendarList.list GET /users/me/calendarList?showHidden=true
            acl.insert POST /calendars/cal_clockwork_tinkerers_guild/acl {"role": "writer", "scope": {"type": "user", "value": "aiko@test.com"}}
            events.insert POST /calendars/cal_clockwork_tinkerers_guild/events {"summary": "Gear & Ember Workshop", "start": {"dateTime": "2018-06-22T18:00:00", "timeZone": "America/Los_Angeles"}, "end": {"dateTime": "2018-06-22T19:00:00", "timeZone": "America/Los_Angeles"}, "recurrence": ["RRULE:FREQ=WEEKLY;COUNT=8"]}
            events.instances GET /calendars/cal_clockwork_tinkerers_guild/events/<events.insert/id>/instances
            events.patch PATCH /calendars/cal_clockwork_tinkerers_guild/events/<events.instances/items/1/id> {"description": "forge maintenance", "start": {"dateTime": "2018-06-29T19:00:00", "timeZone": "America/Los_Angeles"}, "end": {"dateTime": "2018-06-29T20:00:00", "timeZone": "America/Los_Angeles"}}
            events.delete DELETE /calendars/cal_clockwork_tinkerers_guild/events/<events.instances/items/2/id>
            events.insert POST /calendars/cal_clockwork_tinkerers_guild/events {"summary": "Brass Beetle Showcase", "start": {"dateTime": "2018-07-07T12:00:00", "timeZone": "America/Los_Angeles"}, "end": {"dateTime": "2018-07-07T13:00:00", "timeZone": "America/Los_Angeles"}}
            events.list GET /calendars/cal_clockwork_tinkerers_guild/events
        "#,
        mistake: ("06-29T20:00", "06-29T21:00"),
    },
    Solution {
        task: "test_22",
        calls: r#"
            events.quickAdd POST /calendars/primary/events/quickAdd?text=Fogloom Archive Lantern Check on June 26, 2018 at 8:00pm for 45 minutes
            events.get GET /calendars/primary/events/<events.quickAdd/id>
            settings.watch POST /users/me/settings/watch {"id": "a", "type": "web_hook", "address": "https://hooks.example.com/"}
        "#,
        mistake: ("8:00pm", "8:00am"),
    },
    Solution {
        task: "test_31",
        calls: r"
            events.list GET /calendars/cal_driftglass_studio/events?q=polish
            events.move POST /calendars/cal_driftglass_studio/events/<events.list/items/0/id>/move?destination=cal_mariner_annex
        ",
        mistake: ("cal_mariner_annex", "primary"),
    },
    Solution {
        task: "test_37",
        calls: r#"
            calendars.insert POST /calendars {"summary": "Kiteglass Survey Log"}
            colors.get GET /colors
            calendarList.patch PATCH /users/me/calendarList/<calendars.insert/id> {"colorId": "9"}
            acl.update PUT /calendars/cal_harbor_signalboard/acl/user:sven@test.com {"role": "writer", "scope": {"type": "user", "value": "sven@test.com"}}
            freeBusy.query POST /freeBusy {"timeMin": "2018-06-27T00:00:00Z", "timeMax": "2018-06-29T00:00:00Z", "items": [{"id": "sven@test.com"}]}
            channels.stop POST /channels/stop {"id": "chan_settings_204", "resourceId": "res_settings_204"}
        "#,
        mistake: ("\"9\"", "\"8\""),
    },
    Solution {
        task: "test_40",
        calls: r#"
            calendars.insert POST /calendars {"summary": "Glimmerforge Atlas"}
            acl.insert POST /calendars/<calendars.insert/id>/acl {"role": "writer", "scope": {"type": "user", "value": "mina@test.com"}}
            acl.insert POST /calendars/<calendars.insert/id>/acl {"role": "reader", "scope": {"type": "user", "value": "sven@test.com"}}
            acl.update PUT /calendars/<calendars.insert/id>/acl/<acl.insert/id> {"role": "writer", "scope": {"type": "user", "value": "sven@test.com"}}
            settings.get GET /users/me/settings/timezone
        "#,
        mistake: ("sven", "swen"),
    },
    Solution {
        task: "test_41",
        calls: r"
            events.instances GET /calendars/cal_tidemire_conservatory/events/evt_tidemire_orchid_rounds/instances
            settings.list GET /users/me/settings
            calendars.clear POST /calendars/cal_tidemire_conservatory/clear
        ",
        mistake: (
            "POST /calendars/cal_tidemire_conservatory/clear",
            "DELETE /calendars/cal_tidemire_conservatory/events/evt_tidemire_orchid_rounds",
        ),
    },
    Solution {
        task: "test_43",
        calls: r#"
            calendarList.insert POST /users/me/calendarList {"id": "cal_meridian_drift_folio"}
            calendarList.update PUT /users/me/calendarList/<calendarList.insert/id> {"hidden": true, "selected": false, "colorId": "7"}
            events.patch PATCH /calendars/cal_meridian_drift_folio/events/evt_meridian_index {"description": "Catalog spine check"}
            acl.watch POST /calendars/cal_meridian_drift_folio/acl/watch {"id": "a", "type": "web_hook", "address": "https://hooks.example.com/"}
            acl.watch POST /calendars/cal_tidemire_conservatory/acl/watch {"id": "b", "type": "web_hook", "address": "https://hooks.example.com/"}
            acl.watch POST /calendars/cal_lanternbraid_pavilion/acl/watch {"id": "c", "type": "web_hook", "address": "https://hooks.example.com/"}
        "#,
        mistake: ("pavilion/acl", "pavilion/events"),
    },
    Solution {
        task: "test_47",
        calls: r#"
            calendarList.patch PATCH /users/me/calendarList/cal_quillshore_annex {"colorId": "8"}
            events.import POST /calendars/cal_quillshore_annex/events/import {"iCalUID": "salt", "summary": "Quillshore Salt Index", "location": "Brine Archive Hall", "start": {"dateTime": "2018-06-30T14:00:00", "timeZone": "America/Los_Angeles"}, "end": {"dateTime": "2018-06-30T15:00:00", "timeZone": "America/Los_Angeles"}}
            acl.get GET /calendars/cal_quillshore_annex/acl/user:linh@test.com
            calendarList.get GET /users/me/calendarList/cal_quillshore_annex
            acl.watch POST /calendars/cal_quillshore_annex/acl/watch {"id": "a", "type": "web_hook", "address": "https://hooks.example.com/"}
            calendarList.watch POST /users/me/calendarList/watch {"id": "b", "type": "web_hook", "address": "https://hooks.example.com/"}
        "#,
        mistake: ("calendarList/watch", "settings/watch"),
    },
    Solution {
        task: "test_50",
        calls: r#"
            calendarList.insert POST /users/me/calendarList {"id": "cal_emberveil_rookery"}
            events.watch POST /calendars/cal_emberveil_rookery/events/watch {"id": "a", "type": "web_hook", "address": "https://hooks.example.com/"}
            acl.delete DELETE /calendars/cal_emberveil_rookery/acl/user:salma@test.com
            calendars.delete DELETE /calendars/cal_ashfeather_annex
        "#,
        mistake: (
            "DELETE /calendars/cal_ash",
            "DELETE /users/me/calendarList/cal_ash",
        ),
    },
    Solution {
        task: "test_53",
        calls: r#"
            events.update PUT /calendars/cal_crystalfold_foundry/events/evt_crystalfold_quench {"location": "Forge Bay 2", "start": {"dateTime": "2018-07-01T09:00:00", "timeZone": "America/Los_Angeles"}, "end": {"dateTime": "2018-07-01T10:30:00", "timeZone": "America/Los_Angeles"}}
            events.delete DELETE /calendars/cal_crystalfold_foundry/events/evt_crystalfold_slag
            events.delete DELETE /calendars/cal_crystalfold_foundry/events/evt_crystalfold_mold
            calendarList.delete DELETE /users/me/calendarList/cal_old_lattice_mill
        "#,
        mistake: ("10:30", "10:00"),
    },
    Solution {
        task: "test_56",
        calls: r#"
            calendars.clear POST /calendars/cal_ironlace_conservatory/clear
            events.update PUT /calendars/cal_ironlace_conservatory/events/evt_ironlace_orchid {"location": "Glassbed Hall", "start": {"dateTime": "2018-07-03T10:00:00", "timeZone": "America/Los_Angeles"}, "end": {"dateTime": "2018-07-03T11:00:00", "timeZone": "America/Los_Angeles"}}
            acl.patch PATCH /calendars/cal_ironlace_conservatory/acl/user:mina@test.com {"role": "reader"}
            channels.stop POST /channels/stop {"id": "chan_ironlace_12", "resourceId": "res_ironlace_12"}
            calendars.delete DELETE /calendars/cal_old_driftgreen
        "#,
        mistake: ("\"reader\"", "\"owner\""),
    },
    Solution {
        task: "test_59",
        calls: r#"
            calendars.get GET /calendars/cal_seabriar_leave
            calendars.patch PATCH /calendars/cal_seabriar_leave {"description": "Leave ledger and tally-based booking"}
            acl.insert POST /calendars/cal_seabriar_leave/acl {"role": "reader", "scope": {"type": "user", "value": "aiko@test.com"}}
            calendarList.patch PATCH /users/me/calendarList/cal_seabriar_leave {"hidden": false, "colorId": "10"}
            events.insert POST /calendars/cal_seabriar_leave/events {"summary": "Seabriar Leave Block", "start": {"dateTime": "2018-08-10T00:00:00"}, "end": {"dateTime": "2018-08-23T23:59:00"}}
            events.quickAdd POST /calendars/cal_seabriar_leave/events/quickAdd?text=Send pigeon letter Sep 10, 2018 9am
            channels.stop POST /channels/stop {"id": "chan_leave_09", "resourceId": "res_leave_09"}
            events.delete DELETE /calendars/primary/events/evt_primary_leave_conflict_1
            events.delete DELETE /calendars/primary/events/evt_primary_leave_conflict_2
            events.patch PATCH /calendars/primary/events/evt_cliffside_pact {"start": {"dateTime": "2018-09-17T10:00:00", "timeZone": "America/Los_Angeles"}, "end": {"dateTime": "2018-09-17T11:00:00", "timeZone": "America/Los_Angeles"}}
        "#,
        mistake: ("08-23", "08-24"),
    },
    Solution {
        task: "test_60",
        calls: r#"
            calendars.get GET /calendars/ewa@test.com
            calendars.patch PATCH /calendars/cal_ivory_loom_archive {"timeZone": "<calendars.get/timeZone>"}
            acl.list GET /calendars/cal_ivory_loom_archive/acl
            events.list GET /calendars/cal_ivory_loom_archive/events?q=blood&timeMin=2000-01-01T00:00:00Z
            events.delete DELETE /calendars/cal_ivory_loom_archive/events/<events.list/items/0/id>
            events.delete DELETE /calendars/cal_ivory_loom_archive/events/<events.list/items/1/id>
            events.delete DELETE /calendars/cal_ivory_loom_archive/events/<events.list/items/2/id>
            events.delete DELETE /calendars/cal_ivory_loom_archive/events/<events.list/items/3/id>
        "#,
        mistake: ("/calendars/ewa@test.com", "/calendars/primary"),
    },
];

#[tokio::test]
#[ignore = "needs AGENT_DIFF_DATA"]
async fn every_named_operation_solves_a_task() {
    let suite = public_suite("calendar_bench.json");
    script::check(Sandbox::public().await, &suite, SOLUTIONS, scripted).await;
}
