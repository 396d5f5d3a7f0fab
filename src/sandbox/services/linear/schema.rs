//! The schema: the two SDL files, and the parts that every entity has.

use std::sync::LazyLock;

use apollo_compiler::collections::HashMap;
use apollo_compiler::schema::Implementers;
use apollo_compiler::validation::Valid;
use apollo_compiler::{Name, Schema};

pub struct Compiled {
    pub types: Valid<Schema>,
    pub implementers: HashMap<Name, Implementers>,
}

pub static SCHEMA: LazyLock<Compiled> = LazyLock::new(|| {
    let types = Schema::parse_and_validate(text(), "schema.graphql")
        .unwrap_or_else(|invalid| panic!("the schema is fixed: {}", invalid.errors));
    let implementers = types.implementers_map();
    Compiled {
        types,
        implementers,
    }
});

/// The types that have a connection and filters.
const LISTED: [&str; 11] = [
    "Attachment",
    "Comment",
    "Cycle",
    "Issue",
    "IssueLabel",
    "IssueRelation",
    "Project",
    "Team",
    "TeamMembership",
    "User",
    "WorkflowState",
];
const ENTITY: &str = "id: ID! createdAt: DateTime! updatedAt: DateTime! archivedAt: DateTime";
const ENTITY_FILTER: &str = "id: IDComparator createdAt: DateComparator updatedAt: DateComparator archivedAt: NullableDateComparator";
const PAGING: &str = r#""50 unless given." first: Int after: String last: Int before: String includeArchived: Boolean orderBy: PaginationOrderBy"#;
const TEXT_TESTS: [&str; 11] = [
    "eqIgnoreCase",
    "neqIgnoreCase",
    "contains",
    "containsIgnoreCase",
    "notContains",
    "notContainsIgnoreCase",
    "startsWith",
    "startsWithIgnoreCase",
    "notStartsWith",
    "endsWith",
    "notEndsWith",
];

fn text() -> String {
    let mut types: String = include_str!("schema.graphql")
        .lines()
        .map(|line| with_paging(line) + "\n")
        .collect();
    let mut inputs = include_str!("inputs.graphql").to_owned();
    types += &format!(
        "type IssueSearchResult {{{}}}\n",
        body(&types, "type Issue")
    );
    for name in LISTED.iter().chain(&["Organization", "IssueSearchResult"]) {
        types += &format!("extend type {name} implements Node & Entity {{ {ENTITY} }}\n");
    }
    for name in LISTED {
        types += &format!(
            "type {name}Connection {{ nodes: [{name}!]! edges: [{name}Edge!]! pageInfo: PageInfo! }}
             type {name}Edge {{ node: {name}! cursor: String! }}\n"
        );
        let own = body(&inputs, &format!("input {name}Filter"));
        let shared = |filter: String| format!("{ENTITY_FILTER} and: [{filter}!] or: [{filter}!]");
        inputs += &format!(
            "extend input {name}Filter {{ {} }}
             input Nullable{name}Filter {{ {own} {} null: Boolean }}
             input {name}CollectionFilter {{ {own} {} some: {name}Filter every: {name}Filter length: NumberComparator null: Boolean }}\n",
            shared(format!("{name}Filter")),
            shared(format!("Nullable{name}Filter")),
            shared(format!("{name}CollectionFilter")),
        );
    }
    for (name, scalar) in [
        ("String", "String"),
        ("Number", "Float"),
        ("Date", "DateTimeOrDuration"),
        ("TimelessDate", "TimelessDateOrDuration"),
    ] {
        let own: &[&str] = if name == "String" {
            &TEXT_TESTS
        } else {
            &["lt", "lte", "gt", "gte"]
        };
        let tests: String = ["eq", "neq"]
            .iter()
            .chain(own)
            .map(|test| format!("{test}: {scalar} "))
            .collect();
        let tests = format!("{tests} in: [{scalar}!] nin: [{scalar}!]");
        inputs += &format!(
            "input {name}Comparator {{ {tests} }} input Nullable{name}Comparator {{ {tests} null: Boolean }}\n"
        );
    }
    types + &inputs
}

fn with_paging(line: &str) -> String {
    let is_list = line.ends_with("Connection!") || line.ends_with("IssueSearchPayload!");
    match is_list {
        true => line.replacen("):", &format!(" {PAGING}):"), 1),
        false => line.to_owned(),
    }
}

/// The fields of one definition.
fn body<'a>(text: &'a str, head: &str) -> &'a str {
    let fields = text
        .split_once(&format!("\n{head} {{"))
        .and_then(|(_, rest)| rest.split_once("\n}"));
    fields
        .unwrap_or_else(|| panic!("the schema lacks {head}"))
        .0
}
