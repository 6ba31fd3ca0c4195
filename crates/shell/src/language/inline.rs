//! Finds the calls in Python, JavaScript, Ruby, Perl or PHP, with the arguments that are plainly written.
//! It sees through what a model writes in good faith, and not through code that was made to hide a call.

use std::collections::HashMap;

use super::after;
use crate::word::{ANY, UNKNOWN, is_name_character, span};

/// The most tokens of one expression that are read, which keeps nested calls linear.
const EXPRESSION_TOKENS: usize = 96;
/// The longest value that names are filled into.
const VALUE_BYTES: usize = 256;
/// Their result is their argument, or their arguments joined as a path.
const TRANSPARENT: [&str; 12] = [
    "Path",
    "join",
    "expanduser",
    "resolve",
    "abspath",
    "realpath",
    "expand_path",
    "str",
    "require",
    "__import__",
    "import_module",
    "glob",
];
const TEMPORARY: [&str; 4] = ["mkdtemp", "mkdtempSync", "NamedTemporaryFile", "TemporaryDirectory"];

pub struct Call {
    /// With its module, as in `os.system`, whatever name that was imported under.
    pub name: String,
    /// For `value.method()`: `.method` and the value.
    pub method: Option<(String, String)>,
    /// Those that have no keyword, and a few that do. A list is given as quoted shell words.
    pub arguments: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'a> {
    Name(&'a str),
    /// A string's source, and whether it has `{…}` in it to fill in.
    Text(&'a str, bool),
    Mark(char),
}
use Token::{Mark, Name, Text};

#[derive(Default)]
struct Reader<'a> {
    /// The last text or module that each name was bound to.
    values: HashMap<&'a str, String>,
    calls: Vec<Call>,
}

/// In Perl and Ruby, backquotes run a command and a call needs no brackets.
pub fn calls(code: &str, is_perl: bool) -> Vec<Call> {
    let (mut tokens, mut filled) = (Vec::new(), Vec::new());
    tokenize(code, is_perl, &mut tokens, &mut filled);
    for code in filled {
        tokens.push(Mark('\n'));
        tokenize(code, is_perl, &mut tokens, &mut Vec::new());
    }
    let mut reader = Reader::default();
    for at in 0..tokens.len() {
        let (before, rest) = tokens.split_at(at);
        reader.bind(before, rest);
        match rest {
            [Name(name), Mark('('), rest @ ..] => reader.call(before, name, rest),
            [Name(name), rest @ ..] if is_perl && matches!(rest, [Text(..) | Name(_), ..]) => {
                reader.call(before, name, rest);
            }
            _ => {}
        }
    }
    reader.calls
}

/// `filled` gets the code inside strings.
fn tokenize<'a>(mut rest: &'a str, is_perl: bool, tokens: &mut Vec<Token<'a>>, filled: &mut Vec<&'a str>) {
    while let Some(next) = rest.chars().next() {
        let starts_line = matches!(tokens.last(), None | Some(Mark('\n' | ';')));
        let (name, after_name) = span(rest, is_name_character);
        if !name.is_empty() {
            tokens.push(Name(name));
            rest = after_name;
        } else if starts_line && (next == '#' || rest.starts_with("//")) {
            rest = span(rest, |it| it != '\n').1;
        } else if let Some(after) =
            rest.strip_prefix("%x").filter(|it| is_perl && it.starts_with(['(', '[', '{']))
        {
            tokens.extend([Name("qx"), Mark('(')]);
            rest = after;
        } else if let Some((text, after_text)) = string(rest, next) {
            let prefix = tokens.pop_if(|it| matches!(it, Name("f" | "r" | "b" | "rf" | "fr" | "rb" | "u")));
            let fills =
                next == '`' || is_perl && next == '"' || matches!(prefix, Some(Name(it)) if it.contains('f'));
            if fills {
                filled.extend(text.split('{').skip(1).filter_map(|it| Some(it.split_once('}')?.0)));
            }
            tokens.extend((is_perl && next == '`').then_some(Name("system")));
            tokens.push(Text(text, fills));
            rest = after_text;
        } else {
            let mut characters = rest.chars();
            characters.nth(usize::from(next == '\\'));
            rest = characters.as_str();
            tokens.extend((!" \t\r$\\".contains(next)).then_some(Mark(next)));
        }
    }
}

/// A quote that is not closed on its line is taken to stand in a comment or a pattern.
fn string(text: &str, quote: char) -> Option<(&str, &str)> {
    let inside = text.strip_prefix(['\'', '"', '`'])?;
    let pair = String::from_iter([quote; 2]);
    let (inside, pair) = inside.strip_prefix(&pair).map_or((inside, ""), |inside| (inside, &pair));
    let mut rest = after(inside, quote)?;
    while !rest.starts_with(pair) {
        rest = after(rest, quote)?;
    }
    let content = inside.get(..inside.len() - rest.len() - 1)?;
    let is_open = pair.is_empty() && quote != '`' && content.contains('\n');
    Some((content, rest.strip_prefix(pair)?)).filter(|_| !is_open)
}

fn unescaped(text: &str, fills: bool) -> String {
    let (mut value, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        match character {
            '\\' => match characters.next() {
                Some('n') => value.push('\n'),
                Some(same @ ('\\' | '\'' | '"' | '`')) => value.push(same),
                other => value.extend(['\\'].into_iter().chain(other)),
            },
            '{' if fills => {
                value.truncate(value.trim_end_matches(['$', '#']).len());
                value.push(UNKNOWN);
                characters.find(|it| *it == '}');
            }
            other => value.push(other),
        }
    }
    value
}

/// Splits at the commas outside brackets, up to the end of the call, list or statement. `None` if that is far off.
fn items<'t, 'a>(tokens: &'t [Token<'a>], ends: &str) -> Option<Vec<&'t [Token<'a>]>> {
    let (mut items, mut start, mut open) = (Vec::new(), 0, 0_usize);
    for (at, token) in tokens.iter().chain([&Mark(')')]).enumerate().take(EXPRESSION_TOKENS) {
        match *token {
            Mark('(' | '[' | '{') => open += 1,
            Mark(')' | ']' | '}') if open > 0 => open -= 1,
            Mark(mark) if open == 0 && (",)]}".contains(mark) || ends.contains(mark)) => {
                let item = tokens.get(start..at)?;
                let item = item.strip_prefix(&[Mark('\n')]).unwrap_or(item);
                items.extend((!item.is_empty()).then_some(item));
                start = at + 1;
                if mark != ',' {
                    return Some(items);
                }
            }
            _ => {}
        }
    }
    None
}

/// The end of `tokens` that a method is called on, such as `os.path` or `Path('a')`.
fn receiver<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let (mut open, mut follows_name) = (0_usize, false);
    let length = tokens.iter().rev().take(EXPRESSION_TOKENS).take_while(|token| {
        let is_name = matches!(token, Name(_));
        let belongs = open > 0 || matches!(token, Mark('.' | ')')) || is_name && !follows_name;
        open = (open + usize::from(**token == Mark(')'))).saturating_sub(usize::from(**token == Mark('(')));
        follows_name = is_name;
        belongs
    });
    tokens.split_at(tokens.len() - length.count()).1
}

impl<'a> Reader<'a> {
    fn bind(&mut self, before: &[Token<'a>], rest: &[Token<'a>]) {
        let (name, value) = match *rest {
            [Name("from"), Name(module), Name("import"), ref rest @ ..] => {
                let rest = rest.strip_prefix(&[Mark('(')]).unwrap_or(rest);
                for item in items(rest, "\n;").unwrap_or_default() {
                    if let (Some(Name(name)), Some(Name(alias))) = (item.first(), item.last()) {
                        self.keep(alias, &[module, ".", name]);
                    }
                }
                return;
            }
            [Name(module), Name("as"), Name(name), ..] if !self.values.contains_key(name) => {
                (name, module.into())
            }
            [Name("as"), Name(name), ..] if before.last() == Some(&Mark(')')) => {
                (name, self.value(receiver(before)))
            }
            [Name(name), Name("from"), Text(module, _), ..] => (name, module.into()),
            [Name("for"), Name(name), ..] => (name, UNKNOWN.into()),
            [Name(name), Mark('='), ref rest @ ..]
                if !matches!(before.last(), Some(Mark('.' | '(' | ','))) =>
            {
                match items(rest, "\n;").as_deref() {
                    Some([[Mark('=' | '>' | '~'), ..], ..]) => return,
                    Some([item, ..]) => (name, self.argument(item)),
                    _ => (name, UNKNOWN.into()),
                }
            }
            _ => return,
        };
        self.keep(name, &[&value]);
    }

    fn keep(&mut self, name: &'a str, pieces: &[&str]) {
        let is_short = pieces.iter().map(|piece| piece.len()).sum::<usize>() <= VALUE_BYTES;
        self.values.insert(name, if is_short { pieces.concat() } else { UNKNOWN.into() });
    }

    fn call(&mut self, before: &[Token], name: &str, rest: &[Token]) {
        if matches!(before.last(), Some(Name("def" | "function"))) {
            return;
        }
        let mut arguments = Vec::new();
        for item in items(rest, ";").unwrap_or_else(|| vec![rest.get(..1).unwrap_or_default(), &[]]) {
            match item {
                [Name("cwd"), Mark('='), folder @ ..]
                | [Mark('{'), Name("cwd"), Mark(':'), folder @ .., _] => {
                    let arguments = vec![self.value(folder)];
                    self.calls.push(Call { name: "chdir".into(), method: None, arguments });
                }
                [Name("mode" | "args" | "path" | "data"), Mark('='), value @ ..] => {
                    arguments.push(self.argument(value))
                }
                [Mark('{'), ..] if item.contains(&Name("method")) => arguments.push(UNKNOWN.into()),
                [Name(_), Mark('='), ..] | [Mark('{'), ..] => {}
                _ => arguments.push(self.argument(item)),
            }
        }
        let (name, method) = match before.strip_suffix(&[Mark('.')]).map(receiver) {
            None => {
                (self.values.get(name).filter(|it| !it.contains(UNKNOWN)).map_or(name, |it| it).into(), None)
            }
            Some(tokens) => {
                let value = self.value(tokens);
                let module = match tokens.last() {
                    Some(Name(last)) if value.contains(UNKNOWN) => last,
                    _ => value.as_str(),
                };
                (format!("{module}.{name}"), Some((format!(".{name}"), value)))
            }
        };
        self.calls.push(Call { name, method, arguments });
    }

    fn argument(&self, tokens: &[Token]) -> String {
        let [Mark('['), inside @ .., Mark(']')] = tokens else { return self.value(tokens) };
        let words = items(inside, "").unwrap_or_default().into_iter().map(|item| self.value(item));
        words.map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect::<Vec<_>>().join(" ")
    }

    /// A text, or texts joined by `+`, by `/` or as a path.
    fn value(&self, tokens: &[Token]) -> String {
        let mut value = String::new();
        for (token, next) in tokens.iter().zip(tokens.iter().skip(1).map(Some).chain([None])) {
            match (*token, next) {
                (Name("home" | "homedir"), Some(Mark('('))) | (Name("HOME") | Text("HOME", _), _) => {
                    value = "~".into()
                }
                (Name("cwd" | "getcwd"), Some(Mark('('))) => value.push('.'),
                (Name(name), _) if TEMPORARY.contains(&name) => return format!("/tmp/tmp{ANY}"),
                (Name("executable"), _) => value.push_str("python"),
                (Name("name"), None) if tokens.ends_with(&[Mark('.'), *token]) => {}
                (Name(name), Some(Mark('('))) if TRANSPARENT.contains(&name) => {}
                (Name("os" | "path" | "pathlib" | "Path" | "sys"), Some(Mark('.'))) => {}
                (Name(name), _) => match self.values.get(name) {
                    Some(bound) if value.len() + bound.len() <= VALUE_BYTES => value.push_str(bound),
                    _ => value.push(UNKNOWN),
                },
                (Text(text, fills), _) => value.push_str(&unescaped(text, fills)),
                (Mark('/' | ','), _) => value.push('/'),
                (Mark('+' | '(' | ')' | ']' | '.' | '\n'), _) => {}
                (Mark(_), _) => value.push(UNKNOWN),
            }
        }
        if tokens.is_empty() { UNKNOWN.into() } else { value }
    }
}
