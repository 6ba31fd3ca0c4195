//! Values that many answers share.

use mitr_client::api;
use mitr_format::{Receipt, Time};

pub(super) fn receipt(receipt: Receipt) -> api::Receipt {
    api::Receipt { seq: receipt.seq, sha256: hex::encode(receipt.sha256), notice: None }
}

pub(super) fn timestamp(time: Time) -> String {
    format!("{:.6}", mitr_gate::timestamp(time))
}
