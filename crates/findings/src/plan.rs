//! The agent's list of things to do, which each editor keeps through tools of its own.

use std::iter::Peekable;
use std::str::Chars;

use keepwell_model::Role;
use keepwell_model::text::one_line;
use serde_json::Value;

use crate::Turn;
use crate::words::is_in;

const MAX_ITEM_BYTES: usize = 200;

/// The fields of a tool's input that hold a whole list, and those of an item that hold its text.
const LIST_FIELDS: [&str; 3] = ["todos", "plan", "todoList"];
const TEXT_FIELDS: [&str; 5] = ["content", "step", "subject", "title", "description"];

/// The states of an item that is not to be done any more.
const CLOSED: &str = "completed complete done cancelled canceled deleted";

/// A list of things to do, as it last stood.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Plan {
    /// The turn that last changed it.
    pub turn: u32,
    items: Vec<Item>,
    /// Whether a tool keeps it. A checklist in an answer does not replace such a list.
    has_tool: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
struct Item {
    id: String,
    text: String,
    status: String,
}

impl Plan {
    /// The list at the end of some turns, if there ever was one.
    pub(crate) fn of(turns: &[Turn]) -> Option<Self> {
        let mut plan = Self::default();
        for turn in turns {
            let before = plan.items.clone();
            match turn.message.role {
                Role::ToolCall => {
                    let at = |number| turns.binary_search_by_key(&number, |it| it.number).ok();
                    let output = turn.result.and_then(at).map(|at| &*turns[at].message.text);
                    plan.follow_call(turn, output.unwrap_or_default());
                }
                Role::Assistant if !plan.has_tool => plan.replace(checklist(&turn.message.text)),
                _ => {}
            }
            if plan.items != before {
                plan.turn = turn.number;
                plan.has_tool |= turn.message.role == Role::ToolCall;
            }
        }
        (plan.turn > 0).then_some(plan)
    }

    /// What is still to be done, in order.
    pub fn open_items(&self) -> impl Iterator<Item = String> {
        let open = self.items.iter().filter(|it| !it.text.is_empty() && !is_in(CLOSED, &it.status));
        open.map(|Item { text, status, .. }| {
            let begun = if status.ends_with("progress") { " (begun)" } else { "" };
            one_line(text, MAX_ITEM_BYTES) + begun
        })
    }

    fn follow_call(&mut self, call: &Turn, output: &str) {
        let tool = call.message.tool_name().unwrap_or_default().to_lowercase();
        let input = || call.message.arguments().unwrap_or_default();
        match &*tool {
            "taskcreate" => {
                let number = output.strip_prefix("Task #").and_then(|it| it.split(' ').next());
                let id = number.map_or_else(|| (self.items.len() + 1).to_string(), Into::into);
                self.set(Item { id, ..Item::of(&input()) });
            }
            "taskupdate" => {
                let input = input();
                let text = string(&input["subject"]);
                self.set(Item { id: string(&input["taskId"]), text, ..Item::of(&input) });
            }
            "sql" => {
                let tokens = Token::all(&string(&input()["query"]), false);
                tokens.split(|it| it.is(";")).for_each(|statement| self.follow_sql(statement));
            }
            "exec" => self.replace(steps_in_script(&call.message.readable())),
            _ if tool.contains("todo") || tool.contains("plan") => self.follow_list(&input()),
            _ => {}
        }
    }

    fn follow_list(&mut self, input: &Value) {
        match LIST_FIELDS.iter().find_map(|field| input.get(field)) {
            Some(Value::Array(items)) if input["merge"] == true => {
                items.iter().for_each(|item| self.set(Item::of(item)));
            }
            Some(Value::Array(items)) => self.items = items.iter().map(Item::of).collect(),
            Some(Value::String(text)) => self.replace(checklist(text)),
            _ => {}
        }
    }

    /// Copilot's list is the table `todos`, which the model writes SQL for.
    fn follow_sql(&mut self, statement: &[Token]) {
        let after = |word| statement.splitn(2, |it| it.is(word)).nth(1).unwrap_or_default();
        let Some(verb) = statement.first() else { return };
        if verb.is("insert") && after("into").first().is_some_and(|table| table.is("todos")) {
            let columns = after("todos").split(|it| it.is("values")).next().unwrap_or_default();
            for row in after("values").chunks_exact(columns.len().max(1)) {
                let cell = |name| {
                    let at = columns.iter().position(|column| column.is(name));
                    at.and_then(|at| row[at].quoted()).unwrap_or_default().to_owned()
                };
                self.set(Item { id: cell("id"), text: cell("title"), status: cell("status") });
            }
            return;
        }
        let status = match statement {
            [_, table, ..] if verb.is("update") && table.is("todos") => {
                after("status").first().and_then(Token::quoted)
            }
            [_, _, table, ..] if verb.is("delete") && table.is("todos") => Some("deleted"),
            _ => None,
        };
        let Some(status) = status else { return };
        let named: Vec<_> = after("where").iter().filter_map(Token::quoted).collect();
        let is_meant = |item: &&mut Item| {
            named.is_empty() || named.contains(&&*item.id) || named.contains(&&*item.status)
        };
        self.items.iter_mut().filter(is_meant).for_each(|item| item.status = status.into());
    }

    /// Takes another list, unless that is empty.
    fn replace(&mut self, items: Vec<Item>) {
        if !items.is_empty() {
            self.items = items;
        }
    }

    /// Adds an item, or changes the fields that it gives of the one with its id.
    fn set(&mut self, new: Item) {
        match self.items.iter_mut().find(|old| old.id == new.id && !new.id.is_empty()) {
            Some(old) => {
                for (field, value) in [(&mut old.text, new.text), (&mut old.status, new.status)] {
                    if !value.is_empty() {
                        *field = value;
                    }
                }
            }
            None => self.items.push(new),
        }
    }
}

impl Item {
    fn of(item: &Value) -> Self {
        let text = TEXT_FIELDS.iter().find_map(|field| item.get(field)).map(string);
        let (id, status) = (string(&item["id"]), string(&item["status"]));
        Self { id, text: text.unwrap_or_default(), status }
    }
}

fn string(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) => number.to_string(),
        _ => String::new(),
    }
}

/// The lines of Markdown that have a box to tick.
fn checklist(text: &str) -> Vec<Item> {
    let item = |line: &str| {
        let line = line.trim_start().strip_prefix(['-', '*'])?.strip_prefix(" [")?;
        let (text, status) = match line.split_once("] ")? {
            (" ", text) => (text, "pending"),
            ("x" | "X", text) => (text, "done"),
            _ => return None,
        };
        Some(Item { id: String::new(), text: text.into(), status: status.into() })
    };
    text.lines().filter_map(item).collect()
}

/// The list of the last `update_plan` in a script. Codex's models call their tools from JavaScript.
fn steps_in_script(script: &str) -> Vec<Item> {
    let Some((_, call)) = script.rsplit_once("tools.update_plan(") else { return Vec::new() };
    let tokens = Token::all(call, true);
    let values = |key: &'static str| {
        let is_key = move |token: &Token| token.is(key) || token.quoted() == Some(key);
        tokens.windows(2).filter(move |pair| is_key(&pair[0])).filter_map(|pair| pair[1].quoted())
    };
    let item = |(text, status): (&str, &str)| Item {
        id: String::new(),
        text: text.into(),
        status: status.into(),
    };
    values("step").zip(values("status")).map(item).collect()
}

/// A word, a `;` or a string of SQL or JavaScript. Other punctuation is dropped.
enum Token {
    Bare(String),
    Quoted(String),
}

impl Token {
    fn all(code: &str, has_escapes: bool) -> Vec<Self> {
        let is_word = |c: &char| c.is_alphanumeric() || *c == '_';
        let (mut tokens, mut chars) = (Vec::new(), code.chars().peekable());
        while let Some(first) = chars.next() {
            match first {
                '\'' | '"' | '`' => tokens.push(Self::up_to(first, &mut chars, has_escapes)),
                ';' => tokens.push(Self::Bare(first.into())),
                _ if is_word(&first) => {
                    let rest = std::iter::from_fn(|| chars.next_if(is_word));
                    tokens.push(Self::Bare([first].into_iter().chain(rest).collect()));
                }
                _ => {}
            }
        }
        tokens
    }

    /// The rest of a string, in which a doubled quote stands for one.
    fn up_to(quote: char, chars: &mut Peekable<Chars<'_>>, has_escapes: bool) -> Self {
        let mut text = String::new();
        while let Some(c) = chars.next() {
            match c {
                '\\' if has_escapes => text.extend(chars.next()),
                _ if c == quote && chars.next_if_eq(&quote).is_none() => break,
                _ => text.push(c),
            }
        }
        Self::Quoted(text)
    }

    fn is(&self, word: &str) -> bool {
        matches!(self, Self::Bare(own) if own.eq_ignore_ascii_case(word))
    }

    fn quoted(&self) -> Option<&str> {
        if let Self::Quoted(text) = self { Some(text) } else { None }
    }
}
