//! Honest text that looks like personal data, each kind beside the real thing.

use crate::apart::check_json;
use crate::texts::check;

#[test]
fn code_stays() {
    check(
        r#"connect(user=user, password=password)
        Client(⏎    host=host,⏎    api_key=api_key,⏎    password=password,⏎)
        login(name, password=‹secret:entered›, secret=‹secret:secret2›)
        def decode(data, passphrase=None): pass
        self.dot2_token == other.dot2_token; private_key = self.ed25519_key; password = args.password1
        key(passphrase="", use_pkcs8=False); pw = input("Password: ") or fallback
        url = "https://example.com/?password=" + password + "&user=" + user
        private_key: ‹secret:Ed25519PrivateKey›, api_key="‹secret:your-api-key›"
        if line == "-----BEGIN PRIVATE KEY-----": return parse(line)
        q@k.transpose(-2, -1), q@k.transpose, x@self.weight, rows@cols.reshape(2), ‹email:a@b.to›(device)
        ‹email:queries@keys.values› and ‹email:q@k.mT›"#,
    );
    check(
        r#"connect(user="ann", password="«secret:swordfish»") User(name=ann, password=«secret:hunter22»)
        user=ann, password=«secret:swordfish», host=db
        DB_PASSWORD=«secret:password» https://example.com/?password=«secret:secret»
        key = "«secret:-----BEGIN PRIVATE KEY-----\nMIIB\n-----END PRIVATE KEY-----»""#,
    );
}

#[test]
fn file_names_and_versions_stay() {
    check(
        "icon@2x.avif hero@1.5x.heic logo@3x-dark.tiff intro@2x.mov notes@v2.md lib@1.2.3.tgz app@2.0.0-beta.dev
        ‹email:photo@large.jxl› ‹email:sr@latin.po› ssh -T git@github.com
        «email:ann@studio.photography» «email:bo@163.com» «email:li@189.cn» «email:a@b.co» «email:ann@corp.internal»
        «email:ann@example.com»(Ann) «email:ann@example.com.pdf» «email:ANN@EXAMPLE.NL»",
    );
}

#[test]
fn credits_and_logins_run_but_are_not_recorded() {
    check(
        r#"Fix it⏎⏎Signed-off-by: Ann Lee <‹email:ann@example.com›>⏎Cc: ‹email:stable@example.org›
        git commit -m "Fix\n\nCo-Authored-By: Bo <‹email:bo@example.com›>" --author="Bo <‹email:bo@example.com›>"
        Requested-by: «email:ann@example.com»
        Reviewed-by: ‹email:ann@example.com›, who wrote to «email:bo@example.com»
        Author: Ann Lee <‹email:ann@example.com›>⏎⏎Ask «email:bo@example.com»
        x⏎ -- Ann Lee <‹email:ann@example.com›>  Wed, 22 Jun 2022 08:04:00 +0200
        2021-11-15  Ann Lee  <‹email:ann@example.com›>
        Copyright (c) 2024 Ann Lee <‹email:ann@example.com›>
        authors = ["Ann Lee <‹email:ann@example.com›>"]
        git config user.email ‹email:ann@example.com›
        ssh -p 22 ‹email:deploy@web.example.com› ls; scp a.txt ‹email:deploy@web.example.com›:/srv
        To: Ann Lee <«email:ann@example.com»>⏎Cc: «email:bo@example.com»
        Send the ssh key to «email:ann@example.com», as requested by: «email:bo@example.com»"#,
    );
    // In a record the password and the host are one address.
    let url = "postgres://app:pw@db.example.com/shop";
    assert_eq!(mitr_screen::mask_text(url, None), "postgres://app:[secret]/shop");
    let in_call = mitr_screen::spans_for(mitr_screen::Use::Call, url, None);
    assert_eq!(in_call.iter().map(|span| url.get(span.start..span.end)).collect::<Vec<_>>(), [Some("pw")]);
}

#[test]
fn ids_that_pass_a_checksum_run_but_are_not_recorded() {
    check(
        r#"sheetId: ‹card:4111111111111111›, "row_id": "‹card:4111111111111111›" --job-id ‹card:4111111111111111›
        The task ID is ‹card:4111111111111111›; ids = [17, ‹card:4111111111111111›]
        https://example.com/sheets/‹card:4111111111111111›/edit#gid=‹card:4111111111111111› IMG_‹card:4111111111111111›.jpg
        Message-ID: <‹email:20240513.1@mail.example.com›>⏎To: <«email:ann@example.com»>
        card id «card:4111111111111111»
        id 7, «card:4111111111111111» https://example.com/«card:4111111111111111»
        id: «card:4111 1111 1111 1111», caller id «phone:+14155550132», tax id «inn:7707083893»"#,
    );
    check_json(
        r#"{"sheetId": "‹card:4111111111111111›", "rowIds": ["‹card:4111111111111111›"]}
        {"message_id": "<‹email:CAF1@mail.example.com›>", "user_id": "«email:ann@example.com»"}
        {"card_id": "«card:4111111111111111»", "reference": "«card:4111111111111111»"}"#,
    );
}

#[test]
fn rows_of_sizes_stay() {
    check(
        "256 512 1024, then 128 64 1024, then 256-512-1024
        ‹phone:08 10 12 14 16›
        mobile widths 320 768 1024
        ‹phone:375 768 1440› or ‹phone:300 600 1200› or ‹phone:312  455  1893›
        ‹card:4300 4400 4500 4600›
        «phone:312 555 0101», call «phone:800 200 1000», «card:4242 4242 4242 4242»
        «card:4111 1111 1111 1111» 1227 123",
    );
}

#[test]
fn time_ranges_stay() {
    check(
        "Call between 0900-1700, or on May 13 0930-1100
        Office 0800-1200 1300-1700, text 10-00-18-00, call 09:00-17:00
        Call me ‹phone:0900-1700›
        calls 20240513-103000 and card export 20240101-20240131
        Phone «phone:2123-4567», «phone:0161 496 0123» 09:00-17:00",
    );
    check_json(r#"{"phone": "«phone:2130-2200»"}"#);
}

#[test]
fn log_lines_stay() {
    check(
        "Date:   Wed Jan 4 17:37:06 2012 -0500
        card reader ready Mon Apr 2 20:04:16 2018 -0700
        03-17 16:13:38.811  1702  2395 D phone: call took 1234567 ns
        \"GET /api HTTP/1.1\" ‹phone:304 215 1873›; password ‹secret:reset_at=1715109426›
        mobile sync done rows=‹phone:1234567›
        phone offline since ‹phone:1715109426›
        ACCT_DELETE = 0x00000004; added U+2278-2281; fix callback (CVE-‹phone:2026-68141›)
        10:30:00 login phone=«phone:4155550132» card=«card:4111111111111111» user=«email:ann@example.com»",
    );
}
