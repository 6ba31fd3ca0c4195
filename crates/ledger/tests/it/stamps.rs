use std::collections::BTreeSet;
use std::fs;

use mitr_ledger::stamp::{Block, Headers, Stamp, Status, Submission};
use proptest::prelude::*;

use crate::vectors::json;
use crate::{seeded, vectors};

const SUBMISSION: Submission = Submission { digest: [7; 32], nonce: [9; 16] };
pub const PENDING: &[u8] = b"\0\x83\xdf\xe3\x0d\x2e\xf9\x0c\x8e\x09\x08http://a";
pub const BLOCK_5: &[u8] = b"\0\x05\x88\x96\x0d\x73\xd7\x19\x01\x01\x05";

#[test]
#[ignore = "needs MITR_TESTDATA"]
fn the_reference_proofs_read_as_the_reference_client_reads_them() {
    let folder = vectors("ots");
    for (name, expected) in json(&folder.join("expected.json")).as_object().unwrap() {
        let bytes = fs::read(folder.join(name)).unwrap();
        let Some(attestations) = expected["attestations"].as_array() else {
            assert!(Stamp::from_file(&bytes).is_err(), "{name}");
            continue;
        };
        let stamp = Stamp::from_file(&bytes).unwrap();
        assert_eq!(expected["digest"], hex::encode(stamp.digest()), "{name}");
        let listed = |kind: &str| -> BTreeSet<String> {
            let of_kind = attestations.iter().filter(|attestation| attestation["type"] == kind);
            of_kind.map(|attestation| attestation["msg"].as_str().unwrap().into()).collect()
        };
        let bitcoin: BTreeSet<_> = stamp.bitcoin().map(|(_, message)| hex::encode(message)).collect();
        assert_eq!(bitcoin, listed("BitcoinBlockHeaderAttestation"), "{name}");
        if !expected["ops"].as_array().unwrap().contains(&"keccak256".into()) {
            let pending: BTreeSet<_> = stamp.pending().map(|(_, message)| hex::encode(message)).collect();
            assert_eq!(pending, listed("PendingAttestation"), "{name}");
            assert_eq!(stamp.to_file().len(), bytes.len(), "{name}");
        }
    }
}

#[test]
#[ignore = "needs MITR_TESTDATA"]
fn the_real_header_verifies_its_proof_and_no_other() {
    let folder = vectors("ots");
    let headers = Headers::parse(&fs::read_to_string(folder.join("bitcoin-headers.json")).unwrap()).unwrap();
    let verify =
        |name: &str| headers.verify(&Stamp::from_file(&fs::read(folder.join(name)).unwrap()).unwrap());
    assert_eq!(verify("hello-world.txt.ots"), Ok(Some(Block { height: 358_391, time_s: 1_432_827_678 })));
    assert!(verify("bad-stamp.txt.ots").is_err());
    assert_eq!(verify("empty.ots"), Ok(None));
}

#[test]
fn two_paths_to_one_block_both_survive_a_merge() {
    let pending = SUBMISSION.stamp(PENDING).unwrap();
    assert_eq!(pending.status(), Status::Pending);
    let attested = |salt: u8| {
        pending.upgraded(&SUBMISSION.message(), &[&[0xf0, 1, salt, 0x08], BLOCK_5].concat()).unwrap()
    };
    let mut merged = attested(1);
    merged.merge(attested(2)).unwrap();
    merged.merge(attested(1)).unwrap();
    let read = Stamp::from_file(&merged.to_file()).unwrap();
    assert_eq!((read.status(), read.bitcoin().count(), read.pending().count()), (Status::Attested, 2, 1));
}

#[test]
fn replies_past_a_bound_are_refused() {
    let replies = [
        [b"\0unknown!".as_slice(), &[0xff; 8], &[0x7f]].concat(),
        [[0xf0].as_slice(), &[0x80; 20], &[1]].concat(),
        [&[0xf3; 40], PENDING].concat(),
        [&[0x08; 300], PENDING].concat(),
        [&[0xff; 9000], PENDING].concat(),
        [PENDING, b"\0"].concat(),
        [&[0xf3], BLOCK_5].concat(),
        Vec::new(),
    ];
    for reply in replies {
        assert!(SUBMISSION.stamp(&reply).is_err(), "{reply:x?}");
    }
}

proptest! {
    #![proptest_config(seeded(2000))]

    #[test]
    fn any_reply_is_refused_or_survives_being_written(parts in prop::collection::vec(prop_oneof![
        Just(PENDING.to_vec()),
        Just(BLOCK_5.to_vec()),
        prop::sample::select(&[0x02, 0x03, 0x08, 0x67, 0xf2, 0xf3, 0xff, 0xff][..]).prop_map(|tag| vec![tag]),
        any::<u8>().prop_map(|byte| vec![0xf1, 1, byte]),
        any::<u8>().prop_map(|byte| vec![byte]),
    ], 0..8)) {
        if let Ok(stamp) = SUBMISSION.stamp(&parts.concat()) {
            prop_assert_eq!(Stamp::from_file(&stamp.to_file()).unwrap(), stamp);
        }
    }
}
