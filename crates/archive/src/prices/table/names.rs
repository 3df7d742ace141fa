//! From the name that an editor gives a model to the name that it is listed under.
//!
//! Names are only ever respelled, never matched in part: `gpt-5` is not `gpt-5-mini`.

/// The prefixes under which makers' own prices are listed, by preference. Any other is a reseller's.
const MAKERS: &[&str] = &[
    "",
    "anthropic",
    "openai",
    "gemini",
    "deepseek",
    "moonshot",
    "zai",
    "minimax",
    "xai",
    "mistral",
    "dashscope",
];

/// How Bedrock names a maker, after the region and before the model.
const ON_BEDROCK: &[&str] = &["anthropic.", "openai."];

/// The listed name that is `model`, or another spelling of it, or that without its date.
pub(super) fn find<'a>(model: &str, listed: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = plain(model);
    let rank = |name: &str| {
        if name == model {
            return Some((0, 0));
        }
        let spelling = plain(name);
        let step = [&wanted, undated(&wanted)].iter().position(|wanted| *wanted == spelling)?;
        Some((step + 1, maker(name)))
    };
    listed.filter_map(|name| Some((rank(name)?, name.len(), name))).min().map(|(.., name)| name)
}

/// The name that `model` is priced under: itself, else its region's, its maker's or a reseller's.
pub(super) fn find_listed<'a>(
    model: &str,
    listed: impl Iterator<Item = &'a str> + Clone,
) -> Option<&'a str> {
    let among = |is_wanted: &dyn Fn(&str) -> bool| {
        let names = listed.clone().filter(|name| is_wanted(name));
        find(model, names.clone()).or_else(|| find_dated(model, names))
    };
    let exact = listed.clone().find(|name| *name == model);
    exact
        .or_else(|| region(model).and_then(|own| among(&|name| region(name) == Some(own))))
        .or_else(|| among(&is_makers))
        .or_else(|| among(&|name| region(name).is_none()))
}

/// For a name without a date, the latest listed one that has one.
fn find_dated<'a>(model: &str, listed: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let wanted = plain(model);
    let fitting = listed.filter(|name| undated(&plain(name)) == wanted);
    fitting.min_by_key(|name| (maker(name), std::cmp::Reverse(*name)))
}

/// The region in a name of Bedrock's, such as `eu`. One that is `global` has none, and no premium.
pub(super) fn region(name: &str) -> Option<&str> {
    let name = name.rsplit('/').next()?;
    let (before, _) = ON_BEDROCK.iter().find_map(|maker| name.split_once(maker))?;
    before.strip_suffix('.').filter(|region| *region != "global")
}

/// Whether a listed name is that of a maker's own price.
pub(super) fn is_makers(name: &str) -> bool {
    maker(name) < MAKERS.len()
}

fn maker(name: &str) -> usize {
    let prefix = match name.rsplit_once('/') {
        Some((prefix, _)) => prefix,
        None if ON_BEDROCK.iter().any(|maker| name.contains(maker)) => "bedrock",
        None => "",
    };
    MAKERS.iter().position(|maker| *maker == prefix).unwrap_or(MAKERS.len())
}

/// A name without what providers and editors add to it, in lower case and with dashes.
fn plain(name: &str) -> String {
    let name = name.trim().to_lowercase();
    let name = name.rsplit('/').next().unwrap_or_default();
    let name = ON_BEDROCK.iter().find_map(|maker| name.split_once(maker)).map_or(name, |it| it.1);
    // Grok's CLI is served the same models under names of its own.
    let name = name.strip_suffix("-build").filter(|it| it.starts_with("grok-")).unwrap_or(name);
    let name = name.split('[').next().unwrap_or_default().replace(['.', '@', ' '], "-");
    let Some(rest) = name.strip_prefix("claude-") else { return name };
    // Anthropic has put the family both before and after the version, and editors do either.
    let is_added =
        |word: &&str| matches!(*word, "thinking" | "latest" | "v1" | "v1:0" | "v2" | "v2:0");
    let words = rest.split('-').filter(|word| !is_added(word));
    let (numbers, family): (Vec<_>, Vec<_>) = words.partition(|word| is_number(word));
    [vec!["claude"], family, numbers].concat().join("-")
}

/// A plain name without its `-20260301` or `-2026-03-01`.
fn undated(name: &str) -> &str {
    let without = |lengths: &[usize]| {
        lengths.iter().try_fold(name, |rest, length| {
            let (rest, word) = rest.rsplit_once('-')?;
            (word.len() == *length && is_number(word)).then_some(rest)
        })
    };
    without(&[8]).or_else(|| without(&[2, 2, 4])).unwrap_or(name)
}

fn is_number(word: &str) -> bool {
    word.bytes().all(|byte| byte.is_ascii_digit())
}
