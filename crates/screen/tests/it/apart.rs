//! Values whose name is not their key.

use mitr_screen::{Found, Kind, Kinds, Use, mask_value, mask_value_for};
use serde_json::{Value, json};

use crate::texts::{cases, check};

/// Each line is JSON, marked like a text.
pub fn check_json(lines: &str) {
    let mut wrong = Vec::new();
    for case in cases(lines) {
        let [sent, in_call, in_journal] =
            case.each_ref().map(|json| serde_json::from_str(json).unwrap_or_default());
        assert_ne!(sent, Value::Null, "{case:?} is no JSON");
        for (usage, sent, expected) in [
            (Use::Call, &sent, &in_call),
            (Use::Journal, &sent, &in_journal),
            (Use::Journal, &in_journal, &in_journal),
        ] {
            let masked = mask_value_for(usage, sent, |_| Kinds::NONE).map(|masked| masked.value);
            if masked.as_ref() != (sent != expected).then_some(expected) {
                wrong.push(format!("{sent} gave {} for {usage:?}", masked.unwrap_or_default()));
            }
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[test]
fn secrets_in_a_list_of_arguments_are_masked() {
    check_json(
        r#"["--password", "«secret:x»"]
        ["deploy", "-v", "--db-password", "«secret:two words»", "--host", "db", "--API-KEY", "«secret:k»"]
        ["--password=«secret:x»", "--token=«secret:abc»", "-Ddb.password=«secret:a_b.c»", "--pass", "«secret:pw»"]
        ["--client-secret", "«secret:-Xk3jd9s»", "-storepass", "«secret:changeit»", "-Password", "«secret:x»"]
        ["/usr/bin/curl", "-u", "user:«secret:pass»", "-su", "a:«secret:b:c»", "-ua:«secret:b»", "--user=a:«secret:b»"]
        ["curl", "-u", "«email:ann@example.com»:«secret:pass»", "-u", "«secret:key:»"]
        ["-u", "user:«secret:pass»", "https://example.com"]
        ["curl", "-H", "Authorization: «secret:abc»", "--header", "x-api-key:«secret:k»", "-H", "Accept: text/html"]
        ["mysql", "-uroot", "-p«secret:x»", "shop"]
        {"args": ["-p«secret:x»"], "command": "mysql"}
        ["sshpass", "-p", "«secret:x»", "ssh", "-p", "22", "host"]
        ["docker", "login", "-u", "ann", "-p", "«secret:x»"]
        ["docker", "run", "-e", "DB_PASSWORD=«secret:a b»", "-p", "80:80", "--env=GH_TOKEN=«secret:abc»"]
        ["helm", "--set", "db.password=«secret:x»", "--from-literal=password=«secret:x»"]
        ["openssl", "rsa", "-passin", "pass:«secret:x»", "-passout", "env:PASS"]
        ["aws", "configure", "set", "aws_secret_access_key", "‹secret:abc›"]"#,
    );
    let masked = mask_value(&json!({"argv": ["--pin", 4821]}), |_| Kinds::NONE).unwrap();
    assert_eq!(masked.value, json!({"argv": ["--pin", "[secret]"]}));
    assert_eq!(masked.found, [Found { argument: "argv".into(), kind: Kind::Secret }]);
}

#[test]
fn secrets_in_records_pairs_and_lists_of_settings_are_masked() {
    check_json(
        r#"{"name": "DB_PASSWORD", "value": "«secret:x»"}
        {"env": [{"Value": "«secret:x»", "NAME": "db_password"}, {"name": "DB_HOST", "value": "db"}]}
        [{"key": "Authorization", "type": "text", "value": "«secret:abc»"}, {"k": "X-Auth-Token", "v": "«secret:t»"}]
        {"ParameterKey": "DBPassword", "ParameterValue": "«secret:x»"}
        {"header": "Cookie", "values": ["«secret:session=0123456789abcdef»"]}
        {"field": "password", "old_value": "«secret:a»", "newValue": "«secret:b»"}
        [{"name": "PGPASSWORD", "value": "«secret:x»"}, {"name": "RABBIT_PASS", "value": "«secret:x»"}]
        [{"name": "SECRET_KEY_BASE", "value": "«secret:x»"}, {"name": "GITHUB_TOKEN", "value": "«secret:abc»"}]
        {"name": "MAPS_KEY", "value": "‹secret:9f8e7d6c5b4a39281706›"}
        [{"op": "replace", "path": "/db/password", "value": "‹secret:x›"}, {"label": "Password", "value": "‹secret:x›"}]
        {"headers": [["Authorization", "«secret:x»"], ["Accept", "text/html"], ["x-api-key", "«secret:k1»"]]}
        [["password", "‹secret:swordfish›"], ["user", "ann"]]
        ["Accept", "text/html", "Authorization", "‹secret:abc›"]
        {"Env": ["PATH=/bin", "MYSQL_PWD=«secret:x»", "API_TOKEN=«secret:a.b»"], "h": ["Cookie: «secret:a=b; c=d»"]}
        {"names": ["user", "password"], "values": ["ann", "‹secret:x›"]}"#,
    );
}

#[test]
fn personal_data_that_is_named_apart_is_withheld_from_the_journal() {
    check_json(
        r#"{"field": "customer_name", "new_value": "‹name:Ann Lee›"}
        [["phone", "‹phone:5550132›"], ["city", "Austin"]]
        [["id", "address", "password"], [1, "‹address:1 Main St›", "‹secret:x›"], [2, "‹address:2 Elm St›", ""]]
        {"columns": ["last_name", "plan"], "rows": [["‹name:Lee›", "basic"], ["‹name:Ng›", "pro"]]}"#,
    );
}

#[test]
fn what_only_looks_like_a_named_secret_stays() {
    check_json(
        r#"["--password-file", "a.txt", "--password-stdin", "host", "--token-url", "https://example.com/t"]
        ["--no-password", "shop", "--ask-password", "host", "--password", "--verbose", "--max-tokens", "100"]
        ["--password", "$DB_PASSWORD", "--token", "${{ secrets.TOKEN }}", "--token", "USDC", "--password"]
        ["--private-key", "~/.ssh/id_ed25519", "--credentials", "account.json", "--key", "colour"]
        ["psql", "--password", "shop"]
        ["mysql", "-p", "shop"]
        ["docker", "run", "-u", "1000:1000", "--secret", "db", "--name", "mysql", "-p3306:3306", "https://example.com"]
        ["git", "push", "-u", "origin", "a:b", "ffmpeg", "-pass", "1", "mkdir", "-p", "out"]
        ["grep", "-r", "password", "src/"]
        ["curl", "-u", "ann", "-H", "Authorization: Bearer $TOKEN"]
        {"required": ["password", "username"], "allow": ["Authorization", "Content-Type"], "pass": ["API_KEY", "S3_URL"]}
        {"name": "DB_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}
        [{"name": "DB_PASSWORD_FILE", "value": "/run/secrets/db"}, {"name": "REQUIRE_PASSWORD", "value": "always"}]
        [{"name": "DB_PASSWORD", "value": "$(FROM_VAULT)"}, {"name": "PWD", "value": "home"}, {"name": "SORT_KEY", "value": "a"}]
        {"name": "password", "type": "string", "description": "Eight letters or more"}
        {"volumes": [{"name": "certs", "secret": {"secretName": "tls"}}]}
        ["password: must be longer", "token: string;", "API_KEY=read_key()"]"#,
    );
}

#[test]
fn an_argument_that_keeps_secrets_keeps_these_too() {
    let value = json!({"argv": ["--password", "x"], "env": [{"name": "DB_PASSWORD", "value": "x"}]});
    assert_eq!(mask_value(&value, |_| Kinds::NONE.with(Kind::Secret)), None);
}

#[test]
fn the_same_forms_are_masked_inside_a_text() {
    check(
        r#"deploy --password «secret:x1» --token=«secret:abc» --api-key '«secret:a b»' --secret="«secret:c d»" now
        deploy --password ‹secret:swordfish›
        curl -s \⏎  -u user:«secret:pass» -H "X-Api-Key: «secret:k»" --user 'a:«secret:b c»' https://example.com
        sh -c "mysql -uroot -p«secret:x» shop"; mysql -p'«secret:a b»'; mkdir -p out
        PGPASSWORD=«secret:x» psql; DB_PASSWORD=‹secret:my_word› run
        environment:⏎  POSTGRES_PASSWORD: ‹secret:swordfish›⏎  POSTGRES_DB: shop
        run(["deploy", "--password", "«secret:x»"])
        args:⏎  - --password⏎  - «secret:x1»
        [{"name": "DB_PASSWORD", "value": "«secret:x»"}, {"name": "DB_HOST", "value": "db"}]
        [{"value": "db", "name": "DB_HOST"}, {"value": "«secret:x»", "name": "DB_PASSWORD"}]
        {\"Key\":\"Authorization\",\"Value\":\"«secret:x»\"}
        env:⏎  - name: DB_PASSWORD⏎    value: «secret:x»⏎  - name: DB_HOST⏎    value: db
        <add key="Password" value="«secret:x»"/><password>«secret:y»</password>
        headers = [("Authorization", "‹secret:abc›")]"#,
    );
}

#[test]
fn talk_of_options_and_secrets_kept_elsewhere_stay() {
    check(
        r#"Use --password to log in. The --token option and `--api-key` flag are gone.
        usage: deploy [--password PASSWORD] [--token=<token>]⏎  --password   Read from the prompt
        parser.add_argument("--password", help="the password"); run(["--password", password])
        echo "$PW" | docker login --password-stdin -u ann; curl -u "ann:$PW" https://example.com
        env:⏎  - name: DB_PASSWORD⏎    valueFrom:⏎      secretKeyRef:⏎        key: password⏎  - name: A⏎    value: b
        fields = ("password", "username"); find mysql -print"#,
    );
}
