//! Matches a program's arguments against its entries, and gives each word a role.

use super::{Language, Line, Names, Operands, Prints, Role};
use crate::Effect;
use crate::glob::{matches, overlap};
use crate::word::{NUMBER, UNKNOWN, is_exact, is_glob, is_unknown, shown, spelt};

#[derive(Default)]
pub struct Reading<'a> {
    /// `None` if no entry covers these subcommands.
    pub effect: Option<Effect>,
    pub says: Option<&'a str>,
    pub uses: Vec<(Role, &'a str)>,
    pub tail: Option<Tail>,
    pub prints: Prints,
    /// The operands that stand where the program has subcommands.
    pub subcommands: Vec<&'a str>,
    /// Why the words may mean something else.
    pub doubt: Option<String>,
}

/// The last words, when they are not the program's own: a command that it runs, or a script and its arguments.
pub struct Tail {
    pub role: Role,
    pub words: Vec<String>,
}

struct Given<'a> {
    name: &'a str,
    value: Option<&'a str>,
    /// How many subcommands came before it.
    depth: usize,
    /// False if it is abbreviated, or may be the value of an option that the catalogue lacks.
    is_sure: bool,
}

#[derive(Default)]
struct Scan<'a> {
    /// The lines that the subcommands so far have not ruled out.
    lines: Vec<&'a Line>,
    rest: &'a [String],
    operands: Vec<&'a str>,
    /// How many operands are subcommands, or may yet turn out to be.
    depth: usize,
    given: Vec<Given<'a>>,
    /// The last word, if it is an option that the catalogue lacks.
    strange: Option<&'a str>,
    has_unknown_option: bool,
    chosen: Option<Chosen<'a>>,
    reading: Reading<'a>,
}

/// What the lines that apply say together.
#[derive(Default)]
struct Chosen<'a> {
    lines: Vec<&'a Line>,
    depth: usize,
    stated: Option<&'a Line>,
    operands: Option<&'a Operands>,
    /// The role of operands that `operands` does not cover.
    otherwise: Option<Role>,
    prints: Prints,
}

impl<'a> Reading<'a> {
    pub fn new(lines: Vec<&'a Line>, arguments: &'a [String]) -> Self {
        let mut scan = Scan { lines, rest: arguments, ..Scan::default() };
        scan.follow_alias();
        let mut takes_options = true;
        while let Some(word) = scan.next() {
            if takes_options && word.len() > 1 && word.starts_with('-') {
                takes_options = word != "--";
                scan.option(word);
            } else {
                scan.has_unknown_option |= takes_options && word.starts_with(UNKNOWN);
                scan.operand(word);
            }
        }
        scan.finish()
    }
}

impl Role {
    fn is_tail(self) -> bool {
        matches!(self, Self::Command | Self::Tool | Self::Each | Self::Find)
    }

    fn is_tail_operand(self) -> bool {
        self.is_tail() || matches!(self, Self::File(_) | Self::Code(Language::Shell))
    }

    fn only_reads(self) -> bool {
        matches!(self, Self::Text | Self::Arg | Self::Read)
    }
}

impl Line {
    fn declared(&self) -> impl Iterator<Item = &str> {
        let conditions = self.conditions.iter().flat_map(Names::iter).map(|it| split_value(it).0);
        self.options.iter().flat_map(|(names, _)| names.iter()).chain(conditions)
    }

    fn has_risky_option(&self) -> bool {
        let roles = self.operands.iter().flat_map(|it| it.first.iter().chain(&it.repeated).chain(&it.last));
        let is_risky = self.effect >= Some(Effect::Discard) || roles.into_iter().any(|it| !it.only_reads());
        is_risky && !self.conditions.is_empty()
            || self.options.iter().any(|(_, role)| role.is_some_and(|role| !role.only_reads()))
    }
}

impl Chosen<'_> {
    fn role(&self, slot: usize, is_last: bool) -> Role {
        let stated = self
            .operands
            .and_then(|it| it.first.get(slot).copied().or(it.last.filter(|_| is_last)).or(it.repeated));
        stated.or(self.otherwise).unwrap_or(Role::Arg)
    }
}

fn split_value(option: &str) -> (&str, Option<&str>) {
    option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)))
}

/// The role in the last of the most specific lines that declare the option. A flag has none.
fn declaration(lines: &[&Line], depth: usize, name: &str) -> Option<Option<Role>> {
    let declarations = lines.iter().filter(|line| line.subcommands.len() <= depth).filter_map(|line| {
        let (_, role) = line.options.iter().find(|(names, _)| names.lists(name))?;
        Some((line.subcommands.len(), *role))
    });
    declarations.max_by_key(|(depth, _)| *depth).map(|(_, role)| role)
}

impl<'a> Scan<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().map(String::as_str)
    }

    fn declared(&self) -> impl Iterator<Item = &'a str> {
        self.lines.iter().filter(|line| line.subcommands.len() <= self.depth).flat_map(|line| line.declared())
    }

    fn take_tail(&mut self, role: Role, first: impl IntoIterator<Item = String>) {
        let words = first.into_iter().chain(std::mem::take(&mut self.rest).iter().cloned()).collect();
        self.reading.tail = Some(Tail { role, words });
    }

    /// Also hands all the words to `find`, whose grammar is its own.
    fn follow_alias(&mut self) {
        let mut lines =
            self.lines.iter().filter(|it| it.subcommands.len() == self.depth && it.conditions.is_empty());
        let Some(line) = lines.next_back() else { return };
        if let Some(alias) = &line.alias {
            self.take_tail(Role::Command, alias.iter().cloned());
        } else if line.roles() == [Role::Find] {
            self.take_tail(Role::Find, []);
        }
    }

    fn option(&mut self, word: &'a str) {
        let is_sure = self.strange.take().is_none();
        let (name, value) = split_value(word);
        let has_long_names = || self.declared().any(|it| it.len() > 2 && !it.starts_with("--"));
        if let Some(name) = self.known(name) {
            self.give(name, value, is_sure);
        } else if word == "--" {
            self.given.push(Given { name, value, depth: self.depth, is_sure });
        } else if !word.starts_with("--") && !has_long_names() {
            self.letters(word, is_sure);
        } else if let Some(name) = name.strip_prefix('-').and_then(|name| self.known(name)) {
            self.give(name, value, is_sure);
        } else {
            self.has_unknown_option |= !is_exact(name);
            self.strange = value.is_none().then_some(word);
            self.reading.uses.extend(value.map(|value| (Role::Arg, value)));
            // Most programs take the start of a long option for the whole.
            let wholes: Vec<_> =
                self.declared().filter(|it| it.starts_with("--") && it.starts_with(name)).collect();
            let value = value.or(self.rest.first().map(String::as_str));
            let names = wholes.into_iter().chain([name]);
            self.given.extend(names.map(|name| Given { name, value, depth: self.depth, is_sure: false }));
        }
    }

    fn known(&self, name: &'a str) -> Option<&'a str> {
        self.declared().any(|it| matches(it, name)).then_some(name)
    }

    /// `-abc` as `-a -b -c`, where the first letter that takes a value takes the rest.
    fn letters(&mut self, word: &'a str, mut is_sure: bool) {
        let mut letters = word.chars();
        letters.next();
        while let Some(letter) = letters.next() {
            let is_letter = |it: &&str| it.strip_prefix('-').is_some_and(|it| it.chars().eq([letter]));
            let name = self.declared().find(is_letter);
            match name {
                Some(name) if declaration(&self.lines, self.depth, name).flatten().is_some() => {
                    self.strange = None;
                    return self.give(name, Some(letters.as_str()).filter(|it| !it.is_empty()), is_sure);
                }
                Some(name) => self.give(name, None, is_sure),
                None if letter.is_ascii_digit() => {}
                None if letter.is_ascii_alphabetic() => (self.strange, is_sure) = (Some(word), false),
                None => {
                    self.has_unknown_option |= !is_exact(&letter.to_string()) && letter != NUMBER;
                    return;
                }
            }
        }
    }

    fn give(&mut self, name: &'a str, mut value: Option<&'a str>, is_sure: bool) {
        let role = declaration(&self.lines, self.depth, name).flatten();
        if role.is_some() && value.is_none() {
            value = self.next();
        }
        if let Some(role) = role.filter(|role| role.is_tail()) {
            self.take_tail(role, value.take().map(String::from));
        }
        self.given.push(Given { name, value, depth: self.depth, is_sure });
    }

    fn operand(&mut self, word: &'a str) {
        let strange = self.strange.take();
        let is_subcommand = self.operands.len() == self.depth && self.descend(word);
        if is_subcommand {
            self.operands.push(word);
            self.follow_alias();
        } else {
            // Options that come later cannot make an operand a command, so one choice serves.
            let chosen = self.chosen.take().unwrap_or_else(|| self.choose());
            let role = chosen.role(self.operands.len().saturating_sub(chosen.depth), false);
            self.chosen = Some(chosen);
            // BSD's sed is written `sed -i '' SCRIPT`.
            if word.is_empty() && role == Role::Code(Language::Sed) {
                return;
            }
            if !role.is_tail_operand() {
                return self.operands.push(word);
            }
            self.take_tail(role, [word.to_owned()]);
        }
        if let Some(option) = strange {
            let option = shown(option.chars());
            self.reading.doubt =
                Some(format!("has `{option}`, and the catalogue does not say if that takes a value"));
        }
    }

    fn descend(&mut self, word: &'a str) -> bool {
        let depth = self.depth;
        let mut patterns =
            self.lines.iter().filter_map(|line| line.subcommands.get(depth)).flat_map(Names::iter).peekable();
        self.reading.subcommands.extend(patterns.peek().map(|_| word));
        if !is_exact(word) {
            let glob = spelt(&word.replace(UNKNOWN, "*"));
            if patterns.any(|it| !matches(it, word) && overlap(&glob, it).is_some()) {
                self.reading.doubt = Some("has a subcommand that is not spelt out".into());
            }
        }
        self.lines.retain(|line| line.subcommands.get(depth).is_none_or(|names| names.has(word)));
        let descends = self.lines.iter().any(|line| line.subcommands.len() > depth);
        self.depth += usize::from(descends);
        descends
    }

    /// `None` if the line's options are not given, or else whether they surely are.
    fn meets(&self, line: &Line) -> Option<bool> {
        line.conditions.iter().try_fold(true, |is_sure, options| {
            let met = options.iter().map(split_value).filter_map(|(name, wanted)| {
                // In `git -C x branch`, the `-C` is not that of `branch`.
                let is_own = |it: &&Given| it.value.is_none() || it.depth >= line.subcommands.len();
                let mut given = self.given.iter().filter(is_own).filter(|it| matches(name, it.name));
                let fits =
                    |it: &Given| wanted.is_none_or(|wanted| it.value.is_some_and(|it| matches(wanted, it)));
                given
                    .any(|it| fits(it) || it.value.is_some_and(is_unknown))
                    .then(|| self.is_sure(name, wanted))
            });
            Some(met.max()? && is_sure)
        })
    }

    /// Whether nothing casts doubt on the option or takes it back, as `--dry-run=false` and `--no-dry-run` do.
    fn is_sure(&self, name: &str, wanted: Option<&str>) -> bool {
        let takes_value = declaration(&self.lines, self.depth, name).flatten().is_some();
        self.given.iter().all(|given| match (matches(name, given.name), wanted) {
            (true, Some(wanted)) => given.is_sure && given.value.is_some_and(|value| matches(wanted, value)),
            (true, None) => given.is_sure && (takes_value || given.value.is_none()),
            (false, Some(_)) => !takes_value || !self.are_synonyms(name, given.name),
            (false, None) => !given.name.starts_with("--no-") || self.known(given.name).is_some(),
        })
    }

    fn are_synonyms(&self, one: &str, other: &str) -> bool {
        self.lines
            .iter()
            .flat_map(|line| &line.options)
            .any(|(names, _)| names.lists(one) && names.lists(other))
    }

    fn choose(&self) -> Chosen<'a> {
        let mut lines: Vec<_> =
            self.lines.iter().copied().filter(|it| it.subcommands.len() <= self.depth).collect();
        lines.sort_by_key(|line| (!line.conditions.is_empty(), line.subcommands.len()));
        let met: Vec<_> = lines.into_iter().filter_map(|line| Some((line, self.meets(line)?))).collect();
        let depth = met.iter().map(|(line, _)| line.subcommands.len()).max().unwrap_or(0);
        let mut chosen = Chosen { depth, ..Chosen::default() };
        for (line, is_sure) in met {
            let is_deepest = line.subcommands.len() == depth;
            let so_far = chosen.stated.and_then(|line| line.effect);
            let so_far = so_far.or(chosen.operands.map(|_| Effect::Look)).unwrap_or(Effect::Unknown);
            let lowers = line.effect.is_some_and(|effect| effect < so_far);
            if lowers && !line.conditions.is_empty() && !(is_sure && is_deepest) {
                continue;
            }
            chosen.lines.push(line);
            if line.effect.is_some() && (is_deepest || !line.conditions.is_empty()) {
                chosen.stated = Some(line);
            }
            if is_deepest {
                chosen.operands = line.operands.as_ref().or(chosen.operands);
                chosen.prints = line.prints.unwrap_or(chosen.prints);
            } else if let Some(operands) = &line.operands {
                chosen.otherwise = operands.repeated;
            }
        }
        chosen
    }

    fn finish(mut self) -> Reading<'a> {
        let chosen = self.choose();
        if self.has_unknown_option && self.lines.iter().any(|line| line.has_risky_option()) {
            self.reading.doubt = Some("has a word that is not known, and may be any option".into());
        }
        let mut reading = self.reading;
        let operands = self.operands.get(chosen.depth..).unwrap_or_default();
        let asks_for_help = matches!(*self.given, [Given { name: "--help" | "--version", value: None, .. }]);
        if asks_for_help && operands.is_empty() && reading.tail.is_none() {
            return Reading { effect: Some(Effect::Look), doubt: reading.doubt, ..Reading::default() };
        }
        let is_covered = chosen.operands.is_some() || reading.tail.is_some();
        reading.effect = chosen.stated.and_then(|line| line.effect).or(is_covered.then_some(Effect::Look));
        reading.says = chosen.stated.and_then(|line| line.says.as_deref());
        reading.prints = chosen.prints;
        for given in &self.given {
            let role = declaration(&chosen.lines, given.depth, given.name)
                .or_else(|| declaration(&self.lines, given.depth, given.name));
            let role = role.flatten().or(given.is_sure.then_some(Role::Arg));
            reading.uses.extend(role.zip(given.value));
        }
        for (slot, &word) in operands.iter().enumerate() {
            reading.uses.push((chosen.role(slot, slot + 1 == operands.len()), word));
            // A glob may stand for several words, and so fill the next place too.
            if is_glob(word) {
                let repeated =
                    chosen.operands.and_then(|it| it.repeated).filter(|it| *it != chosen.role(slot, false));
                reading.uses.extend(repeated.map(|role| (role, word)));
            }
        }
        if let Some(stated) = chosen.operands {
            reading.uses.extend(stated.implied.iter().map(|(role, word)| (*role, word.as_str())));
            // Code that is not given as an operand is read from the input.
            match stated.first.get(operands.len()).filter(|_| reading.tail.is_none()) {
                Some(&(Role::File(language) | Role::Code(language @ (Language::Sql | Language::Patch)))) => {
                    reading.uses.push((Role::File(language), "-"));
                }
                Some(Role::Each) => {
                    reading.tail = Some(Tail { role: Role::Each, words: vec!["echo".into()] })
                }
                _ => {}
            }
        }
        reading
    }
}
