//! Tokens are put together at run time, so that no scanner takes this file for a leak.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

fn noise(length: usize) -> String {
    "q7Zk2Lm9Xw4Rb8Tn3Vc6Hd5".chars().cycle().take(length).collect()
}

fn tokens() -> Vec<String> {
    let made = |prefix: &str, length| format!("{prefix}{}", noise(length));
    vec![
        made("sk-ant-api03-", 90),
        made("sk-proj-", 48),
        made("ghp_", 36),
        made("github_pat_11A_", 60),
        made("glpat-", 20),
        made("xoxb-1234567890-", 24),
        made("AIza", 35),
        made("hf_", 34),
        made("npm_", 36),
        made("sk_live_", 24),
        made("AKIA", 16).to_uppercase(),
        format!("{}.{}", made("SG.", 22), noise(43)),
        format!("{}.{}.{}", made("eyJ", 17), made("eyJ", 40), noise(43)),
    ]
}

fn key_lines() -> Vec<String> {
    let armour = |word| format!("-----{word} RSA PRIVATE KEY-----");
    vec![armour("BEGIN"), noise(64), noise(64), noise(10) + "==", armour("END")]
}

fn text(text: &str) -> String {
    Redactor::default().text(text).into_owned()
}

fn json(source: &str) -> String {
    Redactor::default().json(source).into_owned()
}

/// `text` as the string of a record, `depth` times over.
fn nested(text: &str, depth: usize) -> String {
    (0..depth).fold(text.to_owned(), |inner, _| json!({ "a": inner, "n": 1 }).to_string())
}

/// Checks plain text, and that every depth of JSON agrees with it.
#[track_caller]
fn check(before: &str, after: &str) {
    assert_eq!(text(before), after);
    assert_eq!(text(after), after);
    for depth in 1..=3 {
        assert_eq!(json(&nested(before, depth)), nested(after, depth));
    }
}

#[test]
fn tokens_are_taken_whole_after_anything_that_ends_a_word() {
    for token in tokens() {
        for before in ["", "use ", "\n", "\t", "→", "-", "=", "\\n", "%3D", "\u{1b}[1;32m", "\0"]
        {
            check(&format!("{before}{token}. Then"), &format!("{before}{MARK}. Then"));
        }
    }
}

#[test]
fn named_values_are_taken() {
    let cases = [
        ("DB_PASSWORD=«swordfish» make", ""),
        ("export SMTP_PASS=«a&b(c);9»\n", ""),
        ("password=«swordfish»", ""),
        ("password = \"«correct horse battery»\"", ""),
        ("password = «hunter2»", ""),
        ("password: «swordfish»\nuser: app", ""),
        ("POSTGRES_PASSWORD: «p@ss!word»\r\n", ""),
        ("{'passwd': '«hunter2»', 'user': 'app'}", ""),
        (r#"{"password": "«a\"b\\»", "user": "app"}"#, ""),
        (r#"curl -d "{\"password\":\"«hunter2»\"}" localhost"#, ""),
        ("const PASSWORD: &str = \"«hunter2»\";", ""),
        ("env[\"API_KEY\"] = \"«§»\"", &noise(20)),
        ("Server=db;User Id=sa;Password=«swordfish»;Encrypt=true", ""),
        ("GET /hook?access_token=«§»&page=2", &noise(20)),
        ("aws_secret_access_key = «§/+x»", &noise(37)),
        ("SECRET_KEY_BASE=«§»", &noise(64)),
        ("STRIPE_KEY=«§»", &noise(24)),
        ("x-api-key: «§»", &noise(24)),
        ("psql --password «hunter2» --host db", ""),
        ("Authorization: Basic «§==»", &noise(22)),
        (r#"{"Authorization":"Token «§»"}"#, &noise(22)),
        ("-H 'X-Auth: Bearer «§»'", &noise(22)),
        ("postgres://app:«hunter2»@db:5432/shop", ""),
        ("redis://:«p@ss»@cache/0 and me@example.com", ""),
        ("amqp://app:«a/b#c»@queue", ""),
        ("https://hooks.slack.com/services/«T01/B02/§»", &noise(24)),
    ];
    for (case, filling) in cases {
        let (before, rest) = case.split_once('«').unwrap();
        let (secret, after) = rest.split_once('»').unwrap();
        let secret = secret.replace('§', filling);
        check(&format!("{before}{secret}{after}"), &format!("{before}{MARK}{after}"));
    }
}

#[test]
fn code_ids_and_signatures_are_left_alone() {
    let blob = format!("gAAAA{}_sk-{}-ghp_{}", noise(60), noise(40), noise(40));
    let cases = [
        "password = get_password()",
        "password = other",
        "connect(user=user, password=password)",
        "connect(password=given, token=self.token)",
        "password = os.environ[\"DB_PASSWORD\"]",
        "const token = await sha256(body);",
        "apiKey: process.env.S3_API_KEY,",
        "pub password: Option<String>,\n  token: Token,\n  secret: &[u8],",
        "def login(password: str, api_key: str = None):",
        "password: string\n",
        "const AUTH_KEY: c_int = 0x00000013; REGION_KEY = 'fs.s3.region'",
        "print(\"password: \" + password + \"!\")",
        "getpass(\"Password:\")",
        "if token == \"identifier\" {",
        "Token::Ident(name) => token.span,",
        "PASSWORD=$DB_PASSWORD TOKEN=${TOKEN} API_KEY=<your key> SECRET=****",
        "password: ${{ secrets.PASSWORD }}",
        "PWD=/home/dev/shop OLDPWD=/Users/dev",
        "The password: whatever you chose. Pass --password to set it.",
        r#"{"input_tokens": 5, "max_token": 4096, "key": "site-roadmap-2026"}"#,
        r#"{"password": "Enter your password", "nextPageToken": "a1b2c3d4e5"}"#,
        "http://localhost:3000/@vite/client https://[::1]:80/a@b git@example.com:a/b",
        "postgres://app:${PASSWORD}@db ssh://git@example.com:22/shop",
        "task-0123456789abcdef0123456789 sk-learn-compatible-estimator-wrapper",
        "hf_hub_download npm_package_optionalDependencies ASIAPACIFIC",
        "Bearer authentication-scheme, Authorization: Bearer $TOKEN",
        "toolu_01q7Zk2Lm9Xw4Rb8Tn3Vc6Hd 0b9f6c1e-52a4-4d0c-9a57-3f1f2f1c7a10",
        "strip(\"-----BEGIN PRIVATE KEY-----\").strip(\"-----END PRIVATE KEY-----\")",
        "Wrap it in `<private>` and `</private>`.",
        &blob,
    ];
    for case in cases {
        check(case, case);
        assert!(matches!(Redactor::default().json(&nested(case, 1)), Cow::Borrowed(_)));
    }
}

#[test]
fn private_keys_are_taken_numbered_or_cut_off() {
    let lines = key_lines();
    check(&format!("key:\n{}\nend", lines.join("\n")), &format!("key:\n{MARK}\nend"));
    check(&format!("1→{}\n6→", lines.join("\r\n     2→")), &format!("1→{MARK}\n6→"));
    check(&format!("{}\n(cut)", lines[..3].join("\n")), &format!("{MARK}\n(cut)"));
}

#[test]
fn blocks_are_followed_across_the_lines_of_a_patch() {
    let private = ["a <private>", "mine", "</private> b"].map(String::from);
    let lines = [&["kept".to_owned()], &key_lines()[..], &private].concat();
    let expected = json!({ "lines": ["kept", MARK, MARK, MARK, MARK, MARK, "a [REDACTED]", MARK, "[REDACTED] b"] });
    let patch = json!({ "lines": lines });
    assert_eq!(json(&patch.to_string()), expected.to_string());
    assert_eq!(json(&format!("{patch:#}")), format!("{expected:#}"));
}

#[test]
fn private_blocks_are_dropped() {
    check("a <private>b\n\nc</private> d", "a [REDACTED] d");
    check("a <private>b <private>c</private> d</private> e", "a [REDACTED] e");
    check("a <private>b\r\nc", "a [REDACTED]\r\nc");
    check("<private>a\nb\n\nc", "[REDACTED]\n\nc");
}

#[test]
fn the_private_tag_counts_where_the_user_may_have_typed_it() {
    let tag = "<private>x</private>";
    let typed = [
        json!({"type": "user", "message": {"content": [{"type": "text", "text": tag}]}}),
        json!({"type": "queue-operation", "content": tag}),
        json!({"content": [{"type": "tool_result", "content": "ok"}, {"type": "text", "text": tag}]}),
        json!({"toolUseResult": {"answers": {"Which?": tag}}}),
        json!({"type": "tool_result", "content": format!("To tell you how to proceed, the user said:\n{tag}")}),
        json!({"role": "user", "content": json!({"type": "tool_result", "content": tag}).to_string()}),
    ];
    let not_typed = [
        json!({"message": {"content": [{"content": [{"type": "text", "text": tag}], "type": "tool_result"}]}}),
        json!({"type": "tool_use", "input": {"content": tag}}),
        json!({"toolUseResult": {"lines": ["<private>", "x", "</private>"]}}),
        json!({"toolUseResult": tag}),
        json!({"payload": {"type": "function_call", "arguments": json!({"cmd": tag}).to_string()}}),
        json!({"payload": {"type": "exec_command_end", "stdout": tag}}),
        json!({"parts": [{"functionResponse": {"response": {"output": tag}}}]}),
        json!({"type": "tool.execution_complete", "data": {"result": tag}}),
        json!({"role": "tool", "content": tag}),
        json!({"attachment": {"type": "file", "content": tag}}),
    ];
    for (records, left) in [(&typed[..], MARK), (&not_typed[..], tag)] {
        for source in records.iter().flat_map(|record| [record.to_string(), format!("{record:#}")])
        {
            assert_eq!(json(&source), source.replace(tag, left));
        }
    }
    assert_eq!(text(&not_typed[1].to_string()), not_typed[1].to_string().replace(tag, MARK));
    assert_eq!(Redactor::default().tool_text(tag), tag);
}

#[test]
fn a_secret_is_taken_where_it_is_repeated_bare() {
    check(
        "Try Gl4cier!Lake9.\nDB_PASSWORD=Gl4cier!Lake9",
        "Try [REDACTED].\nDB_PASSWORD=[REDACTED]",
    );
    check("DB_PASSWORD=postgres\nuse postgres", "DB_PASSWORD=[REDACTED]\nuse postgres");
    check("password=hunter2 hunter2 hunter22", "password=[REDACTED] [REDACTED] hunter22");
}

#[test]
fn a_repeat_leaves_the_transcripts_own_ids() {
    let id = "0b9f6c1e-52a4-4d0c-9a57-3f1f2f1c7a10";
    let record =
        |said: &str| json!({"sessionId": id, "a": format!("TOKEN={said}"), "b": said}).to_string();
    assert_eq!(json(&record(id)), record(MARK));
}

#[test]
fn repeats_are_known_across_stretches_from_hashes_alone() {
    let secret = "Gl4cier&Lake9";
    let said =
        ["before §", "the password is §", "nothing", "after §"].map(|it| it.replace('§', secret));
    let as_json = said.each_ref().map(|it| nested(it, 1).replace('&', r"\u0026"));
    type Method = for<'a> fn(&Redactor, &'a str, &mut SeenSecrets) -> Cow<'a, str>;
    let logs: [(_, Method); 2] =
        [(as_json, Redactor::json_in_session), (said, Redactor::text_in_session)];
    for (lines, redact) in logs {
        let lines = lines.map(|line| line + "\n");
        let (redactor, mut kept, mut pieces) =
            (Redactor::default(), json!(SeenSecrets::default()), String::new());
        for line in &lines {
            let mut seen = serde_json::from_value(kept).unwrap();
            pieces += &redact(&redactor, line, &mut seen);
            kept = json!(seen);
        }
        assert_eq!(pieces, redact(&redactor, &lines.concat(), &mut SeenSecrets::default()));
        assert_eq!(
            pieces.lines().map(|line| line.contains("Gl4")).collect::<Vec<_>>(),
            [true, false, false, false]
        );
        assert!(!kept.to_string().contains("Gl4"));
    }
}

#[test]
fn an_unclosed_block_stays_within_its_string() {
    let source = "{\"a\":\"<private>x\",\"b\":\"y\"}\n{\"c\":\"z</private>\"}\n";
    assert_eq!(json(source), source.replace("<private>x", MARK));
}

#[test]
fn escapes_hide_nothing_and_are_kept_as_written() {
    let token = &tokens()[2];
    let cases = [
        (
            r#""\u003cprivate\u003ex\u003c/private\u003e \u00e9""#.to_owned(),
            r#""[REDACTED] \u00e9""#,
        ),
        (r#""pg:\/\/app:hunter2@db\/x""#.to_owned(), r#""pg:\/\/app:[REDACTED]@db\/x""#),
        (r#""password\u003dhunter2""#.to_owned(), r#""password\u003d[REDACTED]""#),
        (format!(r#""\ud83d\ude00\ud83d{token}\\""#), r#""\ud83d\ude00\ud83d[REDACTED]\\""#),
        (format!(r#""\u0067{}""#, &token[1..]), r#""[REDACTED]""#),
    ];
    for (before, after) in cases {
        assert_eq!(json(&before), after);
    }
}

#[test]
fn damaged_lines_are_redacted_in_place() {
    let (token, key) = (&tokens()[2], key_lines().join("\n"));
    let source = format!("{{\"a\":\"cut {token}\nPASSWORD=\"hunter2\"\n{key}\n{{\"b\":1}}\n");
    let marks = [MARK; 5].join("\n");
    assert_eq!(
        json(&source),
        format!("{{\"a\":\"cut {MARK}\nPASSWORD=\"{MARK}\"\n{marks}\n{{\"b\":1}}\n")
    );
}

#[test]
fn the_users_patterns_see_decoded_strings_and_spare_marks() {
    let patterns = [r"acme-\S+", "[A-Z]{4,}", "x*", "(?m)^pin\t\\d+$"].map(String::from);
    let redactor = Redactor::new(&patterns).unwrap();
    for depth in 1..=3 {
        let after = nested("[REDACTED]\n[REDACTED] at [REDACTED]", depth);
        assert_eq!(redactor.json(&nested("pin\t12\nSHOP at acme-7", depth)), after);
        assert_eq!(redactor.json(&after), after);
    }
    let error = Redactor::new(&["(".to_owned()]).unwrap_err();
    assert!(error.to_string().contains("\"(\""));
}

/// Were any check quadratic, these would take hours.
#[test]
fn repeated_clues_are_got_through() {
    let begin = &key_lines()[0];
    let pieces = [
        "sk-",
        "eyJ.",
        "token=",
        "token=\"",
        "token=/",
        "key",
        "://a:",
        "<private>",
        "<private>\n",
        "\\",
        "\"a\",",
        "[",
        "Bearer ",
        "pwd:\\\"",
        "curl -u ",
        "mysql ",
        "kind: Secret\n",
        "kind: Secret ",
        "\"kind\":\"Secret\",",
        "cookie: a=b; ",
        "password is ",
        "<password>",
        "hooks.slack.com/services/",
        "X-Amz-Signature=",
        "password=hunter22 hunter22\",\"",
        "\"\\/\",",
        begin,
    ];
    for piece in pieces {
        let hostile = piece.repeat(100_000 / piece.len());
        assert_eq!(json(&hostile).lines().count(), hostile.lines().count());
        serde_json::from_str::<Value>(&json(&nested(&hostile, 1))).unwrap();
    }
}

/// Text made of the pieces that the checks look for.
fn tricky() -> impl Strategy<Value = String> {
    let pieces = [
        "password",
        "API_KEY",
        "--token",
        "Authorization",
        "Basic ",
        "Bearer ",
        "=",
        ": ",
        " = ",
        "\"",
        "'",
        "\\",
        "\\n",
        "\n",
        "\t",
        " ",
        ",",
        "(",
        "{",
        "}",
        "/",
        "@",
        ":",
        "://",
        "é",
        "😀",
        "\u{1b}[0m",
        "hunter2",
        " is ",
        " as the ",
        ".",
        "密码",
        "пароль",
        "mysql -p",
        "curl -u a:",
        "Cookie: sid=",
        "kind: Secret\ndata:\n  a: ",
        "db:5432:a:b:",
        "<password>",
        "</",
        "x",
        "<private>",
        "</private>",
        MARK,
    ];
    let pieces: Vec<_> = pieces
        .map(String::from)
        .into_iter()
        .chain(tokens().split_off(10))
        .chain(key_lines())
        .collect();
    prop::collection::vec(prop::sample::select(pieces), 0..14).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn redacting_twice_changes_nothing(source in tricky()) {
        let (plain, lines) = (text(&source), json(&source));
        prop_assert_eq!(text(&plain), plain);
        prop_assert_eq!(lines.matches('\n').count(), source.matches('\n').count());
        prop_assert_eq!(json(&lines), lines);
    }

    #[test]
    fn a_string_of_json_is_redacted_as_its_text_is(source in tricky(), depth in 1..4_usize) {
        prop_assert_eq!(json(&nested(&source, depth)), nested(&text(&source), depth));
    }

    #[test]
    fn a_log_is_redacted_alike_whole_and_line_by_line(said in prop::collection::vec(tricky(), 1..5)) {
        let lines: Vec<_> = said.iter().map(|text| nested(text, 1) + "\n").collect();
        let (redactor, mut seen) = (Redactor::default(), SeenSecrets::default());
        let pieces: String = lines.iter().map(|line| redactor.json_in_session(line, &mut seen)).collect();
        prop_assert_eq!(pieces, json(&lines.concat()));
    }

    #[test]
    fn documents_stay_valid(name in tricky(), one in tricky(), two in tricky()) {
        let document = json!({ name: one, "list": [one, two, 1], "password": two });
        for source in [document.to_string(), format!("{document:#}")] {
            let redacted = json(&source);
            prop_assert!(serde_json::from_str::<Value>(&redacted).is_ok(), "{}", redacted);
            prop_assert_eq!(redacted.lines().count(), source.lines().count());
        }
    }

    #[test]
    fn no_surroundings_save_a_token(
        before in tricky(),
        token in prop::sample::select(tokens()[..10].to_vec()),
        after in tricky(),
        depth in 0..4_usize,
    ) {
        let source = nested(&format!("{before} {token} {after}"), depth);
        prop_assert!(!json(&source).contains(&token));
    }
}
