//! The Box replica.

mod client;
mod content;
mod items;
mod public;
mod starter;
mod teamwork;
mod templates;

use std::ops::Deref;

use reqwest::RequestBuilder;
use serde_json::{Value, json};

use super::replica::{self, Replica, assert_has, first_with, pluck};
use crate::support::{Fetch, PATIENCE, client};

// In `box_default`.
const AGENT: &str = "27512847635";
const OLIVE: &str = "30000000002";
const BASIL: &str = "30000000003";

/// Its paths are below `/2.0`.
struct Drive(Replica);

impl Deref for Drive {
    type Target = Replica;

    fn deref(&self) -> &Replica {
        &self.0
    }
}

fn id_of(object: &Value) -> String {
    object["id"].as_str().unwrap().into()
}

impl Drive {
    async fn start() -> Self {
        Self(Replica::start("box_default").await)
    }

    fn request(&self, method: &str, path: &str) -> RequestBuilder {
        let segments = path.split('?').next().unwrap().split('/');
        let route = segments.map(|segment| segment.parse::<u64>().map_or(segment, |_| "{id}"));
        self.note(format!("{method} {}", route.collect::<Vec<_>>().join("/")));
        let request = self
            .0
            .request(method.parse().unwrap(), &format!("/2.0{path}"));
        request.header("box-version", "2025.0")
    }

    async fn expect(&self, status: u16, method: &str, path: &str, body: Value) -> Value {
        let reply = match body {
            Value::Null => self.request(method, path).fetch().await,
            _ => self.request(method, path).json(&body).fetch().await,
        };
        assert_eq!(reply.status, status, "{method} {path} {body}: {reply:?}");
        if status == 204 {
            Value::Null
        } else {
            reply.json()
        }
    }

    /// Asserts that a call fails in Box's form and leaves no trace.
    async fn refuses(&self, status: u16, method: &str, path: &str, body: Value) -> Value {
        let before = self.changes().await;
        let error = self.expect(status, method, path, body).await;
        let code = match status {
            400 => "bad_request",
            404 => "not_found",
            _ => "item_name_in_use",
        };
        assert_has(
            &error,
            json!({ "type": "error", "status": status, "code": code }),
        );
        for field in ["message", "request_id", "help_url"] {
            assert!(error[field].is_string(), "{error}");
        }
        assert_eq!(self.changes().await, before);
        error
    }

    async fn get(&self, path: &str) -> Value {
        self.expect(200, "GET", path, Value::Null).await
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        self.expect(201, "POST", path, body).await
    }

    async fn put(&self, path: &str, body: Value) -> Value {
        self.expect(200, "PUT", path, body).await
    }

    async fn delete(&self, path: &str) {
        self.expect(204, "DELETE", path, Value::Null).await;
    }

    async fn names(&self, path: &str) -> Vec<String> {
        pluck(&self.get(path).await["entries"], "name")
    }

    /// The id of the best match of a search.
    async fn find(&self, query: &str) -> String {
        id_of(&self.get(&format!("/search?query={query}")).await["entries"][0])
    }

    /// The path of the best match among files.
    async fn file(&self, name: &str) -> String {
        format!("/files/{}", self.find(&format!("{name}&type=file")).await)
    }

    async fn folder(&self, name: &str) -> String {
        format!(
            "/folders/{}",
            self.find(&format!("{name}&type=folder")).await
        )
    }

    /// The path of the one of a file's `comments` or `tasks` that holds `words`.
    async fn remark(&self, file: &str, kind: &str, words: &str) -> String {
        let list = self.get(&format!("/files/{file}/{kind}")).await;
        let id = first_with(list["entries"].as_array().unwrap(), "message", words, "id");
        format!("/{kind}/{id}")
    }

    async fn create_folder(&self, parent: &str, name: &str) -> String {
        id_of(
            &self
                .post(
                    "/folders",
                    json!({ "name": name, "parent": { "id": parent } }),
                )
                .await,
        )
    }

    async fn comment(&self, file: &str, message: &str) {
        self.post(
            "/comments",
            json!({ "item": { "type": "file", "id": file }, "message": message }),
        )
        .await;
    }

    async fn create_hub(&self, title: &str, files: &[String]) {
        let hub = id_of(&self.post("/hubs", json!({ "title": title })).await);
        let add = |id| json!({ "action": "add", "item": { "type": "file", "id": id } });
        let batch = json!({ "operations": Value::from_iter(files.iter().map(add)) });
        self.expect(200, "POST", &format!("/hubs/{hub}/manage_items"), batch)
            .await;
    }

    fn form(&self, path: &str, attributes: Value, content: &[u8]) -> RequestBuilder {
        let part = "--cut\r\nContent-Disposition: form-data; name=";
        let head =
            format!("{part}attributes\r\n\r\n{attributes}\r\n{part}file; filename=x\r\n\r\n");
        self.request("POST", path)
            .header("content-type", "multipart/form-data; boundary=cut")
            .body([head.as_bytes(), content, b"\r\n--cut--\r\n"].concat())
    }

    async fn upload(&self, parent: &str, name: &str, content: &[u8]) -> String {
        let attributes = json!({ "name": name, "parent": { "id": parent } });
        let reply = self
            .form("/files/content", attributes, content)
            .fetch()
            .await;
        id_of(&reply.assert_status(201).json()["entries"][0])
    }

    async fn download(&self, file: &str) -> Vec<u8> {
        let reply = self
            .request("GET", &format!("/files/{file}/content"))
            .fetch()
            .await;
        reply.assert_status(200).body.to_vec()
    }

    /// Uploads a version with `text` at its end.
    async fn append(&self, file: &str, text: &str) {
        let content = [self.download(file).await, text.into()].concat();
        let request = self.form(&format!("/files/{file}/content"), json!({}), &content);
        request.fetch().await.assert_status(201);
    }
}
