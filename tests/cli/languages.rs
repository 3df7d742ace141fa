//! Languages other than English: their grammar words find nothing, and a word finds its other forms.

use crate::history::strings;
use crate::models::fetched_into;
use crate::sandbox::{Sandbox, succeeds};

/// A note, another form of one of its words, and a question that shares only grammar with it.
const NOTES: [[&str; 3]; 9] = [
    [
        "Die Rechnungen werden nicht mit dem Dienst erzeugt",
        "Rechnung",
        "Die Tests werden nicht mit dem Skript gestartet",
    ],
    ["Les journaux ne sont pas dans le dépôt", "journal", "Les images ne sont pas dans le cache"],
    [
        "Los despliegues no se ejecutan desde una rama",
        "ejecutar",
        "Los logs no se borran desde una tarea",
    ],
    ["As senhas não são guardadas pelo servidor", "guardar", "As fotos não são lidas pelo cliente"],
    ["Gli ordini non sono nella coda", "ordine", "Gli utenti non sono nella lista"],
    [
        "De bestellingen worden niet door het script verwerkt",
        "bestelling",
        "De foto's worden niet door het team gezien",
    ],
    [
        "Nycklarna är inte i valvet och ska bytas",
        "nycklar",
        "Bilderna är inte i mappen och ska bort",
    ],
    ["Siparişler için bu kuyruk kullanılır", "sipariş", "Resimler için bu klasör"],
    ["Миграции запускаются только вручную", "миграция", "Тесты только здесь"],
];

#[test]
fn a_word_finds_its_other_forms_and_grammar_finds_nothing() {
    let sandbox = Sandbox::knowing(&NOTES.map(|[note, ..]| note));
    for [note, form, grammar] in NOTES {
        let found = sandbox.search(form)["results"].take();
        assert_eq!(strings(&found, "text"), [note], "{form}");
        assert!(found[0]["highlights"][0].is_object(), "{form}");
        assert_eq!(sandbox.recalled(grammar), [""; 0], "{grammar}");
    }
}

#[test]
fn japanese_endings_find_nothing() {
    assert_eq!(
        Sandbox::knowing(&["本番で確認してください"]).recalled("画像を削除してください"),
        [""; 0]
    );
}

#[test]
fn english_is_not_read_as_another_language() {
    let [german, english] = ["Die Deployments werden nicht geprüft", "Parse what is in the bin"];
    let sandbox = Sandbox::knowing(&[german, english]);
    assert_eq!(sandbox.recalled("deploy"), [german]);
    assert_eq!(sandbox.recalled("bin folder"), [english]);
    assert_eq!(sandbox.recalled("parser"), [""; 0]);
}

#[test]
#[ignore = "needs the models from Hugging Face"]
fn the_multilingual_model_finds_a_note_by_a_question_in_another_language() {
    let notes = ["Invoices are sent to customers every month", "Passwords must never be stored"];
    let models = fetched_into("multilingual", &["models", "fetch", "--multilingual"]);
    let sandbox = Sandbox::knowing(&notes);
    for (question, note) in
        [("Wann bekommen die Kunden ihre Rechnung?", notes[0]), ("Где хранить пароль?", notes[1])]
    {
        let mut search = sandbox.command("", &["search", question, "--json"]);
        let found = succeeds(search.env("KEEPWELL_MODELS", models.folder()));
        let found: serde_json::Value = serde_json::from_str(&found).unwrap();
        assert_eq!(found["results"][0]["text"], note, "{question}");
    }
}

#[test]
fn the_prompt_hook_goes_by_words_and_not_by_grammar() {
    let sandbox = Sandbox::new();
    let shop = sandbox.repository("shop", None);
    for [note, ..] in NOTES {
        sandbox.run_in("shop", &["remember", note]);
    }
    let told = |prompt: &str| {
        let input = serde_json::json!({"session_id": "s", "cwd": shop, "prompt": prompt});
        sandbox.feed(&["hook", "prompt", "--client", "claude-code"], input.to_string().as_bytes())
    };
    for [.., grammar] in NOTES {
        assert_eq!(told(grammar), "", "{grammar}");
    }
    assert!(told("Warum wird die Rechnung nicht erzeugt?").contains(NOTES[0][0]));
    assert!(told("Как запускается миграция?").contains(NOTES[8][0]));
}
