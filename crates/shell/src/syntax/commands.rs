//! Lists, pipelines, compound commands and simple commands.

use std::cell::OnceCell;
use std::rc::Rc;

use super::{
    Assignment, INVALID, Kind, Node, Parser, Piece, Redirection, Simple, Target, UNSUPPORTED, Value, Word,
    ends_word,
};
use crate::Step;
use crate::word::{is_name_character, shown, span};

const CLOSERS: [&str; 8] = ["then", "elif", "else", "fi", "do", "done", "esac", "}"];
const CASE_ENDS: [&str; 3] = [";;&", ";;", ";&"];
const REDIRECTIONS: [&str; 12] = ["<<<", "<<-", "<<", "<&", "<>", "<", ">>", ">&", ">|", ">", "&>>", "&>"];

impl Parser<'_> {
    pub(super) fn program(mut self) -> Step<Node> {
        let list = self.list()?;
        if self.rest.is_empty() { Ok(list) } else { Err(INVALID) }
    }

    pub(super) fn list(&mut self) -> Step<Node> {
        let mut nodes = Vec::new();
        loop {
            self.skip_lines()?;
            if self.rest.is_empty()
                || self.rest.starts_with([')', ';'])
                || CLOSERS.iter().any(|closer| self.is_at_keyword(closer))
            {
                break;
            }
            let node = self.nested(Self::chain)?;
            if self.eat("&") {
                nodes.push(Node::Subshell(node.into()));
                continue;
            }
            nodes.push(node);
            if CASE_ENDS.iter().any(|end| self.rest.starts_with(end))
                || !self.eat(";") && !self.rest.starts_with('\n')
            {
                break;
            }
        }
        Ok(one_or(nodes, Node::Sequence))
    }

    fn list_until(&mut self, keyword: &str) -> Step<Node> {
        let list = self.list()?;
        self.expect_keyword(keyword)?;
        Ok(list)
    }

    fn chain(&mut self) -> Step<Node> {
        let (first, mut links) = (self.pipeline()?, Vec::new());
        while let Some(operator) = self.eat_one_of(&["&&", "||"]) {
            self.skip_lines()?;
            links.push((operator == "&&", self.pipeline()?));
        }
        Ok(if links.is_empty() { first } else { Node::Chain(first.into(), links) })
    }

    fn pipeline(&mut self) -> Step<Node> {
        let mut is_negated = false;
        loop {
            if self.eat_keyword("!") {
                is_negated = !is_negated;
            } else if self.eat_keyword("time") {
                self.eat_keyword("-p");
            } else {
                break;
            }
        }
        let mut stages = vec![self.command()?];
        while !self.rest.starts_with("||") && self.eat_one_of(&["|&", "|"]).is_some() {
            self.skip_lines()?;
            stages.push(self.command()?);
        }
        let node = one_or(stages, Node::Pipeline);
        Ok(if is_negated { Node::Not(node.into()) } else { node })
    }

    fn command(&mut self) -> Step<Node> {
        if let Some(name) = self.function_name() {
            self.skip_lines()?;
            return Ok(Node::Function(name, self.nested(Self::command)?.into()));
        }
        let Some(compound) = self.compound()? else { return self.simple().map(Node::Simple) };
        self.skip_blanks();
        let (start, mut redirections) = (self.rest, Vec::new());
        while let Some(redirection) = self.redirection()? {
            redirections.push(redirection);
            self.skip_blanks();
        }
        if redirections.is_empty() {
            return Ok(compound);
        }
        let text = text_between(start, self.rest);
        Ok(Node::Redirected(compound.into(), Simple { text, redirections, ..Simple::default() }))
    }

    fn function_name(&mut self) -> Option<String> {
        let has_keyword = self.eat_keyword("function");
        self.skip_blanks();
        let (name, rest) = span(self.rest, |it| is_name_character(it) || "-:.".contains(it));
        let after_brackets = rest.trim_start_matches(' ').strip_prefix("()");
        self.rest = after_brackets.or(has_keyword.then_some(rest)).filter(|_| !name.is_empty())?;
        Some(name.to_owned())
    }

    fn compound(&mut self) -> Step<Option<Node>> {
        Ok(Some(if self.eat("((") {
            Node::Test(vec![self.arithmetic_command()?])
        } else if self.eat("(") {
            let list = self.list()?;
            self.expect(")")?;
            Node::Subshell(list.into())
        } else if self.eat_keyword("{") {
            self.list_until("}")?
        } else if self.eat_keyword("if") {
            self.conditional()?
        } else if self.eat_keyword("while") {
            Node::While(self.list_until("do")?.into(), self.list_until("done")?.into())
        } else if self.eat_keyword("until") {
            Node::While(Node::Not(self.list_until("do")?.into()).into(), self.list_until("done")?.into())
        } else if self.eat_keyword("for") {
            self.for_loop()?
        } else if self.eat_keyword("case") {
            self.case()?
        } else if self.eat_keyword("[[") {
            self.test()?
        } else {
            return Ok(None);
        }))
    }

    fn arithmetic_command(&mut self) -> Step<Word> {
        if !self.is_bash {
            return Err(UNSUPPORTED);
        }
        Ok(vec![Piece { kind: self.arithmetic()?, is_quoted: true }])
    }

    fn conditional(&mut self) -> Step<Node> {
        let mut branches = Vec::new();
        while branches.is_empty() || self.eat_keyword("elif") {
            branches.push((self.list_until("then")?, self.list()?));
        }
        let otherwise = if self.eat_keyword("else") { self.list()? } else { Node::Sequence(Vec::new()) };
        self.expect_keyword("fi")?;
        Ok(Node::If(branches, otherwise.into()))
    }

    fn for_loop(&mut self) -> Step<Node> {
        self.skip_blanks();
        if self.eat("((") {
            let head = Node::Test(vec![self.arithmetic_command()?]);
            return Ok(Node::While(head.into(), self.loop_body()?));
        }
        let name = self.take(is_name_character).to_owned();
        self.skip_lines()?;
        let mut words = Vec::new();
        if self.eat_keyword("in") {
            while let Some(word) = self.word()? {
                words.push(word);
            }
        } else {
            words.push(vec![Piece { kind: Kind::Variable("@".into(), "", Vec::new()), is_quoted: true }]);
        }
        Ok(Node::For(name, words, self.loop_body()?))
    }

    fn loop_body(&mut self) -> Step<Box<Node>> {
        self.skip_blanks();
        self.eat(";");
        self.skip_lines()?;
        self.expect_keyword("do")?;
        self.list_until("done").map(Box::new)
    }

    fn case(&mut self) -> Step<Node> {
        let (mut words, mut bodies) = (vec![self.word()?.ok_or(INVALID)?], Vec::new());
        self.skip_lines()?;
        self.expect_keyword("in")?;
        self.skip_lines()?;
        while !self.eat_keyword("esac") {
            self.eat("(");
            loop {
                words.push(self.word()?.ok_or(INVALID)?);
                self.skip_blanks();
                if !self.eat("|") {
                    break;
                }
            }
            self.expect(")")?;
            bodies.push(self.list()?);
            self.eat_one_of(&CASE_ENDS);
            self.skip_lines()?;
        }
        Ok(Node::Case(words, bodies))
    }

    /// Only the words of a test can have effects, so its operators are passed over.
    fn test(&mut self) -> Step<Node> {
        let mut words = Vec::new();
        while !self.eat_keyword("]]") {
            match self.word()? {
                Some(word) => words.push(word),
                None if self.rest.starts_with('\n') => self.skip_lines()?,
                // In a regular expression, `#` after a bracket or a bar starts no comment.
                None if self.next()? == ';' || self.rest.starts_with('#') => return Err(UNSUPPORTED),
                None => {}
            }
        }
        Ok(Node::Test(words))
    }

    fn simple(&mut self) -> Step<Simple> {
        let (start, mut simple) = (self.rest, Simple::default());
        let mut end = start;
        loop {
            if let Some(redirection) = self.redirection()? {
                simple.redirections.push(redirection);
            } else if let Some(assignment) = if simple.words.is_empty() { self.assignment()? } else { None } {
                simple.assignments.push(assignment);
            } else if let Some(word) = self.word()? {
                simple.words.push(word);
            } else {
                break;
            }
            end = self.rest;
            self.skip_blanks();
        }
        if end.len() == start.len() {
            return Err(INVALID);
        }
        simple.text = text_between(start, end);
        Ok(simple)
    }

    fn assignment(&mut self) -> Step<Option<Assignment>> {
        let (name, rest) = span(self.rest, is_name_character);
        let appended = rest.strip_prefix("+=");
        let is_name = name.starts_with(|first: char| !first.is_ascii_digit());
        let Some(rest) = appended.or(rest.strip_prefix('=')).filter(|_| is_name) else { return Ok(None) };
        self.rest = rest;
        let value =
            if self.eat("(") { Value::Array(self.array()?) } else { Value::Scalar(self.bare_word()?) };
        Ok(Some(Assignment { name: name.to_owned(), appends: appended.is_some(), value }))
    }

    fn array(&mut self) -> Step<Vec<Word>> {
        let mut words = Vec::new();
        loop {
            self.skip_lines()?;
            if self.eat(")") && self.rest.chars().next().is_none_or(ends_word) {
                return Ok(words);
            }
            if self.rest.starts_with('[') {
                return Err(UNSUPPORTED);
            }
            words.push(self.word()?.ok_or(INVALID)?);
        }
    }

    fn redirection(&mut self) -> Step<Option<Redirection>> {
        let (digits, rest) = span(self.rest, |it| it.is_ascii_digit());
        let operator = REDIRECTIONS.into_iter().find(|operator| rest.starts_with(operator));
        let is_process = rest.starts_with("<(") || rest.starts_with(">(");
        let Some(operator) = operator.filter(|it| !is_process && (digits.is_empty() || !it.starts_with('&')))
        else {
            return Ok(None);
        };
        self.rest = rest;
        self.expect(operator)?;
        let descriptor = match digits {
            "" => u32::from(!operator.starts_with('<')),
            _ => digits.parse().map_err(|_| UNSUPPORTED)?,
        };
        // To zsh, `>!` is an operator.
        if self.rest.starts_with('!') {
            return Err(UNSUPPORTED);
        }
        let target = match operator {
            "<<" | "<<-" => Target::Text(self.document(operator == "<<-")?),
            _ => {
                let word = self.word()?.ok_or(INVALID)?;
                match operator {
                    "<<<" => Target::Text(Rc::new(OnceCell::from(word))),
                    "<" => Target::Read(word),
                    "<&" | ">&" => Target::Copy(word),
                    "<>" => return Err(UNSUPPORTED),
                    _ => Target::Write(word),
                }
            }
        };
        Ok(Some(Redirection { descriptor, target }))
    }
}

fn one_or(nodes: Vec<Node>, many: fn(Vec<Node>) -> Node) -> Node {
    <[Node; 1]>::try_from(nodes).map_or_else(many, |[node]| node)
}

fn text_between(start: &str, end: &str) -> String {
    shown(start.split_at(start.len() - end.len()).0.trim_end().chars())
}
