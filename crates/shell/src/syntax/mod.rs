//! Bash's grammar, read in one pass with no backtracking. What shells would read in different ways is refused.

mod commands;
mod words;

use std::cell::OnceCell;
use std::rc::Rc;

use crate::word::span;
use crate::{MAX_DEPTH, Step, TOO_DEEP, Unreadable};

const INVALID: Unreadable = "is not complete shell syntax";
const UNSUPPORTED: Unreadable = "uses shell syntax that the gate does not read";

pub enum Node {
    Simple(Simple),
    Sequence(Vec<Node>),
    /// Each later node runs after a success (`&&`, true) or a failure (`||`, false).
    Chain(Box<Node>, Vec<(bool, Node)>),
    Pipeline(Vec<Node>),
    Not(Box<Node>),
    /// Also a command in the background.
    Subshell(Box<Node>),
    /// Conditions with their bodies, and the `else`.
    If(Vec<(Node, Node)>, Box<Node>),
    While(Box<Node>, Box<Node>),
    For(String, Vec<Word>, Box<Node>),
    /// The subject and patterns, and the bodies.
    Case(Vec<Word>, Vec<Node>),
    Function(String, Rc<Node>),
    /// `[[ … ]]` or `(( … ))`.
    Test(Vec<Word>),
    /// A compound command, and its redirections as a command of no words.
    Redirected(Box<Node>, Simple),
}

#[derive(Default)]
pub struct Simple {
    pub text: String,
    pub assignments: Vec<Assignment>,
    pub words: Vec<Word>,
    pub redirections: Vec<Redirection>,
}

pub struct Assignment {
    pub name: String,
    pub appends: bool,
    pub value: Value,
}

pub enum Value {
    Scalar(Word),
    Array(Vec<Word>),
}

pub struct Redirection {
    pub descriptor: u32,
    pub target: Target,
}

pub enum Target {
    Read(Word),
    Write(Word),
    /// `>&` or `<&`: another descriptor, or a file.
    Copy(Word),
    /// A here-string, or a here-document, whose body is filled in when its line ends.
    Text(Rc<OnceCell<Word>>),
}

pub type Word = Vec<Piece>;

pub struct Piece {
    pub kind: Kind,
    pub is_quoted: bool,
}

pub enum Kind {
    Text(String),
    /// `${NAME OPERATOR WORD}`. The operator of a plain variable is empty.
    Variable(String, &'static str, Word),
    Output(Node),
    Process(Node),
    Arithmetic(Word),
}

/// Other shells read `((a))` as subshells, so it is taken as arithmetic only if `is_bash`.
pub fn parse(text: &str, is_bash: bool) -> Step<Node> {
    Parser { rest: text, is_bash, ..Parser::default() }.program()
}

#[derive(Default)]
struct Parser<'a> {
    rest: &'a str,
    depth: usize,
    is_bash: bool,
    in_substitution: bool,
    documents: Vec<words::Document>,
}

fn ends_word(character: char) -> bool {
    matches!(character, ' ' | '\t' | '\n' | ';' | '&' | '|' | '(' | ')' | '<' | '>')
}

impl<'a> Parser<'a> {
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        if self.depth == MAX_DEPTH {
            return Err(TOO_DEEP);
        }
        self.depth += 1;
        let result = read(self);
        self.depth -= 1;
        result
    }

    /// For text that is read apart: a here-document's body, or what stands in backquotes.
    fn inner<'b>(&self, text: &'b str) -> Parser<'b> {
        Parser { rest: text, depth: self.depth, is_bash: self.is_bash, ..Parser::default() }
    }

    fn next(&mut self) -> Step<char> {
        let mut characters = self.rest.chars();
        let next = characters.next().ok_or(INVALID)?;
        self.rest = characters.as_str();
        Ok(next)
    }

    fn take(&mut self, test: impl Fn(char) -> bool) -> &'a str {
        let taken;
        (taken, self.rest) = span(self.rest, test);
        taken
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn eat_one_of(&mut self, prefixes: &[&'static str]) -> Option<&'static str> {
        prefixes.iter().copied().find(|prefix| self.eat(prefix))
    }

    fn expect(&mut self, prefix: &str) -> Step<()> {
        self.eat(prefix).then_some(()).ok_or(INVALID)
    }

    fn is_at_keyword(&self, keyword: &str) -> bool {
        self.rest.strip_prefix(keyword).is_some_and(|rest| rest.chars().next().is_none_or(ends_word))
    }

    fn eat_keyword(&mut self, keyword: &str) -> bool {
        self.skip_blanks();
        self.is_at_keyword(keyword) && self.eat(keyword)
    }

    fn expect_keyword(&mut self, keyword: &str) -> Step<()> {
        self.eat_keyword(keyword).then_some(()).ok_or(INVALID)
    }

    /// Also a comment, up to its line's end.
    fn skip_blanks(&mut self) {
        while self.eat(" ") || self.eat("\t") || self.eat("\\\n") {}
        if self.rest.starts_with('#') {
            self.take(|character| character != '\n');
        }
    }

    fn skip_lines(&mut self) -> Step<()> {
        self.skip_blanks();
        while self.eat("\n") {
            self.document_bodies()?;
            self.skip_blanks();
        }
        Ok(())
    }
}
