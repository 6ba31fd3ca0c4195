//! Giving a large file's space back. To free it all at once holds up every sync on the disk, the log's too.

use std::sync::Arc;
use std::thread::{Builder, sleep};
use std::time::Duration;

use crate::device::{Disk, File};

const STEP_BYTES: u64 = 1 << 20;
const STEP_PAUSE: Duration = Duration::from_millis(10);

/// Shortens `file` step by step, once its clones are dropped. Its name must be gone, and that synced.
pub fn free_slowly(disk: &dyn Disk, file: File) {
    if disk.simulated_delay().is_some() || file.length().is_ok_and(|length| length <= STEP_BYTES) {
        return;
    }
    // Whatever fails here, closing the file frees the rest.
    let _ = Builder::new().name("free".into()).spawn(move || {
        while Arc::strong_count(&file) > 1 {
            sleep(10 * STEP_PAUSE);
        }
        while let Ok(length @ 1..) = file.length()
            && file.set_length(length.saturating_sub(STEP_BYTES)).is_ok()
        {
            sleep(STEP_PAUSE);
        }
    });
}
