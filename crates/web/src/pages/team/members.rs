//! The members, their keys, and invitations.

use keepwell_core::model::Name;
use keepwell_core::remotes::{Member, MemberName};
use keepwell_core::{ApiKey, Database, Keys, Permission};
use maud::{Markup, html};

use super::button::button;
use crate::pages::kit::card;
use crate::pages::visit::Visit;
use crate::problem::{Code, Problem, Result};

/// Everyone in the team. Where it is `hosted` here, with how far each has come.
pub(super) fn list(
    visit: &Visit<'_>,
    me: &Member,
    members: &[Member],
    hosted: Option<&Database>,
) -> Result<Markup> {
    let known = hosted.map(|it| Ok::<_, Problem>((Keys(it).holders()?, Keys(it).joined()?)));
    let known = known.transpose()?;
    let status = |member: &Member| match (&known, member.name.parse::<MemberName>()) {
        (None, _) if member.admin => "administrator",
        (Some(_), _) if member.admin => "owner",
        (Some((holders, _)), Ok(name)) if !holders.contains(&name) => "has no key",
        (Some((_, joined)), Ok(name)) if !joined.contains(&name) => "invited, not yet joined",
        _ => "member",
    };
    let content = html! {
        ul.rows #members { @for member in members {
            li.entry {
                div { strong { (member.name) } @if member == me { " " span.badge.accent { "you" } } }
                span.muted { (status(member)) }
            }
        } }
        @if hosted.is_some() && is_managing(visit) {
            (invitation_form())
            form.inline-form method="post" action="/team" {
                label { "Your name" (name_field(Some(&me.name))) }
                button name="do" value="rename" { "Rename" }
            }
        }
    };
    Ok(card("Members", None, content))
}

pub(super) fn invitation_form() -> Markup {
    html! {
        form.inline-form method="post" action="/team" {
            label { "Member to invite, or to give another key" (name_field(None)) }
            label.check { input type="checkbox" name="read-only"; "Read-only" }
            button.primary name="do" value="invite" { "Invite" }
        }
    }
}

fn name_field(value: Option<&str>) -> Markup {
    html! {
        input name="name" value=[value] required pattern="[a-z][a-z0-9]{0,31}" autocomplete="off"
            title="Lower-case letters and digits, starting with a letter";
    }
}

/// The visitor's keys, or for the owner, everyone's.
pub(super) fn keys(visit: &Visit<'_>, database: &Database) -> Result<Markup> {
    let content = html! {
        ul.rows #keys { @for key in visible_keys(visit, database)? {
            li.entry {
                div {
                    strong { (key.name) }
                    div.meta {
                        span { @if let Some(member) = &key.member { "for " (member) } @else { "the owner's" } }
                        span.badge { (key.access) }
                        (visit.when(key.created))
                    }
                }
                (button(visit, "revoke-key", ("key", &key.name), ("Revoke", &format!("the key {}", key.name))))
            }
        } }
    };
    Ok(card(if visit.caller.credential.is_owner() { "Keys" } else { "Your keys" }, None, content))
}

/// Makes a key, and says how to join the server at `address` with it.
pub(super) fn invite(visit: &Visit<'_>, address: &str) -> Result<Markup> {
    let (database, member): (_, MemberName) = (managed(visit)?, visit.require("name")?);
    let taken: Vec<_> = Keys(database).keys()?.into_iter().map(|key| key.name).collect();
    let numbered = (2..=taken.len() + 1).map(|number| format!("{member}-{number}"));
    let mut names = std::iter::once(member.to_string()).chain(numbered);
    let name: Name = names.find(|name| !taken.contains(name)).unwrap_or_default().parse()?;
    let access = visit.text("read-only").map_or(Permission::Write, |_| Permission::Read);
    let key = Keys(database).create_key(&name, Some(&member), access)?.key;
    Ok(html! {
        section.notice.good.stack #invitation {
            p { strong { "The invitation for " (member) } " is shown only now. Pass it on privately." }
            p { "In a project that the team works on, " (member) " runs:" }
            pre.wrapped { code { "keepwell use " (address) " --key " (key) "\nkeepwell sync" } }
            p { "The same key signs in to this dashboard." }
        }
    })
}

pub(super) fn revoke_key(visit: &Visit<'_>) -> Result<()> {
    let (database, name): (_, String) = (database(visit)?, visit.require("key")?);
    if visible_keys(visit, database)?.iter().all(|key| key.name != name) {
        return Err(Problem::new(Code::NotFound, format!("you have no key {name:?}")));
    }
    Ok(Keys(database).revoke_key(&name).map(drop)?)
}

pub(super) fn rename_owner(visit: &Visit<'_>) -> Result<()> {
    Ok(Keys(managed(visit)?).name_owner(&visit.require("name")?)?)
}

fn visible_keys(visit: &Visit<'_>, database: &Database) -> Result<Vec<ApiKey>> {
    let (mut keys, member) = (Keys(database).keys()?, &visit.caller.credential.member);
    keys.retain(|key| member.is_none() || key.member == *member);
    Ok(keys)
}

fn is_managing(visit: &Visit<'_>) -> bool {
    visit.caller.credential.is_owner() && visit.caller.credential.may_write()
}

/// The server's database, if the visitor is its owner.
fn managed<'a>(visit: &Visit<'a>) -> Result<&'a Database> {
    match is_managing(visit) {
        true => database(visit),
        false => Err(Problem::new(Code::Forbidden, "only the server's owner can do that")),
    }
}

fn database<'a>(visit: &Visit<'a>) -> Result<&'a Database> {
    let database = visit.keepwell.home().database();
    database.ok_or_else(|| Problem::new(Code::Internal, "the store is not a server's"))
}
