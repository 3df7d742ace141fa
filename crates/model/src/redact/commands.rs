//! Passwords on command lines, where only the program says what `-p` or `-u` means.

use super::bytes::{Span, head, is_listed, is_word, run, run_back, shifted, tail};
use super::names::Sort;
use super::tokens::starts_a_word;
use super::values::{is_password_like, opening_quote, quoted};

/// Where a program takes a password. Flags are parted by spaces.
#[derive(Clone, Copy)]
pub(super) enum Place {
    /// In a flag's value, joined to it or not.
    Flag(&'static str),
    /// Joined to the flag. After a space comes something else.
    Joined(&'static str),
    /// In a flag's value, after a user's name and this byte.
    AfterUser(&'static str, u8),
    /// In whichever argument looks like one.
    Argument,
    /// In the argument `user/password@database`.
    Oracle,
    /// In what `echo` pipes to it.
    Piped,
}

use Place::{AfterUser, Argument, Flag, Joined, Oracle, Piped};

/// The starts of programs' names, parted by `|`. `mysql` covers `mysqldump`.
pub(super) const PROGRAMS: &[(&str, Place)] = &[
    ("curl", AfterUser("-u -U --user --proxy-user -su -sSu -fsSu -ku", b':')),
    ("http -|https -|xh -", AfterUser("-a --auth", b':')),
    ("smbclient|rpcclient", AfterUser("-U --user", b'%')),
    ("lftp", AfterUser("-u", b',')),
    ("openssl", AfterUser("-pass -passin -passout -password", b':')),
    ("openssl enc|openssl aes", Flag("-k")),
    ("mysql|mariadb|7z |7za |rar |unrar ", Joined("-p")),
    ("redis-cli|valkey-cli", Flag("-a --pass")),
    ("sshpass|mongosh|mongo |mongodump|mongorestore|mongoexport|mongoimport", Flag("-p")),
    (
        "cqlsh|cypher-shell|rabbitmqadmin|twine |login -|docker login|podman login|registry login|oc login|acr login",
        Flag("-p"),
    ),
    ("sqlcmd|bcp |isql|ipmitool|mosquitto_|zip -|unzip -", Flag("-P")),
    (
        "ldapsearch|ldapadd|ldapmodify|ldapdelete|ldapwhoami|ldappasswd|add-generic-password",
        Flag("-w"),
    ),
    ("sqlplus|expdp|impdp|sqlldr", Oracle),
    ("xfreerdp", Joined("/p:")),
    ("ssh-keygen", Flag("-N -P")),
    ("gh secret set", Flag("-b --body")),
    (
        "htpasswd -|rabbitmqctl|ConvertTo-SecureString|net user|net use |wpa_passphrase|mc alias set",
        Argument,
    ),
    ("--password-stdin|sudo -S|chpasswd|passwd --stdin|secret put", Piped),
];

/// How much of a command is read.
const MAX_BYTES: usize = 1024;

/// Whether a program's name could start here.
pub(super) fn may_start(text: &[u8], program: &Span) -> bool {
    starts_a_word(tail(&text[..program.start], 16))
}

/// Adds the passwords that are given to a `program`.
pub(super) fn secrets(text: &[u8], program: Span, place: Place, found: &mut Vec<Span>) {
    if !may_start(text, &program) {
        return;
    }
    if matches!(place, Piped) {
        return found.extend(piped(text, program.start));
    }
    let line = head(&text[program.start..], MAX_BYTES);
    let name = run(line, is_word);
    if line.get(name) != Some(&b' ') {
        return;
    }
    let mut words = Words { line, at: name };
    while let Some(word) = words.next() {
        let value = match place {
            Flag(flags) | AfterUser(flags, _)
                if flags.split(' ').any(|flag| flag.as_bytes() == &line[word.clone()]) =>
            {
                words.next()
            }
            Flag(flags) | Joined(flags) | AfterUser(flags, _) => joined(line, &word, flags),
            Argument => {
                Some(word).filter(|word| is_password_like(&line[unquoted(line, word.clone())]))
            }
            Oracle => oracle(line, word),
            Piped => None,
        };
        let Some(mut value) = value.map(|value| unquoted(line, value)) else { continue };
        if let AfterUser(_, separator) = place {
            let Some(user) = memchr::memchr(separator, &line[value.clone()]) else { continue };
            if is_listed(&line[value.start..value.start + user], &["env", "file", "fd"]) {
                continue;
            }
            value.start += user + 1;
        }
        if is_password(&line[value.clone()]) {
            found.push(shifted(value, program.start));
        }
        // What follows is the command that it runs, whose `-p` is a port.
        if line.starts_with(b"sshpass") {
            break;
        }
    }
}

fn is_password(value: &[u8]) -> bool {
    // A port or a mapping of ports, as in `docker run --name mysql -p3306:3306`.
    let is_port = value.split(|&byte| byte == b':').all(|part| {
        part.len() <= 5 && part.iter().all(u8::is_ascii_digit)
            || part.iter().filter(|&&byte| byte == b'.').count() == 3
    });
    !is_port && !value.starts_with(b"-") && Sort::Password.secret_in(value).is_some()
}

/// The value in `-pVALUE` or `--user=VALUE`.
fn joined(line: &[u8], word: &Span, flags: &str) -> Option<Span> {
    flags.split(' ').find_map(|flag| {
        let value = line[word.clone()].strip_prefix(flag.as_bytes())?;
        let value = if flag.len() == 2 || flag.ends_with(':') {
            value
        } else {
            value.strip_prefix(b"=")?
        };
        Some(word.end - value.len()..word.end)
    })
}

fn oracle(line: &[u8], word: Span) -> Option<Span> {
    let user = run(&line[word.clone()], is_word);
    let rest = line[word.start + user..word.end].strip_prefix(b"/").filter(|_| user > 0)?;
    Some(shifted(0..memchr::memrchr(b'@', rest).unwrap_or(rest.len()), word.start + user + 1))
}

fn unquoted(line: &[u8], word: Span) -> Span {
    quoted(&line[word.clone()]).map_or(word.clone(), |inside| shifted(inside, word.start))
}

/// What `echo … |` hands to the command that `at` lies in.
fn piped(text: &[u8], at: usize) -> Option<Span> {
    let before = tail(&text[..at], 256);
    let line = tail(before, run_back(before, |byte| byte != b'\n'));
    let feeder = &line[..memchr::memrchr(b'|', line)?];
    let echo = memchr::memmem::rfind(feeder, b"echo ")?;
    let mut value = unquoted(feeder, Words { line: feeder, at: echo + "echo".len() }.last()?);
    if text[at..].starts_with(b"chpasswd") {
        value.start += memchr::memchr(b':', &feeder[value.clone()])? + 1;
    }
    is_password(&feeder[value.clone()]).then(|| shifted(value, at - line.len()))
}

/// The words of one shell command, with their quotes.
struct Words<'a> {
    line: &'a [u8],
    at: usize,
}

impl Iterator for Words<'_> {
    type Item = Span;

    fn next(&mut self) -> Option<Span> {
        loop {
            self.at += match self.line[self.at..] {
                [b' ' | b'\t', ..] => 1,
                [b'\\', b'\n', ..] => 2,
                [b'\\', b'\r', b'\n', ..] => 3,
                _ => break,
            };
        }
        let start = self.at;
        while let Some(&byte) = self.line.get(self.at) {
            let rest = &self.line[self.at..];
            if byte <= b' ' || b"|;`".contains(&byte) || rest.starts_with(b"&&") {
                break;
            }
            let Some(escapes) = opening_quote(rest) else {
                if byte == b'\\' {
                    break;
                }
                self.at += 1;
                continue;
            };
            // A quote that nothing closes is the end of a string that holds the command.
            let closes = |inside: &Span| rest.get(inside.end + escapes) == Some(&rest[escapes]);
            match quoted(rest).filter(closes) {
                Some(inside) => self.at += inside.end + escapes + 1,
                None => break,
            }
        }
        // A word that the limit cuts off could end within a character.
        (self.at > start && self.at < MAX_BYTES).then_some(start..self.at)
    }
}
