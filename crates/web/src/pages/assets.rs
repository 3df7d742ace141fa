//! The stylesheet, the script and the icon, which are part of the binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE};
use axum::response::IntoResponse;

use crate::problem::{Code, Problem, Result};

const STYLE: &str = concat!(
    include_str!("assets/frame.css"),
    include_str!("assets/kit.css"),
    include_str!("assets/reader.css"),
    include_str!("assets/figures.css"),
    include_str!("assets/team.css"),
    include_str!("assets/pages.css"),
    include_str!("assets/memory.css"),
);

const SCRIPT: &str = concat!(include_str!("assets/script.js"), include_str!("assets/memory.js"));

/// Each file's name, type and text.
const FILES: [(&str, &str, &str); 3] = [
    ("style.css", "text/css; charset=utf-8", STYLE),
    ("script.js", "text/javascript; charset=utf-8", SCRIPT),
    ("icon.svg", "image/svg+xml", include_str!("assets/icon.svg")),
];

/// The address of a file. It changes with the files, so a browser may keep each for good.
pub(super) fn address(name: &str) -> String {
    static VERSION: LazyLock<u64> = LazyLock::new(|| {
        let mut hasher = DefaultHasher::new();
        FILES.hash(&mut hasher);
        hasher.finish()
    });
    format!("/assets/{name}?{:x}", *VERSION)
}

pub(super) async fn serve(Path(name): Path<String>) -> Result<impl IntoResponse> {
    let file = FILES.into_iter().find(|file| file.0 == name);
    let (_, kind, text) = file.ok_or_else(|| Problem::new(Code::NotFound, "no such file"))?;
    Ok(([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=31536000, immutable")], text))
}
