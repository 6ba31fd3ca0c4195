use mitr_format::Rows;

use crate::{Error, Keys, Layout, read};

const USUAL: Layout<'_> = Layout::Unsaid { headings: &["account"], is_named_csv: false };

fn holds(bytes: &[u8], layout: Layout<'_>, expected: &[&str]) {
    let (rows, text) = (read(bytes, Keys::Exact, layout).map(|it| it.rows), String::from_utf8_lossy(bytes));
    let rows = rows.unwrap_or_else(|error| panic!("{text:?}: {error}"));
    assert_eq!(rows.count, expected.len() as u64, "{text:?}");
    assert!(expected.iter().all(|key| rows.contains(&Rows::row(key))), "{text:?}");
}

fn refusal(text: &str, keys: Keys, layout: Layout<'_>) -> String {
    read(text.as_bytes(), keys, layout).err().unwrap_or_else(|| panic!("{text:?} was read")).to_string()
}

#[test]
fn each_normal_form_joins_its_spellings_and_no_others() {
    let iban = "DE89370400440532013000";
    for (keys, text, normal) in [
        (Keys::Exact, "p-9 ", Some("p-9 ")),
        (Keys::Exact, "", None),
        (Keys::Caseless, " Mu\u{308}ller\u{a0}\u{200b} & Straße ", Some("MÜLLER & STRASSE")),
        (Keys::Caseless, "«O’Neil» – Sons", Some("\"O'NEIL\" - SONS")),
        (Keys::Caseless, "Ann@Example.com", Some("ANN@EXAMPLE.COM")),
        (Keys::Alphanumeric, "ｐ–９ \u{3164}", Some("P9")),
        (Keys::Alphanumeric, "+7 (495) 000-11", Some("749500011")),
        (Keys::Alphanumeric, "ไม้", Some("ไม้")),
        (Keys::Alphanumeric, " - ", None),
        (Keys::Iban, "de89 3704 0044 0532 0130 00", Some(iban)),
        (Keys::Iban, "IBAN: DE89-3704\u{202f}0044\u{ad}0532013000\n", Some(iban)),
        (Keys::Iban, "D\u{415}89370400440532013000", None),
        (Keys::Iban, "DE89 3704", None),
        (Keys::Iban, "DE89370400440532013000 (EUR)", None),
        (Keys::Iban, "NO9386011117947, BE68539007547034", None),
        (Keys::Iban, "[IBAN]", None),
    ] {
        assert_eq!(keys.normalise(text).as_deref(), normal, "{text:?}");
    }
}

#[test]
fn files_as_people_save_them_hold_the_same_keys() {
    for text in [
        "A-1\nB-2\n",
        "\u{feff}A-1\r\n\r\n  B-2\t\r\nA-1",
        "# from the bank, daily\rA-1\rB-2\r",
        "account\n\"A-1\"\nB-2\n",
        "Blocked\n\nAccount\nA-1\nB-2\n",
        "account,,\nA-1,,\nB-2,,\n",
        "name,account\n\"Doe, J\",A-1\n\"Roe\nLtd\",B-2\n,\nPoe,\n",
        "sep=;\nBlocked, by account;;\n;;\nName; ACCOUNT ;\nDoe, J;A-1;\nRoe;=\"B-2\";\n",
        "account\tname\nA-1\tO\"Neil\n\u{feff}account\tname\nB-2\t\n",
        "name, account\nDoe, \"A-1\"\nRoe, B-2,\n",
        "name|account\nDoe|A-1\nRoe|B-2",
    ] {
        holds(text.as_bytes(), USUAL, &["A-1", "B-2"]);
        let wide = "\u{feff}".encode_utf16().chain(text.trim_start_matches('\u{feff}').encode_utf16());
        holds(&wide.flat_map(u16::to_le_bytes).collect::<Vec<_>>(), USUAL, &["A-1", "B-2"]);
    }
    holds(b"Doe;A-1\nRoe;B-2\n", Layout::Column("2"), &["A-1", "B-2"]);
    holds(b"Doe, J\n#general\n", Layout::Lines, &["Doe, J", "#general"]);
    holds(b"name\nDoe, J\n", Layout::Column("name"), &["Doe, J"]);
}

#[test]
fn a_file_that_could_be_misread_is_refused_with_its_line() {
    let csv = Layout::Unsaid { headings: &[], is_named_csv: true };
    for (text, keys, layout, words) in [
        ("payee,name\nA-1,Doe\n", Keys::Exact, USUAL, "line 1, `payee,name`, may be a table's"),
        ("payee\nA-1\n", Keys::Exact, csv, "line 1, `payee`, may be a table's"),
        ("A-1\naccount\nB-2\n", Keys::Exact, USUAL, "line 2, `account`, may be a table's"),
        ("a,b\n1,2\n", Keys::Exact, Layout::Column("c"), "no column is headed `c`"),
        ("a,b\n1,2\n", Keys::Exact, Layout::Column("3"), "no column is headed `3`"),
        ("account,Account\n1,2\n", Keys::Exact, USUAL, "line 1: two columns"),
        ("name,account\n\n\nDoe, J,A-1\n", Keys::Exact, USUAL, "line 4 has 3 cells"),
        ("account,name\nA-1,Doe\nTotal: 1\n", Keys::Exact, USUAL, "line 3 has 1 cells"),
        ("account,name\nA-1,\"Doe\nB-2,Roe\n", Keys::Exact, USUAL, "line 2 opens a quote"),
        ("account,name\nA-1,\"Doe\nB-2,\"Roe\nC-3,Poe\n", Keys::Exact, USUAL, "line 2 opens a quote"),
        ("account,name\n\"A-1\nB-2\",Doe\n", Keys::Exact, USUAL, "runs over several lines"),
        ("account\n4.11111E+15\n", Keys::Alphanumeric, USUAL, "line 2: `4.11111E+15` is a number"),
        ("DE89370400440532013000\nDE89\n", Keys::Iban, csv, "line 2: `DE89` is no IBAN"),
        ("Doe,A-1\nname,account\nRoe,B-2\n", Keys::Exact, USUAL, "line 1 looks like a row, but is above"),
        (",NO9386011117947\n\nname,account\n", Keys::Iban, USUAL, "line 1 looks like a row, but is above"),
        ("Evil Ltd\n\"Acme, Inc.\"\n", Keys::Caseless, Layout::Lines, "line 2 is in quotes"),
        ("account,sum\nA-1,5\nTotal:,5\n\n", Keys::Exact, USUAL, "line 3 looks like a row of totals"),
        ("A-1\n\u{1b}[1mB-2\n", Keys::Exact, USUAL, "holds a control character"),
        ("A\x00-\x001\x00", Keys::Exact, USUAL, "line 1 holds a zero byte"),
        (&"x".repeat(2000), Keys::Exact, USUAL, "the limit of a key"),
    ] {
        let said = refusal(text, keys, layout);
        assert!(said.contains(words), "{text:?}: {said}");
    }
    assert_eq!(read(b"M\xfcller\n", Keys::Exact, USUAL).err(), Some(Error::Encoding));
}
