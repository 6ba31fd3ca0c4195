use super::{Evidence, Sealed};
use crate::line::Start;
use crate::records;

impl Evidence<'_> {
    pub(super) fn seal(&mut self, start: &Start<'_>, text: &[u8]) -> Result<(), String> {
        let records::Seal { name, note, .. } = records::read(text)?;
        if self.report.seals.iter().any(|seal| seal.name == name) {
            return Err("a seal of this name is recorded already".into());
        }
        self.report.seals.push(Sealed::new(name, start.ts_micros, note));
        Ok(())
    }

    pub(super) fn anchor(&mut self, text: &[u8]) -> Result<(), String> {
        let anchor: records::Anchor = records::read(text)?;
        let seal = self.report.seals.iter_mut().rfind(|seal| seal.name == anchor.seal);
        let Some(seal) = seal else {
            // A part may start after the seal.
            return self
                .report
                .part
                .as_ref()
                .map(drop)
                .ok_or("the seal that it anchors is not recorded".into());
        };
        if anchor.status != anchor.ots.status() {
            return Err("its status is not what its proof shows".into());
        }
        seal.add(&anchor.ots, &self.trusted.headers)
    }
}
