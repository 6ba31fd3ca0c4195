use std::fs;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use mitr_ledger::checkpoint::{Signature, VerifyingKey};
use mitr_ledger::tree::{self, Frontier};
use mitr_ledger::{Hash, line};
use serde_json::Value;

use crate::vectors;

pub fn json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

fn hash(value: &Value) -> Option<Hash> {
    BASE64_STANDARD.decode(value.as_str()?).ok()?.try_into().ok()
}

fn proof(case: &Value) -> Option<Vec<Hash>> {
    case["proof"].as_array().into_iter().flatten().map(hash).collect()
}

#[test]
#[ignore = "needs MITR_TESTDATA"]
fn streebog_matches_the_reference_digests() {
    let folder = vectors("streebog");
    let results = fs::read_to_string(folder.join("dgst.result")).unwrap();
    let mut checked = 0;
    for (name, digest) in
        results.lines().filter_map(|line| line.strip_prefix("md_gost12_256(")?.split_once(")= "))
    {
        // A chain always hashes 32 bytes or more.
        if let Some((previous, body)) = fs::read(folder.join(name)).unwrap().split_first_chunk() {
            assert_eq!(hex::encode(line::streebog256(previous, body)), digest.trim(), "{name}");
            checked += 1;
        }
    }
    assert!(checked >= 5);
}

#[test]
#[ignore = "needs MITR_TESTDATA"]
fn roots_match_the_reference_tree() {
    let folder = vectors("rfc6962");
    let cases = json(&folder.join("roots.json"));
    let mut frontier = Frontier::default();
    assert_eq!(cases["root_by_size_hex"][0], hex::encode(frontier.root()));
    for (before, input) in cases["leaf_inputs_hex"].as_array().unwrap().iter().enumerate() {
        frontier.push(tree::leaf(&hex::decode(input.as_str().unwrap()).unwrap()));
        assert_eq!(cases["root_by_size_hex"][before + 1], hex::encode(frontier.root()));
    }
}

#[test]
#[ignore = "needs MITR_TESTDATA"]
fn proofs_pass_and_fail_as_the_reference_says() {
    let folder = vectors("rfc6962");
    for case in json(&folder.join("inclusion.json")).as_array().unwrap() {
        let (size, index) = (case["treeSize"].as_u64().unwrap(), case["leafIdx"].as_u64().unwrap());
        let holds = || {
            Some(tree::includes(&hash(&case["root"])?, size, index, &hash(&case["leafHash"])?, &proof(case)?))
        };
        assert_eq!(holds() != Some(true), case["wantErr"], "{}", case["file"]);
    }
    for case in json(&folder.join("consistency.json")).as_array().unwrap() {
        let (old, new) = (case["size1"].as_u64().unwrap(), case["size2"].as_u64().unwrap());
        // Some cases use short texts as roots. Hashing those keeps them equal or unequal.
        let root =
            |name: &str| hash(&case[name]).unwrap_or_else(|| tree::leaf(case[name].to_string().as_bytes()));
        let holds = proof(case)
            .is_some_and(|proof| tree::extends((old, &root("root1")), (new, &root("root2")), &proof));
        assert_eq!(!holds, case["wantErr"], "{}", case["file"]);
    }
}

#[test]
#[ignore = "needs MITR_TESTDATA"]
fn the_reference_note_verifies_and_a_changed_one_does_not() {
    let folder = vectors("c2sp");
    let key = fs::read_to_string(folder.join("example.vkey")).unwrap();
    let key = BASE64_STANDARD.decode(key.trim().splitn(3, '+').nth(2).unwrap()).unwrap();
    let key = VerifyingKey::try_from(&key[1..]).unwrap();
    let note = fs::read_to_string(folder.join("example.note")).unwrap();
    let (text, line) = note.trim_end().split_once("\n\n").unwrap();
    let signature: Signature = line.parse().unwrap();
    assert!(signature.verifies(&format!("{text}\n"), &key));
    assert!(!signature.verifies(text, &key));
}
