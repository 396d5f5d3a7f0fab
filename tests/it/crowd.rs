//! Discovery and topics among 30 nodes.

use crate::support::crowd;
use crate::{discovery, topics};

#[tokio::test]
#[ignore = "starts 30 nodes"]
async fn services_show_on_all_and_a_dead_node_leaves() {
    let nodes = crowd(30).await;
    discovery::services_show_to_those_who_may_call_them(&nodes).await;
    discovery::the_last_node_dies_and_leaves_the_list(nodes).await;
}

#[tokio::test]
#[ignore = "starts 30 nodes"]
async fn a_thousand_messages_arrive_once_each_and_ten_deaths_do_not_stop_more() {
    topics::messages_reach_all_before_and_after_a_third_die(crowd(30).await).await;
}
