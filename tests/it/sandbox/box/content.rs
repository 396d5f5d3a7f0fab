//! Uploads and downloads.

use serde_json::json;
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::*;

#[tokio::test]
async fn an_upload_adds_a_file_a_version_and_its_content() {
    let drive = Drive::start().await;
    let bytes: Vec<u8> = (0..=255).cycle().take(300_000).collect();
    let id = drive.upload("1003", "scan.bin", &bytes).await;
    assert_eq!(drive.download(&id).await, bytes);
    assert_eq!(
        drive.changes().await,
        ["+box_file_contents", "+box_file_versions", "+box_files"]
    );
    let version = drive.added("box_file_versions").await.remove(0);
    assert_has(
        &version,
        json!({ "file_id": id, "version_number": "1", "size": 300_000 }),
    );
    let expected = json!({ "parent_id": "1003", "extension": "bin", "version_number": "1", "size": 300_000, "file_version_id": version["id"] });
    assert_has(&drive.added("box_files").await[0], expected);
    assert_has(
        &drive.added("box_file_contents").await[0],
        json!({ "version_id": version["id"], "content": "<binary_data>" }),
    );

    let empty = drive.upload("0", "empty", b"").await;
    assert_eq!(
        drive.get(&format!("/files/{empty}")).await["sha1"],
        "da39a3ee5e6b4b0d3255bfef95601890afd80709"
    );
    assert!(drive.download(&empty).await.is_empty());
}

#[tokio::test]
async fn a_new_version_keeps_the_old_one() {
    let drive = Drive::start().await;
    let original = drive.download("2008").await;
    let reply = drive
        .form("/files/2008/content", json!({}), b"abc")
        .fetch()
        .await;
    let reply = reply.assert_status(201).json();
    assert_eq!(reply["total_count"], 1);
    assert_has(
        &reply["entries"][0],
        json!({ "version_number": "2", "size": 3, "sha1": "a9993e364706816aba3e25717850c26c9cd0d89d" }),
    );
    let file =
        "~box_files content_modified_at etag file_version_id modified_at sha_1 size version_number";
    assert_eq!(
        drive.changes().await,
        ["+box_file_contents", "+box_file_versions", file]
    );
    assert_eq!(drive.download("2008").await, b"abc");
    let old = drive
        .request("GET", "/files/2008/content?version=3008")
        .fetch()
        .await;
    assert_eq!(old.body, original);
    drive
        .refuses(404, "GET", "/files/2008/content?version=3001", json!(null))
        .await;

    let renamed = drive
        .form("/files/2008/content", json!({ "name": "log.csv" }), b"")
        .fetch()
        .await;
    assert_has(
        &renamed.json()["entries"][0],
        json!({ "name": "log.csv", "version_number": "3" }),
    );
}

#[tokio::test]
async fn a_download_needs_a_key_takes_a_range_and_cannot_run_as_a_page() {
    let drive = Drive::start().await;
    let id = drive.upload("0", "a \"page\".html", b"0123456789").await;
    let path = format!("/files/{id}/content");
    let whole = drive.request("GET", &path).fetch().await;
    assert!(whole.header("content-security-policy").contains("sandbox"));
    assert!(
        whole
            .header("content-disposition")
            .starts_with("attachment;")
    );
    for (range, status, body) in [
        ("2-4", 206, "234"),
        ("8-", 206, "89"),
        ("-1", 206, "9"),
        ("7-99", 206, "789"),
        ("1-2,4-5", 200, "0123456789"),
    ] {
        let part = drive
            .request("GET", &path)
            .header("range", format!("bytes={range}"))
            .fetch()
            .await;
        assert_eq!(part.assert_status(status).text(), body);
    }
    drive
        .request("GET", &path)
        .header("range", "bytes=10-")
        .fetch()
        .await
        .assert_status(416);

    let alias = format!("/files/{id}/download");
    assert_eq!(drive.request("GET", &alias).fetch().await.body, whole.body);
    client()
        .get(drive.url(&format!("/2.0{alias}")))
        .fetch()
        .await
        .assert_status(401);
}

#[tokio::test]
async fn faulty_uploads_are_refused() {
    let drive = Drive::start().await;
    let upload = |attributes| drive.form("/files/content", attributes, b"x");
    let valid = || upload(json!({ "name": "x", "parent": { "id": "0" } }));
    for (request, status) in [
        (upload(json!({ "name": "x" })), 400),
        (upload(json!({ "parent": { "id": "0" } })), 400),
        (
            upload(json!({ "name": "a/b", "parent": { "id": "0" } })),
            400,
        ),
        (upload(json!({ "name": "x", "parent": { "id": "9" } })), 404),
        (valid().header("content-md5", "0000"), 400),
        (
            valid().body("--cut\r\nContent-Disposition: form-data; name=file\r\n\r\nshort"),
            400,
        ),
        (valid().body("--cut--\r\n"), 400),
        (
            drive.request("POST", "/files/content").json(&json!({})),
            400,
        ),
        (drive.form("/files/9/content", json!({}), b"x"), 404),
        (
            drive.form(
                "/files/2001/content",
                json!({ "name": "crater-loaf.md" }),
                b"x",
            ),
            409,
        ),
    ] {
        assert_eq!(
            request.fetch().await.assert_status(status).json()["type"],
            "error"
        );
    }
    let taken = upload(json!({ "name": "invoice-003.txt", "parent": { "id": "0" } }))
        .fetch()
        .await;
    assert_eq!(
        taken.assert_status(409).json()["context_info"]["conflicts"]["id"],
        "2007"
    );
    assert!(drive.changes().await.is_empty());
}

#[tokio::test]
async fn an_oversize_upload_is_refused_before_its_body_is_sent() {
    let drive = Drive::start().await;
    let url: reqwest::Url = drive.url("").parse().unwrap();
    let host = url.authority();
    let head = format!(
        "POST {}/2.0/files/content HTTP/1.1\r\nHost: {host}\r\nAuthorization: Bearer {}\r\n\
         Connection: close\r\nContent-Length: {}\r\n\r\n",
        url.path(),
        drive.token,
        (16 << 20) + 1,
    );
    let mut socket = tokio::net::TcpStream::connect(host).await.unwrap();
    socket.write_all(head.as_bytes()).await.unwrap();
    let mut reply = String::new();
    let reading = async {
        while !reply.ends_with('}') {
            reply.push(socket.read_u8().await.unwrap().into());
        }
    };
    tokio::time::timeout(PATIENCE, reading).await.unwrap();
    for part in ["HTTP/1.1 413", "file_size_limit_exceeded", "16777216"] {
        assert!(reply.contains(part), "{reply}");
    }
}
