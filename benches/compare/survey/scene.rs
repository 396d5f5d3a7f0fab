//! The notation of a scene. Two linked nodes take part: *home*, and its *peer*.
//!
//! ```text
//! size COUNT 3 2000                   a variable, with its small and its large value
//! STEP                                set-up, which is not timed
//! == Name                             a row, whose steps follow
//!   STEP                              timed
//!   ~ STEP                            not timed
//! ```
//!
//! A step is `[COUNT*] [@peer | @operator] [until] ACTION [=> CHECK && CHECK…]`, with
//! [templates](super::template) anywhere. It goes to home, or with `@peer` to the peer. `until`
//! repeats it until its checks hold. A line that ends with `\` goes on in the next.
//!
//! | Action | Does |
//! |---|---|
//! | `METHOD TARGET [Name:value…] [BODY]` | A request. Below `/v1` it speaks as the peer's principal, unless `@operator` |
//! | `$ COMMAND [<<< INPUT]` | Runs `sh` in the node's folder |
//! | `OPEN TARGET`, `READ` | Opens a stream; reads it until the checks hold |
//! | `STOP`, `START` | Ends home with SIGTERM; starts it, and waits for its first answer |
//! | `LET NAME VALUE` | Sets a variable |
//!
//! | Check | Means |
//! |---|---|
//! | `TEXT`, `COUNT* TEXT` | The answer has it; exactly so many times. Its status must be a success in any case |
//! | `NAME <- /json/pointer`, `NAME <- Header`, `NAME <- .` | Keeps that part of the answer, or all of it |
//! | `reads BYTES`, `trips COUNT`, `processes COUNT` | The job also needs to search so much, so many round trips or commits, or so many processes |
//!
//! A row's commands are timed as its CLI form, and its other steps as its HTTP form. If all of
//! those are open to peers, they are also timed through the peer's `/peer`.

use std::fmt;

pub enum Item {
    SetUp(Step),
    Row(Row),
}

pub struct Row {
    pub name: String,
    steps: Vec<Step>,
}

pub struct Step {
    pub timed: bool,
    pub count: Option<String>,
    pub on_peer: bool,
    pub as_operator: bool,
    pub until: bool,
    pub action: String,
    pub checks: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Interface {
    Http,
    Peer,
    Cli,
}

impl fmt::Display for Interface {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Http => "HTTP",
            Self::Peer => "/peer",
            Self::Cli => "CLI",
        })
    }
}

/// `size` is 0 for the small inputs and 1 for the large.
pub fn parse(text: &str, size: usize) -> Vec<Item> {
    let mut items = Vec::new();
    for line in text.replace("\\\n", "").lines() {
        if line.is_empty() || line.starts_with('#') {
            continue;
        } else if let Some(name) = line.strip_prefix("== ") {
            let (name, steps) = (name.into(), Vec::new());
            items.push(Item::Row(Row { name, steps }));
        } else if let Some(words) = line.strip_prefix("size ") {
            let words = Vec::from_iter(words.split_whitespace());
            let step = Step::parse(&format!("LET {} {}", words[0], words[1 + size]));
            items.push(Item::SetUp(step));
        } else if let (Some(step), Some(Item::Row(row))) =
            (line.strip_prefix("  "), items.last_mut())
        {
            row.steps.push(Step::parse(step));
        } else {
            items.push(Item::SetUp(Step::parse(line)));
        }
    }
    items
}

impl Row {
    pub fn interfaces(&self) -> Vec<Interface> {
        let timed = self.steps.iter().filter(|step| step.timed);
        let (commands, others): (Vec<_>, Vec<_>) = timed.partition(|step| step.is_command());
        let shared = others.iter().all(|step| step.is_open_to_peers());
        let offered = [
            (Interface::Http, !others.is_empty()),
            (Interface::Peer, !others.is_empty() && shared),
            (Interface::Cli, !commands.is_empty()),
        ];
        (offered.into_iter())
            .filter_map(|(interface, offered)| offered.then_some(interface))
            .collect()
    }

    pub fn steps_on(&self, interface: Interface) -> impl Iterator<Item = &Step> {
        let belongs = move |step: &&Step| step.is_command() == (interface == Interface::Cli);
        (self.steps.iter()).filter(move |step| !step.timed || belongs(step))
    }
}

impl Step {
    pub fn parse(line: &str) -> Self {
        let (mut rest, checks) = line.rsplit_once(" => ").unwrap_or((line, ""));
        let timed = !take(&mut rest, "~ ");
        let count = counted(rest).map(|(count, after)| {
            rest = after;
            count.to_owned()
        });
        Self {
            timed,
            count,
            on_peer: take(&mut rest, "@peer "),
            as_operator: take(&mut rest, "@operator "),
            until: take(&mut rest, "until "),
            action: rest.into(),
            checks: Vec::from_iter(checks.split_terminator(" && ").map(|it| it.trim().into())),
        }
    }

    fn is_command(&self) -> bool {
        self.action.starts_with("$ ")
    }

    pub fn is_open_to_peers(&self) -> bool {
        let mine = self.on_peer || self.as_operator || self.is_command();
        !mine && (self.is_below("/v1/") || self.is_below("/api/"))
    }

    pub fn is_below(&self, path: &str) -> bool {
        (self.action.split_once(' ')).is_some_and(|(_, target)| target.starts_with(path))
    }

    /// The peer makes sandboxes and terminals itself, since the operator cannot do so in its name.
    pub fn set_up_interface(&self) -> Interface {
        match self.is_below("/api/") {
            true => Interface::Peer,
            false => Interface::Http,
        }
    }
}

/// Splits `COUNT* REST`.
pub fn counted(text: &str) -> Option<(&str, &str)> {
    let (first, rest) = text.split_once(' ')?;
    Some((first.strip_suffix('*')?, rest))
}

fn take(text: &mut &str, word: &str) -> bool {
    let rest = text.strip_prefix(word);
    rest.inspect(|&rest| *text = rest).is_some()
}
