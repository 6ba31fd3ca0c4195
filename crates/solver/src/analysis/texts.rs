//! One numbering for the texts of one or two policies and their schemas.

use std::collections::HashMap;

use mitr_policy::matrix::Matrix;

/// The constants of the matrices.
#[derive(Default)]
pub(super) struct Constants<'a> {
    numbers: HashMap<&'a str, u32>,
    texts: Vec<&'a str>,
}

/// The constants, and after them the texts that one tool's schemas list.
pub(super) struct Texts<'a> {
    constants: &'a Constants<'a>,
    listed: Constants<'a>,
}

impl<'a> Constants<'a> {
    /// The shared number of each of the matrix's texts.
    pub(super) fn take_in(&mut self, matrix: &'a Matrix) -> Vec<u32> {
        matrix.texts.iter().map(|text| self.number(text)).collect()
    }

    fn number(&mut self, text: &'a str) -> u32 {
        *self.numbers.entry(text).or_insert_with(|| {
            self.texts.push(text);
            self.texts.len() as u32 - 1
        })
    }
}

impl<'a> Texts<'a> {
    pub(super) fn new(constants: &'a Constants<'a>) -> Self {
        Self { constants, listed: Constants::default() }
    }

    pub(super) fn number(&mut self, text: &'a str) -> u32 {
        match self.constants.numbers.get(text) {
            Some(number) => *number,
            None => self.constants.texts.len() as u32 + self.listed.number(text),
        }
    }

    /// Any other number stands for a text that nothing names.
    pub(super) fn text(&self, number: i128) -> Option<&'a str> {
        let number = usize::try_from(number).ok()?;
        let listed = || self.listed.texts.get(number - self.constants.texts.len());
        self.constants.texts.get(number).or_else(listed).copied()
    }

    pub(super) fn find(&self, text: &str) -> Option<u32> {
        let listed = || Some(self.constants.texts.len() as u32 + self.listed.numbers.get(text)?);
        self.constants.numbers.get(text).copied().or_else(listed)
    }
}
