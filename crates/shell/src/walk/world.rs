//! One state that the shell may be in.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::paths::normalised;
use super::size;
use crate::Place;

pub const BLANKS: &str = " \t\n";
/// Longer values that were assigned apart are taken to differ, so that comparing states stays cheap.
const COMPARED_BYTES: usize = 1024;

#[derive(Clone, Default)]
pub struct World {
    /// `None` if it is not known.
    pub folder: Option<Rc<str>>,
    /// An absent variable may hold anything. `@` has the arguments, and the names with brackets hold the folder stack
    /// and each function's number.
    variables: Rc<BTreeMap<Rc<str>, Rc<[String]>>>,
    /// The shell cannot be in this state. It is kept only while no other is left, so that dead code is judged too.
    pub is_dead: bool,
}

impl World {
    pub fn new(place: Place) -> Self {
        Self::shell(normalised(place.cwd).map(Rc::from), normalised(place.home).as_deref())
    }

    /// A new shell, which may not have been given the variables of this one.
    pub fn child(&self) -> Self {
        Self::shell(self.folder.clone(), self.text("HOME"))
    }

    fn shell(folder: Option<Rc<str>>, home: Option<&str>) -> Self {
        let known =
            [("IFS", Some(BLANKS)), ("TMPDIR", Some("/tmp")), ("HOME", home), ("PWD", folder.as_deref())];
        let variables =
            known.into_iter().filter_map(|(name, value)| Some((name.into(), [value?.into()].into())));
        Self { variables: Rc::new(variables.collect()), folder, is_dead: false }
    }

    pub fn dead(&self) -> Self {
        Self { is_dead: true, ..self.clone() }
    }

    pub fn size(&self) -> usize {
        self.variables.len()
    }

    pub fn get(&self, name: &str) -> Option<Rc<[String]>> {
        self.variables.get(name).cloned()
    }

    pub fn text(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(|values| values.first().map_or("", String::as_str))
    }

    pub fn set(&mut self, name: &str, values: Option<Rc<[String]>>) {
        let variables = Rc::make_mut(&mut self.variables);
        match values {
            Some(values) => variables.insert(name.into(), values),
            None => variables.remove(name),
        };
    }

    pub fn set_text(&mut self, name: &str, value: Option<&str>) {
        self.set(name, value.map(|value| [value.to_owned()].into()));
    }

    /// Whether all that `other` can do, this one can.
    pub fn covers(&self, other: &Self) -> bool {
        (self.folder.is_none() || self.folder == other.folder)
            && (Rc::ptr_eq(&self.variables, &other.variables)
                || self.variables.iter().all(|(name, values)| other.has(name, values)))
    }

    fn has(&self, name: &str, values: &Rc<[String]>) -> bool {
        let is_short = || values.len() <= COMPARED_BYTES && size(values) <= COMPARED_BYTES;
        self.variables.get(name).is_some_and(|own| Rc::ptr_eq(own, values) || is_short() && own == values)
    }

    /// Forgets whatever differs in `other`.
    pub fn widened(mut self, other: Self) -> Self {
        self.folder.take_if(|folder| other.folder.as_ref() != Some(folder));
        Rc::make_mut(&mut self.variables).retain(|name, values| other.has(name, values));
        self.is_dead &= other.is_dead;
        self
    }
}
