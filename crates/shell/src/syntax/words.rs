//! Quotes, substitutions and here-documents.

use std::cell::OnceCell;
use std::mem;
use std::rc::Rc;

use super::{INVALID, Kind, Node, Parser, Piece, UNSUPPORTED, Word, ends_word};
use crate::Step;
use crate::word::{UNKNOWN, is_name_character};

/// `@` is left out, since `${x@P}` runs what the value holds.
const OPERATORS: [&str; 16] =
    [":-", ":=", ":?", ":+", "-", "=", "?", "+", "##", "#", "%%", "%", "/", ":", "^", ","];

const SPECIAL_NAMES: &str = "@*#?-$!";

/// A here-document whose body starts on the next line.
pub(super) struct Document {
    end: String,
    strips_tabs: bool,
    is_quoted: bool,
    body: Rc<OnceCell<Word>>,
}

fn push_text(word: &mut Word, text: &str, is_quoted: bool) {
    match word.last_mut() {
        Some(Piece { kind: Kind::Text(last), is_quoted: was }) if *was == is_quoted => last.push_str(text),
        _ => word.push(Piece { kind: Kind::Text(text.to_owned()), is_quoted }),
    }
}

fn push_character(word: &mut Word, character: char, is_quoted: bool) {
    push_text(word, character.encode_utf8(&mut [0; 4]), is_quoted);
}

impl Parser<'_> {
    pub(super) fn word(&mut self) -> Step<Option<Word>> {
        self.skip_blanks();
        Ok(Some(self.bare_word()?).filter(|word| !word.is_empty()))
    }

    pub(super) fn bare_word(&mut self) -> Step<Word> {
        self.unquoted(ends_word)
    }

    fn unquoted(&mut self, ends: fn(char) -> bool) -> Step<Word> {
        let mut word = Word::new();
        loop {
            let text = self.take(|it| !ends(it) && !matches!(it, '\\' | '\'' | '"' | '$' | '`' | '<' | '>'));
            if !text.is_empty() {
                push_text(&mut word, text, false);
            }
            if self.eat("<(") || self.eat(">(") {
                word.push(Piece { kind: Kind::Process(self.substitution()?), is_quoted: true });
                continue;
            }
            if self.rest.chars().next().is_none_or(ends) {
                return Ok(word);
            }
            match self.next()? {
                '\\' if self.eat("\n") => {}
                '\\' => push_character(&mut word, self.next()?, true),
                '\'' => {
                    push_text(&mut word, self.take(|it| it != '\''), true);
                    self.expect("'")?;
                }
                '"' => self.double_quoted(&mut word)?,
                '$' if self.eat("\"") => self.double_quoted(&mut word)?,
                '$' if self.eat("'") => self.escapes(&mut word)?,
                other => self.expansion(other, &mut word, false)?,
            }
        }
    }

    fn double_quoted(&mut self, word: &mut Word) -> Step<()> {
        if self.rest.starts_with('"') {
            push_text(word, "", true);
        }
        self.quoted(word, "\"")?;
        self.expect("\"")
    }

    /// Reads as in double quotes, up to one of `ends` or the end of the text.
    fn quoted(&mut self, word: &mut Word, ends: &str) -> Step<()> {
        loop {
            let text = self.take(|it| !matches!(it, '\\' | '$' | '`') && !ends.contains(it));
            if !text.is_empty() {
                push_text(word, text, true);
            }
            if self.rest.chars().next().is_none_or(|next| ends.contains(next)) {
                return Ok(());
            }
            match self.next()? {
                '\\' if self.eat("\n") => {}
                '\\' if self.rest.starts_with(|it| "\\$`".contains(it) || ends.contains(it)) => {
                    push_character(word, self.next()?, true);
                }
                other => self.expansion(other, word, true)?,
            }
        }
    }

    /// `$'…'`. A character given by its number is not worked out.
    fn escapes(&mut self, word: &mut Word) -> Step<()> {
        push_text(word, "", true);
        loop {
            let character = match self.next()? {
                '\'' => return Ok(()),
                '\\' => match self.next()? {
                    'n' => '\n',
                    't' => '\t',
                    'r' => '\r',
                    same @ ('\\' | '\'' | '"') => same,
                    _ => UNKNOWN,
                },
                other => other,
            };
            push_character(word, character, true);
        }
    }

    /// What starts with `first`, which is plain text unless it opens an expansion.
    fn expansion(&mut self, first: char, word: &mut Word, is_quoted: bool) -> Step<()> {
        let kind = match first {
            '`' => self.nested(|parser| parser.backquoted(is_quoted))?,
            '$' if self.eat("((") => self.nested(Self::arithmetic)?,
            '$' if self.eat("(") => Kind::Output(self.substitution()?),
            '$' if self.eat("{") => self.nested(|parser| parser.braced(is_quoted))?,
            '$' if self.rest.starts_with('[') || self.rest.starts_with("\\\n") => return Err(UNSUPPORTED),
            '$' if self.rest.starts_with(|it| is_name_character(it) || SPECIAL_NAMES.contains(it)) => {
                let name = self.variable_name(false)?;
                // Bash expands braces and joins lines first, which would lengthen the name.
                let is_joined = self.rest.strip_prefix("\\\n").is_some_and(|it| !it.starts_with(ends_word));
                if is_joined || !is_quoted && self.rest.starts_with('{') {
                    return Err(UNSUPPORTED);
                }
                Kind::Variable(name, "", Word::new())
            }
            _ => {
                push_character(word, first, is_quoted);
                return Ok(());
            }
        };
        word.push(Piece { kind, is_quoted });
        Ok(())
    }

    fn variable_name(&mut self, is_braced: bool) -> Step<String> {
        match self.rest.chars().next().ok_or(INVALID)? {
            first if is_name_character(first) && (is_braced || !first.is_ascii_digit()) => {
                Ok(self.take(is_name_character).to_owned())
            }
            first if first.is_ascii_digit() || SPECIAL_NAMES.contains(first) => self.next().map(String::from),
            _ => Err(UNSUPPORTED),
        }
    }

    fn braced(&mut self, is_quoted: bool) -> Step<Kind> {
        let is_length = !self.rest.starts_with("#}") && self.eat("#");
        let mut name = self.variable_name(true)?;
        if self.eat("[") {
            name = format!("{name}[{}]", self.take(|it| is_name_character(it) || "@*-".contains(it)));
            self.eat("]").then_some(()).ok_or(UNSUPPORTED)?;
        }
        if self.eat("}") {
            return Ok(Kind::Variable(if is_length { "#".into() } else { name }, "", Word::new()));
        }
        let operator = self.eat_one_of(&OPERATORS).ok_or(UNSUPPORTED)?;
        let mut word = Word::new();
        if is_quoted {
            // Whether a single quote quotes here depends on the operator and the shell.
            self.quoted(&mut word, "}\"'")?;
            while self.eat("\"") {
                self.double_quoted(&mut word)?;
                self.quoted(&mut word, "}\"'")?;
            }
        } else {
            word = self.unquoted(|it| it == '}')?;
        }
        self.eat("}").then_some(Kind::Variable(name, operator, word)).ok_or(UNSUPPORTED)
    }

    /// After `((`, up to the `))` that closes it.
    pub(super) fn arithmetic(&mut self) -> Step<Kind> {
        let (mut word, mut open) = (Word::new(), 0_usize);
        loop {
            self.quoted(&mut word, "()'\"")?;
            match self.next()? {
                '(' => open += 1,
                ')' if open > 0 => open -= 1,
                ')' if self.eat(")") => return Ok(Kind::Arithmetic(word)),
                _ => return Err(UNSUPPORTED),
            }
        }
    }

    fn substitution(&mut self) -> Step<Node> {
        let outer = (mem::take(&mut self.documents), mem::replace(&mut self.in_substitution, true));
        let list = self.list()?;
        if !self.documents.is_empty() {
            return Err(UNSUPPORTED);
        }
        (self.documents, self.in_substitution) = outer;
        self.expect(")")?;
        Ok(list)
    }

    fn backquoted(&mut self, is_quoted: bool) -> Step<Kind> {
        let mut text = String::new();
        loop {
            match self.next()? {
                '`' => return self.inner(&text).program().map(Kind::Output),
                '\\' if self.rest.starts_with(['\\', '$', '`']) => text.push(self.next()?),
                // The backslash is dropped in double quotes, but not in a here-document.
                '\\' if is_quoted && self.rest.starts_with('"') => return Err(UNSUPPORTED),
                other => text.push(other),
            }
        }
    }

    /// Reads the word after `<<`.
    pub(super) fn document(&mut self, strips_tabs: bool) -> Step<Rc<OnceCell<Word>>> {
        self.take(|it| it == ' ' || it == '\t');
        let start = self.rest;
        let word = self.bare_word()?;
        let source = start.split_at(start.len() - self.rest.len()).0;
        if source.contains(['$', '\n']) || source.starts_with('#') {
            return Err(UNSUPPORTED);
        }
        let texts = word.iter().map(|piece| match &piece.kind {
            Kind::Text(text) => Ok(text.as_str()),
            _ => Err(UNSUPPORTED),
        });
        let end = texts.collect::<Step<String>>()?;
        let is_quoted = word.iter().map(|piece| piece.is_quoted).max().ok_or(INVALID)?;
        let body = Rc::default();
        self.documents.push(Document { end, strips_tabs, is_quoted, body: Rc::clone(&body) });
        Ok(body)
    }

    pub(super) fn document_bodies(&mut self) -> Step<()> {
        for document in mem::take(&mut self.documents) {
            let (text, mut word) = (self.document_text(&document)?, Word::new());
            if document.is_quoted {
                push_text(&mut word, &text, true);
            } else {
                self.nested(|parser| parser.inner(&text).quoted(&mut word, ""))?;
            }
            document.body.get_or_init(|| word);
        }
        Ok(())
    }

    fn document_text(&mut self, document: &Document) -> Step<String> {
        let mut text = String::new();
        while !self.rest.is_empty() {
            if document.strips_tabs {
                self.take(|it| it == '\t');
            }
            let after_end = self.rest.strip_prefix(&document.end).filter(|_| self.in_substitution);
            if let Some(rest) = after_end.filter(|rest| rest.starts_with(')')) {
                self.rest = rest;
                break;
            }
            let line = self.document_line(document.is_quoted);
            if line == document.end {
                break;
            }
            // Some releases of bash end the document at such a line, too.
            if self.in_substitution && line.starts_with(&document.end) && line.contains(')') {
                return Err(UNSUPPORTED);
            }
            text.extend([&line, "\n"]);
        }
        Ok(text)
    }

    fn document_line(&mut self, is_quoted: bool) -> String {
        let mut line = String::new();
        loop {
            let piece = self.take(|it| it != '\n');
            let backslashes = piece.len() - piece.trim_end_matches('\\').len();
            line.push_str(piece);
            if !self.eat("\n") || is_quoted || backslashes.is_multiple_of(2) {
                return line;
            }
            line.pop();
        }
    }
}
