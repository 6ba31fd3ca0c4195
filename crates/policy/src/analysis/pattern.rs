//! Makes up a text for a regular expression.

use regex_syntax::hir::{Class, Hir, HirKind};

const BYTES_MAX: usize = 100_000;
/// The characters that a class is tried with, in this order.
const USUAL: &str = "abxyz1290AZ_-./@ ";

/// A text that most likely matches, of `length` characters if a repetition can stretch to that. Each
/// `variant` makes other choices.
pub fn text_matching(pattern: &str, length: usize, variant: usize) -> Option<String> {
    let pattern = regex_syntax::parse(pattern).ok()?;
    let written = |spare| {
        let mut writer = Writer { text: String::new(), spare, variant, steps: 0 };
        writer.write(&pattern).map(|()| writer.text)
    };
    written(length.saturating_sub(written(0)?.chars().count()))
}

struct Writer {
    text: String,
    /// How many more repetitions to write than the pattern needs.
    spare: usize,
    variant: usize,
    steps: usize,
}

impl Writer {
    fn write(&mut self, part: &Hir) -> Option<()> {
        self.steps += 1;
        if self.steps.max(self.text.len()) > BYTES_MAX {
            return None;
        }
        match part.kind() {
            HirKind::Empty | HirKind::Look(_) => {}
            HirKind::Literal(literal) => self.text.push_str(std::str::from_utf8(&literal.0).ok()?),
            HirKind::Class(class) => {
                let class = match class {
                    Class::Unicode(class) => class.clone(),
                    Class::Bytes(class) => class.to_unicode_class()?,
                };
                let is_in =
                    |usual: &char| class.iter().any(|range| (range.start()..=range.end()).contains(usual));
                let usual: Vec<_> = USUAL
                    .chars()
                    .filter(is_in)
                    .chain(class.iter().map(|range| range.end()).take(1))
                    .collect();
                self.text.push(*self.pick(&usual)?);
            }
            HirKind::Repetition(repetition) => {
                let room = repetition.max.map_or(usize::MAX, |max| (max - repetition.min) as usize);
                let more = self.spare.min(room);
                self.spare -= more;
                (0..repetition.min as usize + more).try_for_each(|_| self.write(&repetition.sub))?;
            }
            HirKind::Capture(capture) => self.write(&capture.sub)?,
            HirKind::Concat(parts) => parts.iter().try_for_each(|part| self.write(part))?,
            HirKind::Alternation(cases) => self.write(self.pick(cases)?)?,
        }
        Some(())
    }

    fn pick<'c, T>(&self, choices: &'c [T]) -> Option<&'c T> {
        choices.get(self.variant.checked_rem(choices.len())?)
    }
}
