//! What an execution's nodes have given so far, and all that follows from it.

use std::sync::Arc;

use serde_json::{Map, Value, json};

use super::edge::{fields_of, merge};
use super::{Action, Call, Items, Order, Plan};
use crate::platform::api::{Error, Result};
use crate::platform::workflows::data::{self, Allowance, Path, Scope};

pub struct Results {
    pub plan: Arc<Plan>,
    pub order: Order,
    inputs: Value,
    outputs: Vec<Option<Value>>,
    /// The node whose output stands for the execution's.
    last: Option<usize>,
}

/// What the templates of one node see.
struct Outlook<'a> {
    results: &'a Results,
    input: &'a Value,
    /// A loop's `item` and `index`.
    turn: &'a Value,
}

impl Results {
    pub fn new(plan: Arc<Plan>, inputs: Value) -> Self {
        Self {
            order: Order::new(&plan),
            outputs: vec![None; plan.nodes.len()],
            last: None,
            inputs,
            plan,
        }
    }

    /// A node that failed has no output. Gives the nodes that are now skipped.
    pub fn finish(&mut self, node: usize, output: Option<Value>) -> Vec<usize> {
        let verdict = output.as_ref().and_then(|it| it.get("result")?.as_bool());
        let rank = |node: usize| {
            let is_output = matches!(self.plan.nodes[node].action, Action::Output);
            (self.plan.end == Some(node), is_output)
        };
        if output.is_some() && self.last.is_none_or(|last| rank(node) >= rank(last)) {
            self.last = Some(node);
        }
        self.outputs[node] = output;
        (self.order).finish(&self.plan, node, |edge| {
            edge.branch.is_none() || edge.branch == verdict
        })
    }

    pub fn input_of(&self, node: usize) -> Result<Value> {
        let (node, allowance) = (&self.plan.nodes[node], &mut Allowance::default());
        let live = node
            .incoming
            .iter()
            .filter(|&&at| self.order.is_delivered(at));
        let live = live.map(|&at| &self.plan.edges[at]);
        let live = live.filter_map(|edge| Some((edge, self.outputs[edge.source].as_ref()?)));
        let mut input = match &Vec::from_iter(live)[..] {
            _ if node.incoming.is_empty() => self.inputs.clone(),
            [(edge, output)] if edge.is_plain() => (*output).clone(),
            live => {
                let mut input = json!({});
                for (edge, output) in live {
                    edge.deliver(output, &mut input, allowance)?;
                }
                input
            }
        };
        merge(&mut input, node.constants.clone());
        Ok(input)
    }

    pub fn transform(
        mapping: Option<&indexmap::IndexMap<Path, Path>>,
        constants: &Map<String, Value>,
        input: Value,
    ) -> Result<Value> {
        let (mut output, allowance) = (json!({}), &mut Allowance::default());
        match mapping {
            Some(mapping) => (mapping.iter())
                .try_for_each(|(to, from)| from.carry(&input, to, &mut output, allowance))?,
            None => output = input,
        }
        merge(&mut output, constants.clone());
        Ok(output)
    }

    pub fn prompt(&self, template: &str, input: &Value) -> Result<String> {
        let outlook = self.outlook(input, &Value::Null);
        data::render_text(template, &outlook, &mut Allowance::default())
    }

    pub fn arguments(&self, call: &Call, input: Value) -> Result<Value> {
        let Some(parameters) = &call.parameters else {
            return Ok(fields_of(input).into());
        };
        let outlook = self.outlook(&input, &Value::Null);
        data::render(parameters, &outlook, &mut Allowance::default())
    }

    /// A loop's items or, if it has a tool, the arguments of each call.
    pub fn turns(&self, items: &Items, call: Option<&Call>, input: &Value) -> Result<Vec<Value>> {
        let list = match items {
            Items::Count(count) => (0..*count).map(Value::from).collect(),
            Items::At(path) => match path.find(input) {
                Some(Value::Array(list)) if list.len() <= Items::MAX as usize => list.clone(),
                _ => {
                    return Err(Error::bad_request(format_args!(
                        "itemsPath {path} must name an array of at most {} items",
                        Items::MAX
                    )));
                }
            },
        };
        let Some(call) = call else { return Ok(list) };
        let allowance = &mut Allowance::default();
        let arguments = |(index, item): (usize, Value)| {
            if call.parameters.is_none() && item.is_object() {
                return Ok(item);
            }
            let turn = json!({ "item": item, "index": index });
            match (&call.parameters, items) {
                (Some(template), _) => {
                    data::render(template, &self.outlook(input, &turn), allowance)
                }
                (None, Items::At(_)) => Ok(turn),
                (None, Items::Count(_)) => {
                    let mut arguments = allowance.copy(input)?;
                    merge(&mut arguments, fields_of(turn));
                    Ok(arguments)
                }
            }
        };
        list.into_iter().enumerate().map(arguments).collect()
    }

    /// The execution's output. A mapped key that finds nothing, as on a dead branch, is left out.
    pub fn output(&self) -> Result<Value> {
        let Some(mapping) = &self.plan.output_mapping else {
            let output = self.last.and_then(|last| self.outputs[last].clone());
            return Ok(output.unwrap_or_default());
        };
        let find = |path: &Path| {
            path.splits().find_map(|(id, rest)| {
                let node = self.plan.place_of(id)?;
                let direct = rest.find(self.outputs[node].as_ref()?);
                direct.or_else(|| self.find_in(node, &rest.after("output")?))
            })
        };
        let allowance = &mut Allowance::default();
        let found = mapping
            .iter()
            .filter_map(|(key, path)| Some((key, find(path)?)));
        found
            .map(|(key, value)| Ok((key.clone(), allowance.copy(value)?)))
            .collect()
    }

    /// What `{{node.output.path}}` means.
    fn find_in(&self, node: usize, path: &Path) -> Option<&Value> {
        let output = self.outputs[node].as_ref()?;
        path.find(match self.plan.nodes[node].action {
            Action::Agent { .. } => output.get("result")?,
            _ => output,
        })
    }

    fn outlook<'a>(&'a self, input: &'a Value, turn: &'a Value) -> Outlook<'a> {
        Outlook {
            results: self,
            input,
            turn,
        }
    }
}

impl Scope for Outlook<'_> {
    fn find(&self, path: &Path) -> Option<&Value> {
        let Self {
            results,
            input,
            turn,
        } = self;
        let earlier =
            |(id, rest): (&str, Path)| results.plan.place_of(id).zip(rest.after("output"));
        if let Some(path) = path.after("inputs") {
            path.find(&results.inputs)
        } else if let Some((node, path)) = path.splits().find_map(earlier) {
            results.find_in(node, &path)
        } else if path.splits().any(|(name, _)| turn.get(name).is_some()) {
            path.find(turn)
        } else {
            path.find(input)
        }
    }
}
