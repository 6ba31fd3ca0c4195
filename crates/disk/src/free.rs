//! Giving a large file's space back. To free it all at once holds up every sync on the disk, the log's too.

use std::sync::Arc;
use std::thread::{Builder, JoinHandle, sleep};
use std::time::Duration;

use crate::device::File;

const STEP_BYTES: u64 = 1 << 20;
const STEP_PAUSE: Duration = Duration::from_millis(10);

/// Shortens `file` step by step, once its clones are dropped. Its name must be gone, and that synced.
///
/// A file that still has a hard link, as in a copy made by `cp -l`, is left whole.
pub fn free_slowly(file: File) -> Option<JoinHandle<()>> {
    if !file.is_unlinked() || file.length().is_ok_and(|length| length <= STEP_BYTES) {
        return None;
    }
    let free = move || {
        while Arc::strong_count(&file) > 1 {
            sleep(10 * STEP_PAUSE);
        }
        while let Ok(length @ 1..) = file.length()
            && file.set_length(length.saturating_sub(STEP_BYTES)).is_ok()
        {
            sleep(STEP_PAUSE);
        }
    };
    // Whatever fails here, closing the file frees the rest.
    Builder::new().name("free".into()).spawn(free).ok()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::device::DiskFile;

    #[test]
    fn a_file_is_emptied_only_once_its_last_link_is_gone() {
        let folder = tempfile::tempdir().unwrap();
        let (name, link) = (folder.path().join("name"), folder.path().join("link"));
        let file = fs::File::create(&name).unwrap();
        file.set_len(3 * STEP_BYTES).unwrap();
        fs::hard_link(&name, &link).unwrap();
        for (path, left) in [(name, 3 * STEP_BYTES), (link, 0)] {
            fs::remove_file(path).unwrap();
            free_slowly(Arc::new(file.try_clone().unwrap())).map(JoinHandle::join);
            assert_eq!(file.length().unwrap(), left);
        }
    }
}
