//! Agent-Diff's own templates and tasks.

use super::import::count_tests_that_idleness_fails;
use super::support::*;

#[tokio::test]
#[ignore = "needs AGENT_DIFF_DATA"]
async fn every_template_imports_and_doing_nothing_passes_no_task() {
    let sandbox = Sandbox::start().await;
    let printed = sandbox.import(&public_data()).await.success();
    let templates = printed
        .lines()
        .filter_map(|line| line.strip_prefix("template")?.split_whitespace().next());
    assert_eq!(templates.clone().count(), 7);
    for template in templates {
        assert!(sandbox.environment(template).await.diff().await.is_empty());
    }
    assert!(count_tests_that_idleness_fails(&sandbox, "bench").await >= 150);
}
