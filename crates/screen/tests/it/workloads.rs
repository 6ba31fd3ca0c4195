//! Public data sets, read from `MITR_TESTDATA`.

use std::error::Error;
use std::ops::Range;
use std::path::Path;

use mitr_screen::{Kind, Kinds, Use, mask_text, mask_value, spans, spans_for};
use serde_json::Value;

fn lines(file: &str) -> Result<Vec<Value>, Box<dyn Error>> {
    let root = std::env::var("MITR_TESTDATA")?;
    let text = std::fs::read_to_string(Path::new(&root).join("workloads").join(file))?;
    Ok(text.lines().map(serde_json::from_str).collect::<Result<_, _>>()?)
}

#[test]
#[ignore = "needs MITR_TESTDATA"]
fn labelled_texts_reach_the_precision_and_the_recall() {
    let files = ["pii/en.jsonl", "pii/ru.jsonl"];
    for (file, usage) in files.into_iter().flat_map(|file| [(file, Use::Call), (file, Use::Journal)]) {
        let (mut found, mut right, mut labelled, mut covered) = (0, 0, 0, 0);
        for line in lines(file).unwrap() {
            let text = line["text"].as_str().unwrap();
            let chars: Vec<char> = text.chars().collect();
            let in_chars = |at| text.get(..at).unwrap().chars().count();
            let ours: Vec<_> = spans_for(usage, text, None)
                .iter()
                .map(|span| in_chars(span.start)..in_chars(span.end))
                .collect();
            let offset = |value: &Value| value.as_u64().unwrap() as usize;
            let labels: Vec<(bool, Range<usize>)> = (line["spans"].as_array().unwrap().iter())
                .map(|label| (label["kind"] != "other", offset(&label["start"])..offset(&label["end"])))
                .collect();
            found += ours.len();
            right += ours
                .iter()
                .filter(|our| labels.iter().any(|(_, its)| our.start < its.end && its.start < our.end))
                .count();
            for (_, label) in labels.into_iter().filter(|(counts, _)| *counts) {
                let signs: Vec<_> = label.filter(|at| chars[*at].is_alphanumeric()).collect();
                let masked = signs.iter().filter(|at| ours.iter().any(|our| our.contains(at))).count();
                labelled += 1;
                covered += usize::from(masked * 10 >= signs.len() * 8);
            }
        }
        println!("{file}, {usage:?}: precision {right}/{found}, recall {covered}/{labelled}");
        assert!(right * 100 >= found * 95 && covered * 100 >= labelled * 90);
    }
}

#[test]
#[ignore = "needs MITR_TESTDATA"]
fn recorded_conversations_keep_their_ids_dates_and_amounts() {
    let personal: Kinds = [Kind::Email, Kind::Name, Kind::Address].into_iter().collect();
    for file in ["tau/retail.jsonl", "tau/airline.jsonl"] {
        for line in lines(file).unwrap() {
            assert_eq!(mask_value(&line, |_| personal).map(|masked| masked.found), None, "{}", line["id"]);
            let as_text = line.to_string();
            assert!(spans(&as_text, None).iter().all(|span| span.kind == Kind::Email), "{}", line["id"]);
            for word in as_text.split(['"', ' ', ',']).filter(|word| !word.contains('@')) {
                assert_eq!(mask_text(word, None), word);
            }
        }
    }
}
