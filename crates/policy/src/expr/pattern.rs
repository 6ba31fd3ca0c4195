//! The regular expressions that a policy holds, compiled once and kept small.
//!
//! A class such as `\w` has hundreds of ranges, and a repetition copies them all. But a pattern cannot tell most
//! characters apart. So each character of a text is first replaced by one that stands for all like it, and the
//! classes keep only those.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jsonschema::PatternCache;
use regex_automata::meta::Regex;
use regex_syntax::ast::{self, AssertionKind, Ast, ClassSetItem, Flag};
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind};
use regex_syntax::utf8::Utf8Sequences;
use serde_json::Value as Json;

/// The most that a pattern's automaton may take with its classes in full. Release 0.1 loads no larger one.
const FULL_BYTES_MAX: usize = 10 << 20;
/// Trying a pattern against that limit takes long, so it counts as this much memory.
const TRIAL_BYTES: usize = 512 << 10;
/// The most that an automaton needs for a range of bytes, and for any other part of a pattern.
const RANGE_BYTES: usize = 40;
const PART_BYTES: usize = 160;
/// About how many times smaller than [`bytes_at_most`] a large automaton is.
const ESTIMATE_SLACK: usize = 4;

/// By their texts.
pub(crate) type Compiled = HashMap<Arc<str>, Arc<Pattern>>;

pub(crate) struct Pattern {
    regex: Regex,
    /// From each first character up to the next, all are replaced by the second. ASCII stays as it is.
    alphabet: Vec<(char, char)>,
    /// The first of `\d`, `\w`, `\s`, `\b` and their opposites in it, which CEL reads as ASCII.
    pub(super) wide_class: Option<String>,
}

/// All of a policy's patterns, in expressions and in schemas.
pub(crate) struct Patterns {
    compiled: HashMap<Arc<str>, Result<Arc<Pattern>, String>>,
    in_schemas: (HashSet<String>, PatternCache),
    /// `None` once they have passed their limit.
    bytes_left: Option<usize>,
}

impl Patterns {
    pub(crate) fn within(bytes: usize) -> Self {
        Self { compiled: HashMap::new(), in_schemas: Default::default(), bytes_left: Some(bytes) }
    }

    pub(crate) fn is_full(&self) -> bool {
        self.bytes_left.is_none()
    }

    /// On failure it gives the reason.
    pub(super) fn compile(&mut self, source: &str) -> Result<Arc<Pattern>, String> {
        if let Some(known) = self.compiled.get(source) {
            return known.clone();
        }
        let pattern = self.make(source).map(Arc::new).map_err(|reason| {
            reason.lines().last().unwrap_or_default().trim_start_matches("error: ").to_owned()
        });
        self.compiled.entry(source.into()).or_insert(pattern).clone()
    }

    /// Counts a schema's patterns, which its validator compiles. `None` if they pass the limit.
    pub(crate) fn for_schema(&mut self, schema: &Json) -> Option<PatternCache> {
        let mut pending = vec![schema];
        while let Some(part) = pending.pop() {
            let keys =
                part.get("patternProperties").and_then(Json::as_object).into_iter().flat_map(|it| it.keys());
            for source in
                part.get("pattern").and_then(Json::as_str).into_iter().chain(keys.map(String::as_str))
            {
                if self.in_schemas.0.insert(source.to_owned()) {
                    self.count(ecma_bytes(source));
                }
            }
            pending.extend(part.as_array().into_iter().flatten());
            pending.extend(part.as_object().into_iter().flat_map(|keywords| keywords.values()));
        }
        self.bytes_left.map(|_| self.in_schemas.1.clone())
    }

    fn make(&mut self, source: &str) -> Result<Pattern, String> {
        let whole = regex_syntax::parse(source).map_err(|error| error.to_string())?;
        if bytes_at_most(&whole) > FULL_BYTES_MAX {
            self.count(TRIAL_BYTES);
            regex::RegexBuilder::new(source)
                .size_limit(FULL_BYTES_MAX)
                .build()
                .map_err(|error| error.to_string())?;
        }
        let alphabet = alphabet(&whole);
        let kept = alphabet.iter().map(|(_, kept)| ClassUnicodeRange::new(*kept, *kept));
        let kept = ClassUnicode::new(kept.chain([ClassUnicodeRange::new('\0', '\x7f')]));
        let mut builder = Regex::builder();
        builder.configure(Regex::config().nfa_size_limit(None));
        let regex = builder.build_from_hir(&narrowed(&whole, &kept)).map_err(|error| error.to_string())?;
        self.count(regex.memory_usage() + size_of_val(alphabet.as_slice()) + size_of::<Pattern>());
        Ok(Pattern { regex, alphabet, wide_class: wide_class(source) })
    }

    fn count(&mut self, bytes: usize) {
        self.bytes_left = self.bytes_left.and_then(|left| left.checked_sub(bytes));
    }
}

impl Pattern {
    pub(super) fn is_match(&self, text: &str) -> bool {
        let replace = |character| {
            let after = self.alphabet.partition_point(|(first, _)| *first <= character);
            after
                .checked_sub(1)
                .and_then(|index| self.alphabet.get(index))
                .map_or(character, |(_, kept)| *kept)
        };
        let text = if text.is_ascii() { Cow::Borrowed(text) } else { text.chars().map(replace).collect() };
        self.regex.is_match(&*text)
    }
}

/// Two characters are alike if each of the pattern's classes and literals holds both or neither.
fn alphabet(pattern: &Hir) -> Vec<(char, char)> {
    let words =
        pattern.properties().look_set().contains_word_unicode().then(|| regex_syntax::parse(r"\w").ok());
    let mut pending: Vec<_> = words.iter().flatten().chain([pattern]).collect();
    let mut classes = BTreeSet::<Vec<(char, char)>>::new();
    while let Some(part) = pending.pop() {
        match part.kind() {
            HirKind::Class(Class::Unicode(class)) => {
                classes.insert(class.iter().map(|range| (range.start(), range.end())).collect());
            }
            HirKind::Literal(bytes) => {
                classes.extend(String::from_utf8_lossy(&bytes.0).chars().map(|only| vec![(only, only)]));
            }
            other => pending.extend(other.subs()),
        }
    }
    // The classes that begin or end at each character.
    let mut edges = BTreeMap::from([('\u{80}', Vec::new())]);
    for (class, ranges) in classes.iter().enumerate() {
        let own = ranges.iter().flat_map(|(first, last)| [Some(*first), (*last..=char::MAX).nth(1)]);
        own.flatten().for_each(|edge| edges.entry(edge).or_default().push(class));
    }
    let (mut inside, mut firsts, mut alphabet) = (BTreeSet::new(), HashMap::new(), Vec::new());
    for (edge, classes) in edges {
        for class in classes {
            if !inside.remove(&class) {
                inside.insert(class);
            }
        }
        if !edge.is_ascii() {
            alphabet.push((edge, *firsts.entry(inside.clone()).or_insert(edge)));
        }
    }
    alphabet
}

fn narrowed(part: &Hir, kept: &ClassUnicode) -> Hir {
    let all = |parts: &[Hir]| parts.iter().map(|part| narrowed(part, kept)).collect();
    match part.kind() {
        HirKind::Class(Class::Unicode(class)) => {
            let mut narrow = class.clone();
            narrow.intersect(kept);
            if narrow.ranges().len() < class.ranges().len() {
                Hir::class(Class::Unicode(narrow))
            } else {
                part.clone()
            }
        }
        HirKind::Repetition(repetition) => Hir::repetition(repetition.with(narrowed(&repetition.sub, kept))),
        HirKind::Capture(capture) => narrowed(&capture.sub, kept),
        HirKind::Concat(parts) => Hir::concat(all(parts)),
        HirKind::Alternation(parts) => Hir::alternation(all(parts)),
        _ => part.clone(),
    }
}

/// The size of the pattern's automaton if no two ranges shared a state.
fn bytes_at_most(part: &Hir) -> usize {
    let inner = part.kind().subs().iter().map(bytes_at_most).fold(PART_BYTES, usize::saturating_add);
    let ranges = match part.kind() {
        HirKind::Repetition(it) => return inner.saturating_mul(it.max.unwrap_or(it.min).max(1) as usize),
        HirKind::Class(Class::Unicode(class)) => {
            class.iter().flat_map(|it| Utf8Sequences::new(it.start(), it.end())).map(|it| it.len()).sum()
        }
        HirKind::Class(Class::Bytes(class)) => class.ranges().len(),
        HirKind::Literal(bytes) => bytes.0.len(),
        _ => 0,
    };
    inner.saturating_add(RANGE_BYTES * ranges)
}

/// About what a schema's pattern takes. It is ECMAScript's, where `\d` and `\w` are ASCII and one can look around.
fn ecma_bytes(source: &str) -> usize {
    let plain =
        [r"\d", r"\D", r"\w", r"\W"].iter().fold(source.to_owned(), |text, class| text.replace(class, "_"));
    let plain = ["(?=", "(?!", "(?<=", "(?<!"].iter().fold(plain, |text, look| text.replace(look, "(?:"));
    regex_syntax::parse(&plain)
        .map_or(0, |pattern| bytes_at_most(&pattern).min(4 * FULL_BYTES_MAX) / ESTIMATE_SLACK)
}

/// A pattern that sets or clears the flag `u` has said what it means.
fn wide_class(source: &str) -> Option<String> {
    struct First(Option<ast::Span>);

    impl ast::Visitor for First {
        type Output = Option<ast::Span>;
        type Err = ();

        fn finish(self) -> Result<Self::Output, ()> {
            Ok(self.0)
        }

        fn visit_pre(&mut self, part: &Ast) -> Result<(), ()> {
            use AssertionKind::{EndLine, EndText, StartLine, StartText};
            let (flags, is_wide) = match part {
                Ast::Flags(set) => (Some(&set.flags), false),
                Ast::Group(group) => (group.flags(), false),
                Ast::Assertion(it) => (None, !matches!(it.kind, StartLine | EndLine | StartText | EndText)),
                _ => (None, matches!(part, Ast::ClassPerl(_))),
            };
            self.0 = self.0.or(is_wide.then_some(*part.span()));
            flags.and_then(|flags| flags.flag_state(Flag::Unicode)).map_or(Ok(()), |_| Err(()))
        }

        fn visit_class_set_item_pre(&mut self, item: &ClassSetItem) -> Result<(), ()> {
            self.0 = self.0.or(matches!(item, ClassSetItem::Perl(_)).then_some(*item.span()));
            Ok(())
        }
    }

    let span = ast::visit(&ast::parse::Parser::new().parse(source).ok()?, First(None)).ok()??;
    source.get(span.start.offset..span.end.offset).map(str::to_owned)
}
