//! `keepwell show --format`

use serde_json::json;

use crate::sandbox::Sandbox;
use crate::transcript::Transcript;

fn archived() -> Sandbox {
    let sandbox = Sandbox::new();
    Transcript::new("a", "/code/<b>".as_ref(), 1)
        .prompt("</title><script>go()</script> ![x](y) &amp;")
        .call("<i>", json!({}), Err("</pre>\n``\x1b[0m``\n# Forged"))
        .ingest(&sandbox);
    sandbox
}

#[test]
fn no_text_of_a_transcript_is_markup_in_a_page() {
    let page = archived().run(&["show", "claude-code:a", "--format", "html"]);
    assert!(page.contains("&lt;script&gt;go()&lt;/script&gt; ![x](y) &amp;amp;</pre>"), "{page}");
    for tag in ["<script", "<b>", "<i>"] {
        assert!(!page.contains(tag), "{tag} in {page}");
    }
    assert_eq!((page.matches("</title>").count(), page.matches("</pre>").count()), (1, 3));
}

#[test]
fn no_text_of_a_transcript_leaves_its_fence_in_markdown() {
    assert_eq!(
        archived().run(&["show", "claude-code:a", "--format", "md"]),
        r"# \</title\>\<script\>go()\</script\> !\[x\](y) \&amp;

- Session: claude-code:a
- Started: 2026-03-01 09:00
- Folder: /code/\<b\>

## 1. user · 2026-03-01 09:00

```text
</title><script>go()</script> ![x](y) &amp;
```

## 2. tool-call · \<i\> · 2026-03-01 09:01

```text
{}
```

## 3. tool-result · \<i\> · failed · 2026-03-01 09:02

`````text
</pre>
````
# Forged
`````
"
    );
}

#[test]
fn a_format_has_the_subagents_too() {
    let sandbox = archived();
    let line = json!({"type": "assistant", "uuid": "u", "sessionId": "a", "agentId": "b", "isSidechain": true,
        "message": {"role": "assistant", "content": [{"type": "text", "text": "The logs are clean"}]}});
    sandbox.transcript("a/subagents/agent-b", format!("{line}\n"));
    sandbox.run(&["ingest"]);
    for format in ["md", "html", "json"] {
        let file = sandbox.run(&["show", "claude-code:a", "--format", format]);
        assert!(file.contains("Forged") && file.contains("The logs are clean"), "{file}");
    }
}

#[test]
fn a_format_has_every_turn_unless_it_says_otherwise() {
    let sandbox = Sandbox::new();
    let session = Transcript::new("a", &sandbox.home, 1);
    (0..201).fold(session, |session, n| session.prompt(&n.to_string())).ingest(&sandbox);
    let show =
        |args: &[&str]| sandbox.run(&[&["show", "claude-code:a", "--format"], args].concat());
    let whole: serde_json::Value = serde_json::from_str(&show(&["json"])).unwrap();
    assert_eq!(whole["turns"][200]["text"], "200");
    assert!(show(&["md", "--limit", "1"]).contains("- Later turns left out: 200\n"));
}
