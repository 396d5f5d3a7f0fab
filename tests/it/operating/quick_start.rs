//! The README's commands for two machines, as they are written, each machine a network namespace.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::*;

struct Machine {
    network: Namespace,
    folder: TempDir,
}

impl Machine {
    fn new() -> Self {
        // Here npx finds the server that is installed already, and needs no registry.
        let folder = TempDir::new().unwrap();
        let packages = folder.path().join("node_modules");
        std::os::unix::fs::symlink(installed("node_modules"), packages).unwrap();
        let network = Namespace::new();
        Self { network, folder }
    }

    fn shell(&self, line: &str, variables: &BTreeMap<&str, String>) -> Command {
        let binary = sapwood_command(self.folder.path());
        let binaries = Path::new(binary.get_program()).parent().unwrap().display();
        let mut shell = Command::new("bash");
        shell
            .args(["-c", line])
            .current_dir(&self.folder)
            .envs(variables);
        shell.env(
            "PATH",
            format!("{binaries}:{}", std::env::var("PATH").unwrap()),
        );
        shell.env("HOME", self.folder.path());
        shell
    }
}

#[tokio::test]
#[ignore = "needs root, and scripts/test-sdks"]
async fn two_machines_talk() {
    let readme = include_str!("../../../README.md");
    let section = readme.split_once("## Two machines").unwrap().1;
    let lines = section.split("```").nth(1).unwrap().lines().skip(1);
    let (a, b) = (Machine::new(), Machine::new());
    Namespace::connect([(&a.network, "10.7.0.1"), (&b.network, "10.7.0.2")]);

    let (mut variables, mut nodes, mut printed) = (BTreeMap::new(), Vec::new(), String::new());
    let (mut name, mut machine) = ("A", &a);
    for line in lines.filter(|line| !line.is_empty()) {
        let _inside = machine.network.enter();
        if let Some(named) = line.strip_prefix("# On ") {
            (name, machine) = (named, if named == "A" { &a } else { &b });
        } else if let Some(node) = line.strip_suffix(" &") {
            let mut node = Process::spawn(&mut machine.shell(node, &variables));
            node.wait_for_log("bridge on").await;
            nodes.push(node);
        } else {
            let output = run(&mut machine.shell(line, &variables)).await.success();
            if line.starts_with("sapwood init") {
                let id = output.split_whitespace().find(|word| word.len() == 64);
                variables.insert(name, id.unwrap().to_owned());
                variables.extend(output.split('\'').nth(1).map(|uri| ("URI", uri.to_owned())));
            }
            printed += &output;
        }
    }
    for expected in [
        "Allowed directories",
        "read_text_file",
        "hello",
        "running at",
    ] {
        assert!(printed.contains(expected), "no {expected} in:\n{printed}");
    }
}
