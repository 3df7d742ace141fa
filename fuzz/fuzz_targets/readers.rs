//! No parser panics. An input is a format's name, its parser's first state, and the text, each
//! after a line end.
#![no_main]

use keepwell_model::Transcript;

libfuzzer_sys::fuzz_target!(|input: &str| {
    let [name, state, text] = input.splitn(3, '\n').collect::<Vec<_>>()[..] else { return };
    let Some(format) = keepwell_editors::format(name) else { return };
    let Ok(mut reader) = format.reader(state) else { return };
    reader.parse(text, &mut Transcript::default());
    format.reader(&reader.state().unwrap()).expect("a saved parser can go on");
});
