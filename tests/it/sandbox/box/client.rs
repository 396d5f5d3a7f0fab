use super::*;

#[tokio::test]
#[ignore = "needs box-sdk-gen"]
async fn boxs_python_client_works_unchanged() {
    let drive = Drive::start().await;
    drive.run_client("box_client.py").await;
    assert_eq!(drive.added("box_file_versions").await.len(), 2);
}
