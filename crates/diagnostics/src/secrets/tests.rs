use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};

use super::{Context, Origin, PLACEHOLDER, Redactor, SecretSubset};

fn build_redactor(secrets: &[&str]) -> Redactor {
    let mut redactor = Redactor::default();
    secrets.iter().for_each(|secret| redactor.register(secret, Origin::Marked));
    redactor
}

/// `expected` has `#` for each placeholder.
#[track_caller]
fn assert_redacted(redactor: &mut Redactor, context: Context, text: &str, expected: &str) {
    assert_eq!(redactor.redact(text, context).replace(PLACEHOLDER, "#"), expected);
}

#[test]
fn hides_a_secret_its_lines_and_overlapping_secrets() {
    let redactor = &mut build_redactor(&["first-line\n  second\"line", "Left-Middle", "Middle-Right", "Left"]);
    assert_redacted(redactor, Context::FreeText, "got first-line, second\"line.", "got #, #.");
    assert_redacted(redactor, Context::FreeText, "<Left-Middle-Right> Left-Mid", "<#> #-Mid");
    assert_redacted(redactor, Context::FreeText, "nothing here", "nothing here");
}

#[test]
fn hides_escaped_forms() {
    let redactor = &mut build_redactor(&["a+b c/<é😀\"\n'${x"]);
    for encoded in [
        r#"a+b c\/\u003c\u00e9\ud83d\ude00\"\n'${x"#,
        r#"a+b c/<\xc3\xa9\U0001f600\"\n'$${x"#,
        r#"a+b c/<\u{e9}😀\\\"\\n\'${x"#,
        "a+b c/<é😀\"\n''${x",
        "a+b c/&lt;&#233;&#x1F600;&quot;\n&apos;${x",
        "a+b%20c/%3C%C3%A9%F0%9F%98%80%22%0A'$%7Bx",
        "a%2bb+c%2f%3c%c3%a9%f0%9f%98%80%22%0a%27%24%7bx",
        "a%252Bb%2Bc%252F%253Cé😀%2522%250A'${x",
        "a%2Bb%20c%2F%3Cé😀%5C%22%5Cn'${x",
    ] {
        assert_redacted(redactor, Context::FreeText, &format!("é 5% [{encoded}] \\"), "é 5% [#] \\");
    }
}

#[test]
fn hides_base64_at_every_alignment() {
    let secret = "Hunter2???>>>~~~Secret";
    let redactor = &mut build_redactor(&[secret]);
    assert_redacted(redactor, Context::Value, &format!("a {} b", BASE64_STANDARD.encode(secret)), "a # b");
    for user in ["ab:", "abc:", "abcd:"] {
        let plain = format!("{user}{secret}");
        let (standard, prefix_length) = (BASE64_STANDARD.encode(&plain), user.len() * 8 / 6);
        let wrapped = format!("{}\n{}", &standard[..16], &standard[16..]);
        let escaped = standard.replace('+', "%2B").replace('/', "%2F").replace('=', "%3D");
        for encoded in [&standard, &BASE64_URL_SAFE_NO_PAD.encode(&plain), &wrapped, &escaped] {
            let expected = format!("Basic {}#.", &standard[..prefix_length]);
            assert_redacted(redactor, Context::FreeText, &format!("Basic {encoded}."), &expected);
        }
    }
}

#[test]
fn hides_a_common_word_only_as_a_word() {
    let redactor = &mut build_redactor(&["test", "value", "1000", "true"]);
    let ordinary = "latest test_object 10000 true (sensitive value)";
    assert_eq!(redactor.redact(ordinary, Context::FreeText), ordinary);
    assert_redacted(redactor, Context::FreeText, r"u:test@h\n1000", r"u:#@h\n#");
    assert_redacted(redactor, Context::Identifier, "test-1", "test-1");
    assert_redacted(redactor, Context::Identifier, "test", "#");
}

#[test]
fn keeps_identifiers_that_share_a_member_of_a_sensitive_object() {
    let redactor = &mut Redactor::default();
    let members = [
        ("region", "us-east-1"),
        ("account", "123456789012"),
        ("user", "admin"),
        ("port", "5432"),
        ("alice", "correct-horse"),
        ("password", "battery-staple"),
    ];
    for (key, text) in members {
        redactor.register(text, Origin::Member.refine(key, text));
        // A reference to the member gives it its own mark.
        redactor.register(text, Origin::Marked.refine(key, text));
    }
    for text in ["arn:aws:rds:us-east-1:123456789012:db:app", "us-east-1", "admin", "5432"] {
        assert_redacted(redactor, Context::Identifier, text, text);
        assert_redacted(redactor, Context::Value, text, text);
    }
    assert_redacted(redactor, Context::Identifier, "123456789012", "123456789012");
    assert_redacted(redactor, Context::Value, "123456789012", "#");
    assert_redacted(redactor, Context::Identifier, "db/battery-staple", "db/#");
    assert_redacted(redactor, Context::Value, "a correct-horse b battery-staple", "a # b #");
}

#[test]
fn hides_credentials_of_a_document_in_another_syntax() {
    let redactor = &mut build_redactor(&[
        "db:\n  password: old-password\n  salt: Xy12abcdEF\n  image: postgres-16\nreplicas: 3\n",
        r#"{"secrets":{"apiToken":"two \"words\""},"tier":"standard-2"}"#,
        "postgres://app:url-password@db.internal/app",
    ]);
    let json = r#"{"image":"postgres-16","password":"old-password","salt":"Xy12abcdEF"}"#;
    assert_redacted(redactor, Context::Value, json, r##"{"image":"postgres-16","password":"#","salt":"#"}"##);
    assert_redacted(redactor, Context::Value, "two \"words\", url-password, standard-2", "#, #, standard-2");
    assert_redacted(redactor, Context::Value, "replicas: 3", "replicas: 3");
}

#[test]
fn shows_declassified_text_except_in_computed_values_and_free_text() {
    let redactor = &mut build_redactor(&["Hunter2-Secret"]);
    redactor.declassify("Bearer Hunter2-Secret");
    let text = "Bearer Hunter2-Secret, Hunter2-Secret";
    assert_redacted(redactor, Context::Value, text, "Bearer Hunter2-Secret, #");
    assert_redacted(redactor, Context::ComputedValue, text, "Bearer #, #");
    assert_redacted(redactor, Context::FreeText, text, "Bearer #, #");
}

#[test]
fn exports_only_what_the_text_contains() {
    let (mut subset, mut importer) = (SecretSubset::default(), Redactor::default());
    build_redactor(&["line-one\nline-two", "Other-Secret"]).export_matches("has line%2Done", &mut subset);
    importer.import_subset(&subset);
    assert_redacted(&mut importer, Context::Value, "has line%2Done", "has #");
    let exported = format!("{subset:?}");
    assert!(!exported.contains("line-two") && !exported.contains("Other-Secret"), "{exported}");
}

#[test]
fn hides_long_and_repetitive_secrets() {
    let numbered: String = (0..2000).map(|number| format!("é{number}\n")).collect();
    for secret in [numbered, "a".repeat(20_001), "token=".repeat(3000)] {
        assert_redacted(&mut build_redactor(&[&secret]), Context::Value, &format!("<{secret}>"), "<#>");
    }
}

#[test]
fn finds_secrets_that_are_registered_between_searches() {
    let mut redactor = Redactor::default();
    for number in 0..2000 {
        redactor.register(&format!("Shared-Prefix-{number}!"), Origin::Marked);
        let text = format!("Shared-Prefix-{number}! Shared-Prefix-{}! Shared-Prefix-?", number / 2);
        assert_redacted(&mut redactor, Context::FreeText, &text, "# # Shared-Prefix-?");
    }
}

#[test]
fn accepts_any_truncated_escape() {
    let text = r#"é\u{}\ud83d\ude00\u{e9}\xZZ\U0001f600&#x;&;&#233;%é%C3 k: "é\" p='é"#;
    for end in (0..=text.len()).filter(|&end| text.is_char_boundary(end)) {
        let redactor = &mut build_redactor(&["Hunter2-Secret", &format!("password={}", &text[..end])]);
        let redacted = redactor.redact(&format!("Hunter2-Secret {}", &text[..end]), Context::FreeText).into_owned();
        assert!(redacted.starts_with(PLACEHOLDER), "{redacted}");
    }
}
