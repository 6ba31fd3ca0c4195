//! Streebog-256 (GOST R 34.11-2012). Every replica hashes every record with it, which makes it the largest cost of
//! applying a decision. The `streebog` crate does the work unless the processor has AVX-512 with GFNI.

#[cfg(target_arch = "x86_64")]
mod constants;
#[cfg(target_arch = "x86_64")]
mod gfni;

use streebog::{Digest, Streebog256};

/// The digest of `previous` followed by `body`.
pub fn chained(previous: &[u8; 32], body: &[u8]) -> [u8; 32] {
    #[cfg(target_arch = "x86_64")]
    if is_x86_feature_detected!("gfni")
        && is_x86_feature_detected!("avx512vbmi")
        && is_x86_feature_detected!("avx512bw")
    {
        #[expect(
            unsafe_code,
            reason = "the function is safe code, and needs only the features just detected"
        )]
        return unsafe { gfni::chained(previous, body) };
    }
    portable(previous, body)
}

fn portable(previous: &[u8; 32], body: &[u8]) -> [u8; 32] {
    Streebog256::new().chain_update(previous).chain_update(body).finalize().into()
}

#[cfg(test)]
mod tests {
    use super::{chained, portable};

    #[test]
    fn both_paths_agree_at_every_length() {
        let (mut previous, mut body) = ([0; 32], Vec::new());
        for _ in 0..1000 {
            // Blocks of ones make every word of the sum carry.
            let ones = vec![0xff; body.len()];
            assert_eq!(chained(&[0xff; 32], &ones), portable(&[0xff; 32], &ones));
            let digest = chained(&previous, &body);
            assert_eq!(digest, portable(&previous, &body));
            body.push(digest[0]);
            previous = digest;
        }
    }
}
