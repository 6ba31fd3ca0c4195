//! YAML as a tree that keeps every span and the exact text of every number.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use serde_json::Value;
use serde_saphyr::granit_parser::{self, Event, Parser, ScalarStyle};

use crate::bundle::normalize;
use crate::diagnostic::{Diagnostic, Diagnostics, Span};

const NESTING_MAX: usize = 80;
/// Aliases count as what they stand for, so that a few lines cannot grow without bound.
const EXPANDED_BYTES_MAX: usize = 32 << 20;

/// Reads a YAML document as JSON, by the same rules as a policy: exact numbers, merges, no repeated key.
pub fn read_yaml(file: &str, source: &str) -> Result<Value, Diagnostics> {
    let source = normalize(source);
    let mut errors = Vec::new();
    match parse(&source, &mut errors) {
        Some(root) if errors.is_empty() => Ok(root.to_json()),
        _ => Err(Diagnostics::new(file, &source, errors)),
    }
}

pub(crate) struct Node {
    pub(crate) span: Span,
    pub(crate) body: Body,
    weight: usize,
    depth: usize,
}

pub(crate) enum Body {
    Scalar { text: String, plain: bool },
    List(Vec<Rc<Node>>),
    Map(Vec<Field>),
}

#[derive(Clone)]
pub(crate) struct Field {
    pub(crate) name: String,
    pub(crate) span: Span,
    pub(crate) value: Rc<Node>,
}

impl Field {
    pub(crate) fn name_as_node(&self) -> Rc<Node> {
        Node::new(self.span, Body::Scalar { text: self.name.clone(), plain: false })
    }
}

impl Node {
    fn new(span: Span, body: Body) -> Rc<Self> {
        let (own, children): (usize, Vec<&Rc<Node>>) = match &body {
            Body::Scalar { text, .. } => (text.len(), Vec::new()),
            Body::List(items) => (0, items.iter().collect()),
            Body::Map(fields) => {
                (fields.iter().map(|f| f.name.len()).sum(), fields.iter().map(|f| &f.value).collect())
            }
        };
        let weight = children.iter().fold(own + 8, |sum, child| sum.saturating_add(child.weight));
        let depth = children.iter().map(|child| child.depth + 1).max().unwrap_or(0);
        Rc::new(Self { span, body, weight, depth })
    }

    pub(crate) fn is_null(&self) -> bool {
        matches!(&self.body, Body::Scalar { text, plain: true } if plain_value(text).is_null())
    }

    pub(crate) fn field(&self, name: &str) -> Option<&Field> {
        let Body::Map(fields) = &self.body else { return None };
        fields.iter().find(|field| field.name == name)
    }

    pub(crate) fn to_json(&self) -> Value {
        match &self.body {
            Body::Scalar { text, plain: true } => plain_value(text),
            Body::Scalar { text, .. } => text.as_str().into(),
            Body::List(items) => items.iter().map(|item| item.to_json()).collect(),
            Body::Map(fields) => {
                fields.iter().map(|field| (field.name.clone(), field.value.to_json())).collect()
            }
        }
    }
}

/// YAML 1.2's core schema, except that digits after a leading zero stay text: they are codes, not amounts.
fn plain_value(text: &str) -> Value {
    match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "true" | "True" | "TRUE" => true.into(),
        "false" | "False" | "FALSE" => false.into(),
        _ => {
            let unsigned = text.strip_prefix('+').unwrap_or(text);
            let number =
                if unsigned.starts_with('.') { format!("0{unsigned}").parse() } else { unsigned.parse() };
            number.map_or_else(|_| text.into(), Value::Number)
        }
    }
}

/// `None` if the text is no YAML. Lesser mistakes are added to `errors`, and the tree is still given.
pub(crate) fn parse(source: &str, errors: &mut Vec<Diagnostic>) -> Option<Rc<Node>> {
    let mut builder = Builder { source, errors, open: Vec::new(), anchors: HashMap::new(), root: None };
    let built = Parser::new_from_str(source).try_for_each(|event| match event {
        Ok((event, span)) => builder.event(event, span),
        Err(error) => {
            let at = error.marker().byte_offset().unwrap_or(0).min(source.len());
            let help = match source.contains('\u{a0}') {
                true => "the file holds no-break spaces (U+00A0), which YAML does not take for spaces",
                false => "check the indentation, and quote a value that holds `: ` or starts with a symbol",
            };
            Err(Diagnostic::error((at..at).into(), format!("malformed YAML: {}", error.info()), help))
        }
    });
    let root = builder.root;
    match built {
        Ok(()) => Some(root.unwrap_or_else(|| Node::new(Span::default(), Body::Map(Vec::new())))),
        Err(error) => {
            errors.push(error);
            None
        }
    }
}

struct Builder<'a> {
    source: &'a str,
    errors: &'a mut Vec<Diagnostic>,
    open: Vec<Open>,
    anchors: HashMap<usize, Rc<Node>>,
    root: Option<Rc<Node>>,
}

/// A list or map whose end has not come yet.
struct Open {
    span: Span,
    anchor: usize,
    children: Vec<Rc<Node>>,
    weight: usize,
}

impl Builder<'_> {
    fn event(&mut self, event: Event<'_>, place: granit_parser::Span) -> Result<(), Diagnostic> {
        let span = Span::from(place.byte_range().unwrap_or_default());
        // `rule: ! args.force` would otherwise lose its negation without a word.
        if let Some(tag) = place.tag_span().and_then(|tag| tag.byte_range())
            && self.source.get(tag.clone()) != Some("!!str")
        {
            let help = "put an expression that starts with `!` in quotes";
            self.errors.push(Diagnostic::error(tag.into(), "YAML reads this as a tag", help));
        }
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let plain = matches!(style, ScalarStyle::Plain { .. }) && tag.is_none();
                self.add(Node::new(span, Body::Scalar { text: value.into_owned(), plain }), anchor_id, span)
            }
            Event::Alias { anchor_id, .. } => match self.anchors.get(&anchor_id) {
                Some(node) => self.add(node.clone(), 0, span),
                None => {
                    Err(Diagnostic::error(span, "this alias is inside its own anchor", "move it outside"))
                }
            },
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                self.open.push(Open { span, anchor: anchor_id, children: Vec::new(), weight: 0 });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(open) = self.open.pop() else { return Ok(()) };
                let body = match event {
                    Event::SequenceEnd { .. } => Body::List(open.children),
                    _ => Body::Map(self.fields(&open.children)),
                };
                self.add(Node::new(open.span.to(span), body), open.anchor, open.span)
            }
            _ => Ok(()),
        }
    }

    fn add(&mut self, node: Rc<Node>, anchor: usize, span: Span) -> Result<(), Diagnostic> {
        if node.depth + self.open.len() > NESTING_MAX {
            let message = format!("nesting passes the limit of {NESTING_MAX}");
            return Err(Diagnostic::error(span, message, "flatten this part"));
        }
        if anchor != 0 {
            self.anchors.insert(anchor, node.clone());
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.weight += node.weight;
                parent.children.push(node);
                if parent.weight > EXPANDED_BYTES_MAX {
                    let message =
                        format!("aliases expand past the limit of {} MiB", EXPANDED_BYTES_MAX >> 20);
                    return Err(Diagnostic::error(span, message, "share values through `tables` or `let`"));
                }
            }
            None if self.root.is_none() => self.root = Some(node),
            None if node.is_null() => {}
            None => {
                return Err(Diagnostic::error(span, "a second YAML document", "keep one document in a file"));
            }
        }
        Ok(())
    }

    /// Merged fields stand where their `<<` does. The map's own keys win, then the earlier merge.
    fn fields(&mut self, children: &[Rc<Node>]) -> Vec<Field> {
        let mut names = HashSet::new();
        let mut written = Vec::new();
        for [key, value] in children.as_chunks().0 {
            match &key.body {
                Body::Scalar { text, plain } if names.insert(text.clone()) => {
                    let field = Field { name: text.clone(), span: key.span, value: value.clone() };
                    written.push((*plain && text == "<<", field));
                }
                Body::Scalar { text, .. } => {
                    let message = format!("repeated key `{text}`");
                    self.errors.push(Diagnostic::error(key.span, message, "remove or rename one of the two"));
                }
                _ => {
                    self.errors.push(Diagnostic::error(key.span, "a key must be a name", "put it in quotes"))
                }
            }
        }
        let mut fields = Vec::new();
        for (is_merge, field) in written {
            let sources = match &field.value.body {
                _ if !is_merge => {
                    fields.push(field);
                    continue;
                }
                Body::List(items) => items.as_slice(),
                _ => std::slice::from_ref(&field.value),
            };
            for source in sources {
                let Body::Map(merged) = &source.body else {
                    self.errors.push(Diagnostic::error(field.span, "`<<` takes maps", "write `<<: *anchor`"));
                    continue;
                };
                fields.extend(merged.iter().filter(|field| names.insert(field.name.clone())).cloned());
            }
        }
        fields
    }
}
